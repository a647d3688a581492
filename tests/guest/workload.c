// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes a known number of IPIs of one kind, from one CPU to another.
 *
 * Each step of a mode costs the target what the mode table says and is over
 * before the next begins, so that the kernel cannot merge two of them.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <linux/membarrier.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "workload_memory.h"

#define EXIT_USAGE 2
#define KERNEL_SPIN_BYTES 65536
#define MSR_TSC 0x10
#define TIMER_DELAY_NS 2000000

enum {
	PRIORITY_BELOW = 1,
	PRIORITY_VICTIM,
	PRIORITY_ABOVE
};

/* A thread of this process on the target CPU. */
struct sibling {
	pthread_t thread;
	atomic_int tid;
};

static struct {
	unsigned int count, target, sender;
	const char *name, *victim;
	bool fifo;
	unsigned int linger_seconds;
} options = { .count = 1, .target = 2, .name = "workload", .victim = "victim" };

static struct sibling siblings[2];
static unsigned int n_siblings;
static struct sibling *_Atomic running_sibling;
static atomic_uint wakeups;
static atomic_bool finished;
/* The one descriptor that a mode acts on. */
static int mode_fd = -1;

static long must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static int must_open(const char *path, int flags)
{
	return (int)must(open(path, flags | O_CLOEXEC), path);
}

/* Lets an emulator that runs every CPU on one thread move on to the next. */
static void relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

static void set_priority(pid_t tid, int priority)
{
	struct sched_param param = { .sched_priority = priority };

	must(sched_setscheduler(tid, SCHED_FIFO, &param), "SCHED_FIFO");
}

static void move_to(unsigned int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(sched_setaffinity(0, sizeof(set), &set), "cannot move to that CPU");
}

static void become_victim(void)
{
	must(prctl(PR_SET_NAME, options.victim), "name");
	move_to(options.target);
	if (options.fifo)
		set_priority(0, PRIORITY_VICTIM);
}

static void *spinner(void *arg)
{
	struct sibling *self = arg;

	become_victim();
	self->tid = gettid();
	while (!finished) {
		running_sibling = self;
		relax();
	}
	return NULL;
}

void await_spinner(void)
{
	running_sibling = NULL;
	while (!running_sibling)
		relax();
}

static void *sleeper(void *arg)
{
	struct sibling *self = arg;
	uint64_t value;

	become_victim();
	self->tid = gettid();
	while (wakeups < options.count) {
		must(read(mode_fd, &value, sizeof(value)), "read");
		wakeups++;
	}
	return NULL;
}

static void start_sibling(void *(*body)(void *))
{
	struct sibling *sibling = &siblings[n_siblings++];

	errno = pthread_create(&sibling->thread, NULL, body, sibling);
	if (errno)
		err(EXIT_FAILURE, "thread");
	while (!sibling->tid)
		relax();
}

/* wchan reads "0" until the thread has really left its run queue. */
static void wait_until_sleeper_sleeps(void)
{
	char path[64], first = '0';
	int fd;

	(void)snprintf(path, sizeof(path), "/proc/self/task/%d/wchan", siblings[0].tid);
	fd = must_open(path, O_RDONLY);
	while (first == '0') {
		relax();
		must(pread(fd, &first, 1, 0), path);
	}
	close(fd);
}

static void wait_for_wakeup(unsigned int step)
{
	while (wakeups <= step)
		relax();
}

static void prepare_spinner(void)
{
	start_sibling(spinner);
}

static void prepare_membarrier(void)
{
	/* Registering with a second thread alive would itself send an IPI. */
	must(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0), "membarrier");
	start_sibling(spinner);
}

static void step_membarrier(unsigned int step)
{
	(void)step;
	must(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0), "membarrier");
}

static void prepare_msr(void)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/dev/cpu/%u/msr", options.target);
	mode_fd = must_open(path, O_RDONLY);
}

static void step_msr(unsigned int step)
{
	uint64_t value;

	(void)step;
	must(pread(mode_fd, &value, sizeof(value), MSR_TSC), "read MSR");
}

/* The perf tool would not do: it moves itself to each CPU, to save these IPIs. */
static void prepare_perf(void)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK };

	mode_fd = (int)must(syscall(SYS_perf_event_open, &clock, -1, options.target, -1, 0), "perf event");
}

static void step_perf_read(unsigned int step)
{
	uint64_t value;

	(void)step;
	must(read(mode_fd, &value, sizeof(value)), "read perf event");
}

static void step_perf_switch(unsigned int step)
{
	must(ioctl(mode_fd, step % 2 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0), "perf ioctl");
}

static struct perf_event_mmap_page *samples;

/* The kernel samples by an hrtimer that is pinned to the event's CPU. */
static void prepare_sampling(void)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = TIMER_DELAY_NS,
					 .disabled = 1,
					 .wakeup_events = UINT32_MAX };

	mode_fd = (int)must(syscall(SYS_perf_event_open, &clock, -1, options.target, -1, 0), "perf event");
	samples = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, mode_fd, 0);
	if (samples == MAP_FAILED)
		err(EXIT_FAILURE, "perf buffer");
}

