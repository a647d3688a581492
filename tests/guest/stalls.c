// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Plants stalls of six sorts in turn, amid a background of 1,000 IPIs a second, and logs each as its victim
 * saw it: `TIME DURATION CPU SORT`. Usage: ipid-stalls CPU COUNT, with the shared folder's interrupt aimed at
 * CPU.
 *
 * The victim times one piece of work, which lasts until the planter is done. The background goes on all the
 * while, and one of its IPIs costs as much as a planted one, so the short sorts come several to a stall.
 *
 * Run it where the clock counts instructions. Elsewhere, when the emulator itself has to wait, whichever
 * handler was running really does take longest.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define BETWEEN_STALLS_NS (2 * MS)
#define STRAY_TURN_NS (MS / 5)
#define TIMER_PERIOD_NS (MS / 50)
#define WORK_STEP_MAX_NS MS
#define MSR_TSC 0x10

enum phase {
	IDLE,
	ASKED_TO_BEGIN,
	BEGUN,
	ASKED_TO_END,
	FINISHED,
};

static unsigned int target;
static _Atomic enum phase phase;
static _Atomic uint64_t began_ns, ended_ns, stray_turns;
static uint64_t background_start_ns, background_hits;
static int counter_fd, sampler_fd, msr_fd, refresh_fd, stray_fd;
static struct perf_event_mmap_page *samples;
static char *page;

static long must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

/* Lets an emulator that runs every CPU on one thread move on to the next. */
static void relax(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}

static void become(const char *name, unsigned int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(prctl(PR_SET_NAME, name), "name");
	must(sched_setaffinity(0, sizeof(set), &set), "affinity");
}

static void *victim(void *unused)
{
	become("trader", target);
	for (enum phase seen; (seen = phase) != FINISHED; relax())
		if (seen == ASKED_TO_BEGIN) {
			began_ns = now_ns();
			phase = BEGUN;
		} else if (seen == ASKED_TO_END) {
			ended_ns = now_ns();
			phase = IDLE;
		}
	return unused;
}

static void *stray(void *unused)
{
	become("backup", target);
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), "SCHED_FIFO");
	for (eventfd_t value; eventfd_read(stray_fd, &value) == 0; stray_turns++)
		for (uint64_t end_ns = now_ns() + STRAY_TURN_NS; now_ns() < end_ns;)
			relax();
	return unused;
}

static void send_background_hit(void)
{
	uint64_t value;

	must(read(counter_fd, &value, sizeof(value)), "read the counter");
	background_hits++;
}

/* One IPI for each millisecond so far, so that a pause is made up for. */
static void keep_up_background(void)
{
	relax();
	while (background_hits < (now_ns() - background_start_ns) / MS)
		send_background_hit();
}

static void pass_time(uint64_t ns)
{
	for (uint64_t end_ns = now_ns() + ns; now_ns() < end_ns;)
		keep_up_background();
}

static void ask_victim(enum phase request)
{
	for (phase = request; phase == request;)
		relax();
}

static void read_msr(void)
{
	uint64_t value;

	must(pread(msr_fd, &value, sizeof(value), MSR_TSC), "read the MSR");
}

static void drop_page(void)
{
	*page = 1;
	must(madvise(page, (size_t)getpagesize(), MADV_DONTNEED), "madvise");
}

static void queue_work(void)
{
	must(pwrite(refresh_fd, "1", 1, 0), "stat_refresh");
}

static void use_device(void)
{
	struct stat status;

	must(stat("/host/ready", &status), "/host/ready");
}

static void wake_stray(void)
{
	uint64_t turns = stray_turns;

	must(eventfd_write(stray_fd, 1), "eventfd");
	while (stray_turns == turns)
		keep_up_background();
}

/* perf samples by a timer on the target. */
static void await_timer(void)
{
	uint64_t head = __atomic_load_n(&samples->data_head, __ATOMIC_ACQUIRE);

	while (__atomic_load_n(&samples->data_head, __ATOMIC_ACQUIRE) == head)
		keep_up_background();
}

