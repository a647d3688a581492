// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/qualify/spinner.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/times.h"

#define RING_GAPS 65536
#define MASK_BYTES CPU_ALLOC_SIZE(CPUS_MAX)

struct shared {
	/* Written by ipictl, and seldom, since the spinner reads it in each turn. */
	_Atomic uint64_t end_ns;
	/* Written by the spinner. `counts` is whole only once it has ended. */
	struct gap_counts counts;
	_Atomic uint64_t written;
	struct {
		uint64_t at_ns, took_ns;
	} ring[RING_GAPS];
	/* Written by ipictl for each gap, so far from what the spinner uses in each turn. */
	_Atomic uint64_t taken;
};

struct spinner {
	unsigned int cpu;
	/* 0 once it has been waited for. */
	pid_t pid;
	struct shared *shared;
};

/* Spares a sibling hyperthread, and lets an emulator go on to the next CPU. */
static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
	__asm__ volatile("yield");
#endif
}

static void note_gap(struct shared *shared, uint64_t at_ns, uint64_t took_ns)
{
	uint64_t written = shared->written;

	shared->counts.gaps++;
	shared->counts.total_ns += took_ns;
	shared->counts.max_ns = MAX(shared->counts.max_ns, took_ns);
	shared->counts.bins[N_GAP_BINS - 1 - __builtin_clzll(took_ns)]++;
	if (written - shared->taken == RING_GAPS)
		return;
	shared->ring[written % RING_GAPS].at_ns = at_ns;
	shared->ring[written % RING_GAPS].took_ns = took_ns;
	shared->written = written + 1;
}

/* The loop also runs before the start, so that its pages are in place. A late first turn is a gap too. */
static void measure(struct shared *shared, const struct spin_plan *plan)
{
	for (uint64_t last_ns = plan->start_ns; last_ns < shared->end_ns; relax()) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), end_ns = shared->end_ns;

		now_ns = MAX(last_ns, MIN(now_ns, end_ns));
		if (now_ns - last_ns >= plan->threshold_ns)
			note_gap(shared, last_ns, now_ns - last_ns);
		last_ns = now_ns;
	}
}

static _Noreturn void become_spinner(struct shared *shared, const struct spin_plan *plan, pid_t parent)
{
	(void)prctl(PR_SET_NAME, "ipictl-spin");
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	/* A child starts with no page of a shared mapping in its tables. */
	memset(shared->ring, 0, sizeof(shared->ring));
	shared->counts = (struct gap_counts){ 0 };
	measure(shared, plan);
	_exit(EXIT_SUCCESS);
}

int spinner_start(unsigned int cpu, const struct spin_plan *plan, struct spinner **ret, struct error *error)
{
	struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	struct spinner *spinner = NEW(struct spinner, 1);
	cpu_set_t mask[CPUS_MAX / CPU_SETSIZE] = { 0 };
	pid_t self = getpid();

	spinner->cpu = cpu;
	spinner->shared = must(shared == MAP_FAILED ? NULL : shared);
	shared->end_ns = plan->end_ns;
	CPU_SET_S(cpu, MASK_BYTES, mask);

	pid_t child = fork();

	if (child == 0)
		become_spinner(shared, plan, self);
	spinner->pid = MAX(child, 0);
	if (child < 0 || sched_setaffinity(child, MASK_BYTES, mask) < 0) {
		error_format(error, "cannot run on CPU %u: %m; is it outside this shell's cpuset?", cpu);
		spinner_free(spinner);
		return -EIO;
	}
	*ret = spinner;
	return 0;
}

bool spinner_take_gap(struct spinner *spinner, struct stall *ret)
{
	struct shared *shared = spinner->shared;
	uint64_t taken = shared->taken;

	if (taken == shared->written)
		return false;
	*ret = (struct stall){ shared->ring[taken % RING_GAPS].at_ns, shared->ring[taken % RING_GAPS].took_ns,
			       spinner->cpu };
	shared->taken = taken + 1;
	return true;
}

void spinner_end_at(struct spinner *spinner, uint64_t end_ns)
{
	spinner->shared->end_ns = end_ns;
}

/* It is fetched to this process's CPUs first: behind a real-time task it would never get to end. */
static int reap(struct spinner *spinner)
{
	cpu_set_t mask[CPUS_MAX / CPU_SETSIZE];
	int status = -1;

	if (sched_getaffinity(0, MASK_BYTES, mask) == 0)
		(void)sched_setaffinity(spinner->pid, MASK_BYTES, mask);
	while (waitpid(spinner->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	spinner->pid = 0;
	return status;
}

int spinner_finish(struct spinner *spinner, struct gap_counts *ret, struct error *error)
{
	cpu_set_t mask[CPUS_MAX / CPU_SETSIZE];
	bool stayed = sched_getaffinity(spinner->pid, MASK_BYTES, mask) == 0 &&
		      CPU_COUNT_S(MASK_BYTES, mask) == 1 && CPU_ISSET_S(spinner->cpu, MASK_BYTES, mask);

	if (reap(spinner) != 0 || !stayed)
		return fail(error, -EIO,
			    "the spinner on CPU %u was %s, so the run says nothing about that CPU",
			    spinner->cpu, stayed ? "killed" : "moved away");
	*ret = spinner->shared->counts;
	return 0;
}

void spinner_free(struct spinner *spinner)
{
	if (!spinner)
		return;
	if (spinner->pid) {
		kill(spinner->pid, SIGKILL);
		(void)reap(spinner);
	}
	munmap(spinner->shared, sizeof(*spinner->shared));
	free(spinner);
}