static void step_sample(unsigned int step)
{
	uint64_t head = __atomic_load_n(&samples->data_head, __ATOMIC_ACQUIRE);

	(void)step;
	must(ioctl(mode_fd, PERF_EVENT_IOC_REFRESH, 1), "perf ioctl");
	while (__atomic_load_n(&samples->data_head, __ATOMIC_ACQUIRE) == head)
		relax();
	must(ioctl(mode_fd, PERF_EVENT_IOC_DISABLE, 0), "perf ioctl");
}

static void prepare_static_key(void)
{
	mode_fd = must_open("/proc/sys/kernel/sched_schedstats", O_RDWR);
}

static void step_static_key(unsigned int step)
{
	char now;

	(void)step;
	must(pread(mode_fd, &now, 1, 0), "read sched_schedstats");
	must(pwrite(mode_fd, now == '0' ? "1" : "0", 1, 0), "write sched_schedstats");
}

static void prepare_stat_refresh(void)
{
	mode_fd = must_open("/proc/sys/vm/stat_refresh", O_WRONLY);
}

static void step_stat_refresh(unsigned int step)
{
	(void)step;
	must(pwrite(mode_fd, "1", 1, 0), "write stat_refresh");
}

/* Both spinners get onto the CPU as ordinary tasks; only then can one shut the other out. */
static void prepare_reschedule(void)
{
	options.fifo = false;
	start_sibling(spinner);
	start_sibling(spinner);
	set_priority(siblings[0].tid, PRIORITY_VICTIM);
	while (running_sibling != &siblings[0])
		relax();
	set_priority(siblings[1].tid, PRIORITY_BELOW);
}

static void step_reschedule(unsigned int step)
{
	bool raise = step % 2 == 0;

	set_priority(siblings[1].tid, raise ? PRIORITY_ABOVE : PRIORITY_BELOW);
	while (running_sibling != &siblings[raise ? 1 : 0])
		relax();
}

static void prepare_wakeup(void)
{
	mode_fd = (int)must(eventfd(0, EFD_CLOEXEC), "eventfd");
	start_sibling(sleeper);
}

static void step_wakeup(unsigned int step)
{
	wait_until_sleeper_sleeps();
	must(eventfd_write(mode_fd, 1), "eventfd");
	wait_for_wakeup(step);
}