static const struct sort {
	const char *name;
	void (*step)(void);
	unsigned int steps;
} sorts[] = {
	{ "msr", read_msr, 12 },  { "flush", drop_page, 24 }, { "work", queue_work, 18 },
	{ "irq", use_device, 2 }, { "stray", wake_stray, 1 }, { "timer", await_timer, 12 },
};
#define N_SORTS (sizeof(sorts) / sizeof(*sorts))

/*
 * False if the emulator spoilt the stall. A work item starts the tick, and the emulator may leave the target
 * inside its handler while the other CPUs run. That tick then does take longest, and so does its step.
 */
static bool plant(const struct sort *sort)
{
	bool needs_timer = sort->step == await_timer, spoilt = false;

	pass_time(BETWEEN_STALLS_NS);
	if (needs_timer) {
		must(ioctl(sampler_fd, PERF_EVENT_IOC_PERIOD, &(uint64_t){ TIMER_PERIOD_NS }),
		     "set the period");
		must(ioctl(sampler_fd, PERF_EVENT_IOC_ENABLE, 0), "arm the timer");
	}
	ask_victim(ASKED_TO_BEGIN);
	for (unsigned int i = 0; i < sort->steps; i++) {
		uint64_t start_ns = now_ns();

		keep_up_background();
		sort->step();
		spoilt |= sort->step == queue_work && now_ns() - start_ns > WORK_STEP_MAX_NS;
	}
	ask_victim(ASKED_TO_END);
	if (needs_timer)
		must(ioctl(sampler_fd, PERF_EVENT_IOC_DISABLE, 0), "stop the timer");
	return !spoilt;
}

static int open_clock(uint64_t period_ns)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = period_ns,
					 .disabled = period_ns > 0,
					 .wakeup_events = UINT32_MAX };

	return (int)must(syscall(SYS_perf_event_open, &clock, -1, target, -1, 0), "perf event");
}

static void prepare(void)
{
	size_t page_bytes = (size_t)getpagesize();
	char path[64];

	(void)snprintf(path, sizeof(path), "/dev/cpu/%u/msr", target);
	msr_fd = (int)must(open(path, O_RDONLY), path);
	refresh_fd = (int)must(open("/proc/sys/vm/stat_refresh", O_WRONLY), "stat_refresh");
	stray_fd = (int)must(eventfd(0, 0), "eventfd");
	counter_fd = open_clock(0);
	sampler_fd = open_clock(TIMER_PERIOD_NS);
	samples = mmap(NULL, 9 * page_bytes, PROT_READ, MAP_SHARED, sampler_fd, 0);
	page = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (samples == MAP_FAILED || page == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
}

int main(int argc, char **argv)
{
	pthread_t victim_thread, stray_thread;

	if (argc != 3)
		errx(2, "usage: ipid-stalls CPU COUNT");
	target = (unsigned int)strtoul(argv[1], NULL, 10);
	become("planter", 0);
	prepare();
	if ((errno = pthread_create(&victim_thread, NULL, victim, NULL)
			     ?: pthread_create(&stray_thread, NULL, stray, NULL)))
		err(EXIT_FAILURE, "thread");
	usleep(10000);
	background_start_ns = now_ns();
	for (size_t done = 0, count = strtoul(argv[2], NULL, 10); done < count; done++) {
		const struct sort *sort = &sorts[done % N_SORTS];

		while (!plant(sort))
			continue;
		printf("@%" PRIu64 ".%09" PRIu64 " %" PRIu64 "ns cpu=%u %s\n", began_ns / (1000 * MS),
		       began_ns % (1000 * MS), ended_ns - began_ns, target, sort->name);
	}
	printf("# background: %" PRIu64 " hits in %" PRIu64 " ms\n", background_hits,
	       (now_ns() - background_start_ns) / MS);
	phase = FINISHED;
	pthread_join(victim_thread, NULL);
	return EXIT_SUCCESS;
}
