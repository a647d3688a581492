// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: ipid-chores switches|forks|work|timers|irqs|faults|sends COUNT
 * What a housekeeping CPU does all day. Only `sends` hits another CPU. It prints the mean time of a step and
 * the median, in nanoseconds.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return (int)result;
}

/* What a chore's steps write to, and read from. */
static int out, in;
static char *pages;

static void start_echo(void)
{
	int there[2], back[2];
	char byte;

	must(pipe(there), "pipe");
	must(pipe(back), "pipe");
	if (must(fork(), "fork") == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1)
			must(write(back[1], &byte, 1), "write");
		_exit(0);
	}
	out = there[1];
	in = back[0];
}

/* A work item carries each write across a pseudo-terminal. */
static void open_terminal(void)
{
	in = must(posix_openpt(O_RDWR | O_NOCTTY), "pty");
	must(unlockpt(in), "pty");

	const char *name = ptsname(in);

	out = must(name ? open(name, O_RDWR | O_NOCTTY) : -1, "pty");
}

static void pass_byte(void)
{
	char byte = 'x';

	must(write(out, &byte, 1), "write");
	must(read(in, &byte, 1), "read");
}

static void fork_and_exit(void)
{
	if (must(fork(), "fork") == 0)
		_exit(0);
	must(wait(NULL), "wait");
}

/* It is over before the kernel has armed the timer, so no time passes in idle. */
static void sleep_briefly(void)
{
	must(nanosleep(&(struct timespec){ .tv_nsec = 1 }, NULL), "nanosleep");
}

static void open_serial_port(void)
{
	out = must(open("/dev/ttyS0", O_WRONLY | O_NOCTTY), "/dev/ttyS0");
}

/* The emulated port interrupts at once to take it, so no time passes in idle. */
static void send_byte(void)
{
	must(write(out, " ", 1), "write");
}

static void open_registers(void)
{
	in = must(open("/dev/cpu/2/msr", O_RDONLY), "/dev/cpu/2/msr");
}

static void read_register(void)
{
	const off_t time_stamp_counter = 0x10;
	long long value;

	must(pread(in, &value, sizeof(value), time_stamp_counter), "read");
}

#define PAGES_MAX 10000

static void map_pages(void)
{
	size_t size = (size_t)getpagesize() * PAGES_MAX;

	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(pages == MAP_FAILED ? -1 : madvise(pages, size, MADV_NOHUGEPAGE), "mmap");
}

static void touch_page(void)
{
	*(volatile char *)pages = 1;
	pages += getpagesize();
}

static long long now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const long long *)a > *(const long long *)b) -
	       (*(const long long *)a < *(const long long *)b);
}

static void time_steps(void (*step)(void), size_t count)
{
	static long long times[PAGES_MAX];
	long long start = now_ns(), before = start;

	for (size_t i = 0; i < count; i++) {
		step();
		times[i] = now_ns() - before;
		before += times[i];
	}
	qsort(times, count, sizeof(*times), compare);
	printf("%lld %lld\n", (before - start) / (long long)count, times[count / 2]);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*prepare)(void), (*step)(void);
	} chores[] = {
		{ "switches", start_echo, pass_byte },      { "forks", NULL, fork_and_exit },
		{ "work", open_terminal, pass_byte },       { "timers", NULL, sleep_briefly },
		{ "irqs", open_serial_port, send_byte },    { "faults", map_pages, touch_page },
		{ "sends", open_registers, read_register },
	};
	size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	for (size_t i = 0; count && count <= PAGES_MAX && i < sizeof(chores) / sizeof(*chores); i++)
		if (strcmp(argv[1], chores[i].name) == 0) {
			if (chores[i].prepare)
				chores[i].prepare();
			time_steps(chores[i].step, count);
			return EXIT_SUCCESS;
		}
	errx(2, "usage: ipid-chores switches|forks|work|timers|irqs|faults|sends COUNT, of %d at most",
	     PAGES_MAX);
}
