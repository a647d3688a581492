// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/out_of_memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Set aside for the cleanup, which has to allocate too. */
#define RESERVE_BYTES ((size_t)256 * 1024)

static bool is_watching;
static int status = EXIT_FAILURE;
static void (*last_cleanup)(const void *context);
static const void *last_context;
static void *reserve;

void out_of_memory_watch(int exit_status)
{
	status = exit_status;
	is_watching = true;
}

void out_of_memory_set_cleanup(void (*cleanup)(const void *context), const void *context)
{
	last_context = context;
	last_cleanup = cleanup;
	reserve = reserve ?: malloc(RESERVE_BYTES);
}

void out_of_memory(void)
{
	/* Other threads wait here for the end. The cleanup can come back here, and is then given up. */
	static pthread_mutex_t ending = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	static char text[] = ": out of memory\n";
	const struct iovec line[2] = {
		{ program_invocation_short_name, strlen(program_invocation_short_name) },
		{ text, sizeof(text) - 1 },
	};

	pthread_mutex_lock(&ending);

	void (*cleanup)(const void *context) = last_cleanup;

	last_cleanup = NULL;
	free(reserve);
	reserve = NULL;
	if (cleanup)
		cleanup(last_context);
	(void)!writev(STDERR_FILENO, line, 2);
	_exit(status);
}

/* The sanitizers have their own allocator. clang does not announce them as gcc does. */
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_OWN_ALLOCATOR
#endif
#endif

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(HAS_OWN_ALLOCATOR) &&        \
	!defined(__clang_analyzer__)
/*
 * Libraries do not all report a failed allocation. json-c leaves a piece out of the text that it writes,
 * SQLite gives NULL for a value, and libuv aborts. json-c has no hook for its allocator, so these three
 * stand in front of the C library's for the whole process.
 */

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NEXT(function)                                                                                       \
	({                                                                                                   \
		static typeof(function) *_Atomic next;                                                       \
		if (!next)                                                                                   \
			next = dlsym(RTLD_NEXT, #function);                                                  \
		next;                                                                                        \
	})

static void *checked(void *allocation, bool is_empty)
{
	if (!allocation && !is_empty && is_watching)
		out_of_memory();
	return allocation;
}

void *malloc(size_t size)
{
	return checked(NEXT(malloc)(size), size == 0);
}

void *calloc(size_t count, size_t size)
{
	return checked(NEXT(calloc)(count, size), count == 0 || size == 0);
}

void *realloc(void *old, size_t size)
{
	return checked(NEXT(realloc)(old, size), size == 0);
}
#endif
