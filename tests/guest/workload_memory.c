// SPDX-License-Identifier: GPL-2.0-or-later
#include "workload_memory.h"

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define PAGE ((size_t)getpagesize())
#define HUGE_PAGE ((size_t)2 << 20)
/* Above the size to which glibc may raise its threshold for mmap(). */
#define LARGE_BLOCK ((size_t)33 << 20)
#define MERGE_WAIT_USEC 100000

static void check(int result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
}

static char *map(size_t size)
{
	void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return area;
}

/* The kernel flushes only for pages that are present. */
static char *touch(char *page, unsigned int step)
{
	*(volatile char *)page = (char)step;
	return page;
}

void step_munmap(unsigned int step)
{
	check(munmap(touch(map(PAGE), step), PAGE), "munmap");
}

void step_mprotect(unsigned int step)
{
	check(mprotect(touch(map(PAGE), step), PAGE, PROT_READ), "mprotect");
}

void step_madvise(unsigned int step)
{
	check(madvise(touch(map(PAGE), step), PAGE, MADV_DONTNEED), "madvise");
}

void step_mremap(unsigned int step)
{
	char *from = touch(map(2 * PAGE), step), *to = from + PAGE;

	if (mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED)
		err(EXIT_FAILURE, "mremap");
}

/* A page is copied only if it is written while the child still has it, so the child waits for that. */
void step_fork(unsigned int step)
{
	/* Its own page, which the child never writes. */
	static char *shared;
	int written[2];
	char byte;

	check(pipe(written), "pipe");
	shared = touch(shared ?: map(PAGE), step);
	await_spinner();

	pid_t child = fork();

	check(child, "fork");
	if (child == 0) {
		close(written[1]);
		_exit(read(written[0], &byte, 1) != 0);
	}
	/* The spinner sleeps through the fork, on a fault of its own, and an idle CPU gets no flush. */
	await_spinner();
	touch(shared, step + 1);
	close(written[1]);
	close(written[0]);
	check(waitpid(child, NULL, 0), "wait");
}

void step_malloc(unsigned int step)
{
	char *block = malloc(LARGE_BLOCK);

	if (!block)
		err(EXIT_FAILURE, "malloc");
	free(touch(block, step));
}

void step_collapse(unsigned int step)
{
	char *area = map(2 * HUGE_PAGE);
	char *aligned = area + -(uintptr_t)area % HUGE_PAGE;

	/* Or the fault itself would bring a huge page, and leave nothing to collapse. */
	check(madvise(aligned, HUGE_PAGE, MADV_NOHUGEPAGE), "madvise");
	touch(aligned, step);
	check(madvise(aligned, HUGE_PAGE, MADV_HUGEPAGE), "madvise");
	check(madvise(aligned, HUGE_PAGE, MADV_COLLAPSE), "MADV_COLLAPSE");
}

void step_mergeable(unsigned int step)
{
	char *twins = map(2 * PAGE);

	memset(twins, (int)step + 1, 2 * PAGE);
	check(madvise(twins, 2 * PAGE, MADV_MERGEABLE), "MADV_MERGEABLE");
	usleep(MERGE_WAIT_USEC);
}