static void prepare_timer(void)
{
	mode_fd = (int)must(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd");
	start_sibling(sleeper);
}

/* The timer fires on the CPU that armed it, on top of this thread's busy wait. */
static void step_timer(unsigned int step)
{
	const struct itimerspec soon = { .it_value.tv_nsec = TIMER_DELAY_NS };

	wait_until_sleeper_sleeps();
	must(timerfd_settime(mode_fd, 0, &soon, NULL), "timerfd");
	wait_for_wakeup(step);
}

static const struct mode {
	const char *name;
	void (*prepare)(void);
	void (*step)(unsigned int step);
	const char *gives;
} modes[] = {
	{ "membarrier", prepare_membarrier, step_membarrier, "one ipi_mb" },
	{ "munmap", prepare_spinner, step_munmap, "one flush_tlb_func" },
	{ "mprotect", prepare_spinner, step_mprotect, "one flush_tlb_func" },
	{ "madvise", prepare_spinner, step_madvise, "one flush_tlb_func" },
	{ "mremap", prepare_spinner, step_mremap, "one flush_tlb_func" },
	{ "fork", prepare_spinner, step_fork, "one flush_tlb_func, and one for each page then copied" },
	{ "malloc", prepare_spinner, step_malloc, "one flush_tlb_func, if free() unmaps the block" },
	{ "realloc", prepare_spinner, step_realloc, "one flush_tlb_func, if realloc() remaps the block" },
	{ "trim", prepare_spinner, step_trim, "flush_tlb_func, if free() trims a thread's arena" },
	{ "huge", prepare_spinner, step_huge, "a small page, and 0.1 s for khugepaged to make it huge" },
	{ "touch", prepare_spinner, step_touch, "0.1 s of writing to memory, for NUMA balancing to find" },
	{ "collapse", prepare_spinner, step_collapse, "one tlb_remove_table_smp_sync on every other CPU" },
	{ "mergeable", prepare_spinner, step_mergeable, "two equal pages, and 0.1 s for ksmd to merge them" },
	{ "msr", prepare_msr, step_msr, "one __rdmsr_safe_on_cpu" },
	{ "perf-read", prepare_perf, step_perf_read, "one __perf_event_read" },
	{ "perf-switch", prepare_perf, step_perf_switch, "one remote_function" },
	{ "sample", prepare_sampling, step_sample, "one run of the hrtimer perf_swevent_hrtimer" },
	{ "static-key", prepare_static_key, step_static_key, "three do_sync_core on every other CPU" },
	{ "stat-refresh", prepare_stat_refresh, step_stat_refresh,
	  "one refresh_vm_stats work item on every CPU" },
	{ "reschedule", prepare_reschedule, step_reschedule, "one reschedule; setting up adds at most two" },
	{ "wakeup", prepare_wakeup, step_wakeup, "one sched_ttwu_pending" },
	{ "timer", prepare_timer, step_timer, "one sched_ttwu_pending, sent from a hard interrupt" },
	{ 0 }
};

static void run_mode(const struct mode *mode)
{
	move_to(options.sender);
	must(prctl(PR_SET_NAME, options.name), "name");
	mode->prepare();
	for (unsigned int step = 0; step < options.count; step++)
		mode->step(step);
	if (options.linger_seconds)
		sleep(options.linger_seconds);
	finished = true;
	for (unsigned int i = 0; i < n_siblings; i++)
		pthread_join(siblings[i].thread, NULL);
	printf("%d\n", getpid());
}

/*
 * Reading /dev/zero takes no lock and never sleeps. There is no relax() here: an emulator
 * with one thread would leave the CPU at it, and the others would always find it in user mode.
 */
static void stay_in_kernel(void)
{
	static char buffer[KERNEL_SPIN_BYTES];

	must(read(mode_fd, buffer, sizeof(buffer)), "read /dev/zero");
}

/* Returns once the child holds the target CPU. */
static void leave_spinner_behind(void (*turn)(void))
{
	int ready[2];
	pid_t child;
	char byte;

	must(pipe(ready), "pipe");
	child = (pid_t)must(fork(), "fork");
	if (child == 0) {
		close(STDOUT_FILENO);
		become_victim();
		/* The first turn takes the page faults. */
		turn();
		close(STDERR_FILENO);
		must(write(ready[1], "", 1), "pipe");
		for (;;)
			turn();
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		errx(EXIT_FAILURE, "the spinner did not start");
	printf("%d\n", child);
}

/* Stands for an application that logs when each of its stalls began, and how long it lasted. */
static _Noreturn void log_stalls(void)
{
	struct timespec last, now;

	become_victim();
	for (clock_gettime(CLOCK_REALTIME, &last);; last = now) {
		char start[32];

		relax();
		clock_gettime(CLOCK_REALTIME, &now);

		double ms =
			(double)(now.tv_sec - last.tv_sec) * 1e3 + (double)(now.tv_nsec - last.tv_nsec) / 1e6;

		if (ms < options.count)
			continue;
		(void)strftime(start, sizeof(start), "%F %T", localtime(&last.tv_sec));
		dprintf(STDOUT_FILENO, "%s.%06ld WARN stalled for %.3f ms\n", start, last.tv_nsec / 1000, ms);
		clock_gettime(CLOCK_REALTIME, &now);
	}
}

static _Noreturn void usage(void)
{
	(void)fputs("Usage: ipid-workload MODE [--count N] [--cpu TARGET] [--from CPU]\n"
		    "                     [--name SENDER] [--victim NAME] [--fifo] [--linger SECONDS]\n"
		    "Prints the sender's pid. --victim and --fifo apply to the task on TARGET.\n"
		    "--linger keeps the process after its last step, so that its stacks can be unwound.\n\n"
		    "  spin           leaves a busy process on TARGET and prints its pid\n"
		    "  spin-in-kernel the same, but the process is mostly in system calls\n"
		    "  log-stalls     spins on TARGET, and logs each stall of N ms or more\n",
		    stderr);
	for (const struct mode *mode = modes; mode->name; mode++)
		(void)fprintf(stderr, "  %-14s each step: %s\n", mode->name, mode->gives);
	exit(EXIT_USAGE);
}

static unsigned int number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value > UINT_MAX)
		errx(EXIT_USAGE, "not a number: %s", text);
	return (unsigned int)value;
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "count", required_argument, NULL, 'n' },  { "cpu", required_argument, NULL, 'c' },
		{ "from", required_argument, NULL, 's' },   { "name", required_argument, NULL, 'N' },
		{ "victim", required_argument, NULL, 'v' }, { "fifo", no_argument, NULL, 'f' },
		{ "linger", required_argument, NULL, 'l' }, { 0 }
	};
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		switch (option) {
		case 'n':
			options.count = number(optarg);
			break;
		case 'c':
			options.target = number(optarg);
			break;
		case 's':
			options.sender = number(optarg);
			break;
		case 'N':
			options.name = optarg;
			break;
		case 'v':
			options.victim = optarg;
			break;
		case 'l':
			options.linger_seconds = number(optarg);
			break;
		case 'f':
			options.fifo = true;
			break;
		default:
			usage();
		}
	}
	if (optind != argc - 1)
		usage();
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	if (strcmp(argv[optind], "spin") == 0) {
		leave_spinner_behind(relax);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[optind], "spin-in-kernel") == 0) {
		mode_fd = must_open("/dev/zero", O_RDONLY);
		leave_spinner_behind(stay_in_kernel);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[optind], "log-stalls") == 0)
		log_stalls();
	for (const struct mode *mode = modes; mode->name; mode++) {
		if (strcmp(argv[optind], mode->name) == 0) {
			run_mode(mode);
			return EXIT_SUCCESS;
		}
	}
	usage();
}
