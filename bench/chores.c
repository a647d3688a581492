// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: ipid-chores switches|forks|work COUNT
 * What a housekeeping CPU does all day, none of which hits another CPU.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return (int)result;
}

static void pass_byte(int out, int in)
{
	char byte = '\n';

	must(write(out, &byte, 1), "write");
	must(read(in, &byte, 1), "read");
}

/* Two switches for each count. */
static void switch_tasks(unsigned long count)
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
	while (count-- > 0)
		pass_byte(there[1], back[0]);
	close(there[1]);
	must(wait(NULL), "wait");
}

static void fork_and_exit(unsigned long count)
{
	while (count-- > 0) {
		if (must(fork(), "fork") == 0)
			_exit(0);
		must(wait(NULL), "wait");
	}
}

/* A work item carries each write across a pseudo-terminal. */
static void queue_work(unsigned long count)
{
	int master = must(posix_openpt(O_RDWR | O_NOCTTY), "pty");

	must(unlockpt(master), "pty");

	const char *name = ptsname(master);
	int slave = must(name ? open(name, O_RDWR | O_NOCTTY) : -1, "pty");
	char line[8];

	while (count-- > 0) {
		must(write(slave, "x", 1), "write");
		must(read(master, line, sizeof(line)), "read");
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(unsigned long count);
	} chores[] = { { "switches", switch_tasks }, { "forks", fork_and_exit }, { "work", queue_work } };

	for (size_t i = 0; argc == 3 && i < sizeof(chores) / sizeof(*chores); i++)
		if (strcmp(argv[1], chores[i].name) == 0) {
			chores[i].run(strtoul(argv[2], NULL, 10));
			return EXIT_SUCCESS;
		}
	errx(2, "usage: ipid-chores switches|forks|work COUNT");
}
