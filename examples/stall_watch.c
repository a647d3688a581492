// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Measures its own stalls, and asks ipid who caused each.
 *
 * One thread stands for the application: it spins on an isolated CPU, and notes each stall in a ring, with
 * no system call. The main thread stays on a housekeeping CPU, and makes the slow call on the bus.
 *
 *   cc -O2 -pthread stall_watch.c -lsystemd -o stall_watch
 *   ./stall_watch 3 20 60     # on CPU 3, stalls of 20 us or more, for 60 s; as root or in the group ipid
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-bus.h>
#include <time.h>
#include <unistd.h>

#define RING_SIZE 256

struct stall {
	uint64_t at_ns, took_ns;
};

static unsigned int cpu;
static uint64_t threshold_ns, end_ns;

/* One writer and one reader, so the two counters need no lock. */
static struct stall ring[RING_SIZE];
static _Atomic uint64_t written, taken, overflowed;

/* Unlike the wall clock, it never steps. */
static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void do_some_work(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

static void note_stall(uint64_t at_ns, uint64_t took_ns)
{
	if (written - taken == RING_SIZE) {
		overflowed++;
		return;
	}
	ring[written % RING_SIZE] = (struct stall){ at_ns, took_ns };
	written++;
}

static void *application(void *unused)
{
	for (uint64_t last = now_ns(), now; last < end_ns; last = now) {
		do_some_work();
		now = now_ns();
		if (now - last >= threshold_ns)
			note_stall(last, now - last);
	}
	return unused;
}

static int check(int result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", what, strerror(-result));
	return result;
}

/* The strings belong to the reply. ipid leaves out a value that it does not know. */
struct explanation {
	const char *state, *cause, *culprit;
	uint64_t explained_ns;
};

static int read_value(sd_bus_message *reply, const char *key, struct explanation *row)
{
	if (strcmp(key, "state") == 0)
		return sd_bus_message_read(reply, "v", "s", &row->state);
	if (strcmp(key, "cause") == 0)
		return sd_bus_message_read(reply, "v", "s", &row->cause);
	if (strcmp(key, "culprit") == 0)
		return sd_bus_message_read(reply, "v", "s", &row->culprit);
	if (strcmp(key, "explained_ns") == 0)
		return sd_bus_message_read(reply, "v", "t", &row->explained_ns);
	return sd_bus_message_skip(reply, "v");
}

static struct explanation read_first_row(sd_bus_message *reply)
{
	struct explanation row = { .state = "unknown" };
	const char *key;

	check(sd_bus_message_enter_container(reply, 'a', "a{sv}"), "the rows");
	check(sd_bus_message_enter_container(reply, 'a', "{sv}"), "the first row");
	while (check(sd_bus_message_enter_container(reply, 'e', "sv"), "an entry")) {
		check(sd_bus_message_read(reply, "s", &key), "a key");
		check(read_value(reply, key, &row), key);
		check(sd_bus_message_exit_container(reply), key);
	}
	return row;
}

static void explain(sd_bus *bus, struct stall stall)
{
	sd_bus_error error = SD_BUS_ERROR_NULL;
	sd_bus_message *reply = NULL;
	char cpus[16];

	(void)snprintf(cpus, sizeof(cpus), "%u", cpu);
	/* These times are exact, so they need no slack. */
	if (sd_bus_call_method(bus, "io.ipid1", "/io/ipid1", "io.ipid1.Monitor", "Explain", &error, &reply,
			       "a{sv}", 5, "cpu", "s", cpus, "clock", "s", "monotonic", "at_ns", "t",
			       stall.at_ns, "took_ns", "t", stall.took_ns, "within_ns", "t", UINT64_C(0)) < 0)
		errx(EXIT_FAILURE, "Explain: %s", error.message);

	struct explanation row = read_first_row(reply);

	printf("%" PRIu64 ".%09" PRIu64 " %" PRIu64 "ns %u %s", stall.at_ns / 1000000000,
	       stall.at_ns % 1000000000, stall.took_ns, cpu, row.state);
	if (row.cause)
		printf(": %" PRIu64 "%% explained, mostly by %s (%s)", 100 * row.explained_ns / stall.took_ns,
		       row.culprit ? row.culprit : "an unknown sender", row.cause);
	putchar('\n');
	sd_bus_message_unref(reply);
}

static pthread_t start_application(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(set), &set);
	check(-pthread_create(&thread, &attributes, application, NULL), "cannot run on that CPU");
	pthread_attr_destroy(&attributes);
	return thread;
}

static unsigned int number(const char *text, unsigned long min)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value < min || value > 1000000)
		errx(2, "'%s' is not a number from %lu to 1000000", text, min);
	return (unsigned int)value;
}

int main(int argc, char **argv)
{
	sd_bus *bus;

	if (argc != 4)
		errx(2, "usage: stall_watch CPU MICROSECONDS SECONDS");
	cpu = number(argv[1], 0);
	threshold_ns = number(argv[2], 1) * UINT64_C(1000);
	end_ns = now_ns() + number(argv[3], 1) * UINT64_C(1000000000);
	/* Memory that this thread gave back would cost the other one a TLB flush. */
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, -1);
	setlinebuf(stdout);
	check(sd_bus_open_system(&bus), "the system bus");

	pthread_t thread = start_application();

	for (bool has_ended = false; !has_ended;) {
		usleep(100000);
		has_ended = pthread_tryjoin_np(thread, NULL) == 0;
		for (; taken < written; taken++)
			explain(bus, ring[taken % RING_SIZE]);
	}
	if (overflowed)
		printf("# %" PRIu64 " more stalls came too fast to be asked about\n", (uint64_t)overflowed);
	sd_bus_flush_close_unref(bus);
	return EXIT_SUCCESS;
}
