// SPDX-License-Identifier: GPL-2.0-or-later
/* The clock is the process's CPU time, so a slow disk, a slow pipe or a busy machine never trips it. */
#include "daemon/source/capture/guard.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/times.h"

#define TICKS_PER_SEC 20
/* The longest honest step is the opening, which parses every symbol and lists every chunk. */
#define STEP_BASE_SEC 2
#define STEP_SEC_PER_MIB 8
#define STEP_MAX_SEC 120
/* Beyond the file's own size, as the library may map all of it. */
#define MEMORY_MAX_KIB (UINT64_C(1) << 20)
#define RESTING (-1)

static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF };

/* None of it is on the heap, which may be in ruins when a handler runs. */
static struct {
	bool started;
	struct sigaction replaced[ARRAY_SIZE(signals)];
	stack_t replaced_stack;
	char path[PATH_MAX];
	char leftovers[4][PATH_MAX];
	uint64_t ticks_max, memory_max_kib;
	volatile sig_atomic_t ticks;
} guard;

static void give_up(const char *symptom)
{
	const char *parts[] = { "ipid: ", guard.path, " is damaged: reading it ", symptom,
				"; see whether trace-cmd report reads it\n" };

	FOREACH (leftover, guard.leftovers)
		if (**leftover)
			unlink(*leftover);
	FOREACH (part, parts)
		if (write(STDERR_FILENO, *part, strlen(*part)) < 0)
			break;
	_exit(EXIT_FAILURE);
}

static uint64_t peak_memory_kib(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_maxrss : 0;
}

static void on_signal(int number)
{
	if (number != SIGPROF)
		give_up("ended in a crash");
	if (guard.ticks == RESTING)
		return;
	if ((uint64_t)++guard.ticks > guard.ticks_max)
		give_up("makes no progress");
	if (peak_memory_kib() > guard.memory_max_kib)
		give_up("takes memory without end");
}

static void set_timer(suseconds_t usec)
{
	struct timeval period = { .tv_usec = usec };

	setitimer(ITIMER_PROF, &(struct itimerval){ period, period }, NULL);
}

void guard_start(const char *path, uint64_t file_size)
{
	/* One way to crash is to run out of stack. */
	static char stack[1 << 17];
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK };
	uint64_t file_kib = file_size / 1024;
	sigset_t handled;

	guard_stop();
	guard.started = true;
	text_escape(guard.path, sizeof(guard.path), path, strlen(path));
	guard.ticks_max =
		TICKS_PER_SEC * MIN(STEP_BASE_SEC + STEP_SEC_PER_MIB * file_kib / 1024, STEP_MAX_SEC);
	guard.memory_max_kib = peak_memory_kib() + MEMORY_MAX_KIB + file_kib;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, &guard.replaced_stack);
	sigemptyset(&handled);
	FOREACH (number, signals) {
		sigaction(*number, &action, &guard.replaced[number - signals]);
		sigaddset(&handled, *number);
	}
	sigprocmask(SIG_UNBLOCK, &handled, NULL);
	set_timer(USEC_PER_SEC / TICKS_PER_SEC);
}

void guard_stop(void)
{
	if (!guard.started)
		return;
	set_timer(0);
	FOREACH (number, signals)
		sigaction(*number, &guard.replaced[number - signals], NULL);
	sigaltstack(&guard.replaced_stack, NULL);
	memset(&guard, 0, sizeof(guard));
}

void guard_remove_on_failure(const char *database)
{
	static const char *const suffixes[ARRAY_SIZE(guard.leftovers)] = { "", "-wal", "-shm", "-journal" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (snprintf(guard.leftovers[i], PATH_MAX, "%s%s", database, suffixes[i]) >= PATH_MAX)
			*guard.leftovers[i] = '\0';
}

void guard_note_progress(void)
{
	guard.ticks = 0;
}

void guard_rest(void)
{
	guard.ticks = RESTING;
}
