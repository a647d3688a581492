// SPDX-License-Identifier: GPL-2.0-or-later
#include "workload_memory.h"

#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define PAGE ((size_t)getpagesize())
#define HUGE_PAGE ((size_t)2 << 20)
/* Above the size to which glibc may raise its threshold for mmap(). */
#define LARGE_BLOCK ((size_t)33 << 20)
/* Below the size from which glibc maps a block by itself. */
#define SMALL_BLOCK ((size_t)64 << 10)
#define SMALL_BLOCKS 8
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

static char *resize(char *block, size_t size)
{
	block = realloc(block, size);
	if (!block)
		err(EXIT_FAILURE, "realloc");
	return block;
}

void step_malloc(unsigned int step)
{
	free(touch(resize(NULL, LARGE_BLOCK), step));
}

void step_realloc(unsigned int step)
{
	char *block = resize(NULL, 2 * LARGE_BLOCK);

	touch(block + 2 * LARGE_BLOCK - 1, step);
	free(touch(resize(block, LARGE_BLOCK), step));
}

static void *fill_and_free(void *unused)
{
	char *blocks[SMALL_BLOCKS];

	for (unsigned int i = 0; i < SMALL_BLOCKS; i++)
		blocks[i] = touch(resize(NULL, SMALL_BLOCK), i);
	for (unsigned int i = 0; i < SMALL_BLOCKS; i++)
		free(blocks[i]);
	return unused;
}

/* glibc trims the main thread's arena with brk(), and any other with madvise(). */
void step_trim(unsigned int step)
{
	pthread_t thread;

	(void)step;
	if (pthread_create(&thread, NULL, fill_and_free, NULL) || pthread_join(thread, NULL))
		errx(EXIT_FAILURE, "no thread");
}

static char *map_collapsible(unsigned int step)
{
	char *area = map(2 * HUGE_PAGE);
	char *aligned = area + -(uintptr_t)area % HUGE_PAGE;

	/* Or the fault itself would bring a huge page, and leave nothing to collapse. */
	check(madvise(aligned, HUGE_PAGE, MADV_NOHUGEPAGE), "madvise");
	touch(aligned, step);
	check(madvise(aligned, HUGE_PAGE, MADV_HUGEPAGE), "madvise");
	return aligned;
}

void step_collapse(unsigned int step)
{
	check(madvise(map_collapsible(step), HUGE_PAGE, MADV_COLLAPSE), "MADV_COLLAPSE");
}

void step_huge(unsigned int step)
{
	map_collapsible(step);
	usleep(MERGE_WAIT_USEC);
}

/* A task's memory is scanned only after it has run for a while. */
void step_touch(unsigned int step)
{
	char *page = map(PAGE);

	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10; await_spinner())
		touch(page, step);
}

void step_mergeable(unsigned int step)
{
	char *twins = map(2 * PAGE);

	memset(twins, (int)step + 1, 2 * PAGE);
	check(madvise(twins, 2 * PAGE, MADV_MERGEABLE), "MADV_MERGEABLE");
	usleep(MERGE_WAIT_USEC);
}
