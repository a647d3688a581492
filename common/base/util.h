// SPDX-License-Identifier: GPL-2.0-or-later
/* Scope-bound clean-up, allocation and error text: what every other file uses. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define FOREACH(item, array)                                                                                 \
	for (typeof (&(array)[0])(item) = (array); (item) < (array) + ARRAY_SIZE(array); (item)++)
#define PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define UNUSED __attribute__((unused))

#define DEFINE_AUTO_TYPE(name, type, destructor)                                                             \
	typedef type *auto_##name##_t; /* NOLINT(bugprone-macro-parentheses) */                              \
	UNUSED static inline void auto_free_##name(auto_##name##_t *pointer)                                 \
	{                                                                                                    \
		if (*pointer)                                                                                \
			(void)destructor(*pointer);                                                          \
	}                                                                                                    \
	struct needs_semicolon
#define DEFINE_AUTO(name, destructor) DEFINE_AUTO_TYPE(name, struct name, destructor)
/* Declares a pointer that is freed on leaving its scope. */
#define AUTO(name) __attribute__((cleanup(auto_free_##name))) auto_##name##_t
/* Yields a pointer and sets the variable to NULL. */
#define TAKE(pointer)                                                                                        \
	({                                                                                                   \
		typeof(pointer) taken_ = (pointer);                                                          \
		(pointer) = NULL;                                                                            \
		taken_;                                                                                      \
	})

DEFINE_AUTO_TYPE(string, char, free);
DEFINE_AUTO_TYPE(memory, void, free);
DEFINE_AUTO_TYPE(file, FILE, fclose);

/* NULL ends the program, as out_of_memory.h describes. */
void *must(void *allocation) __attribute__((returns_nonnull));
#define NEW(type, count) ((type *)must(calloc(MAX((size_t)(count), 1), sizeof(type))))
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) PRINTF(1);
char *xvasprintf(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
/* Appends to a string from malloc(), or to NULL. */
void append(char **text, const char *format, ...) PRINTF(2);
/* Returns `array` with room for element number `used`. Only for arrays that grow one element at a time. */
void *grow(void *array, size_t used, size_t element_size);

static inline bool streq(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The rest of `text` if it starts with `prefix`, else NULL. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* One line for the user. The function that knows the cause writes it; the top layer prints it. */
struct error {
	char text[1024];
};

void error_format(struct error *error, const char *format, ...) PRINTF(2);
void error_prepend(struct error *error, const char *format, ...) PRINTF(2);
/* Both yield `code`, a negative errno. -EINVAL means that the caller's input was wrong. */
#define fail(error, code, ...) (error_format((error), __VA_ARGS__), (code))
#define fail_within(error, code, ...) (error_prepend((error), __VA_ARGS__), (code))

/* errno as a return value, negative even where a library forgot to set it. */
static inline int negative_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Reads a whole text file of at most `limit` bytes. NULL with errno set on failure. */
char *read_file(const char *path, size_t limit);
/* Reads the start of an open file as it is now, as text. */
bool read_again(int fd, char *text, size_t size);
bool is_folder(const char *path);
/* $TMPDIR, unless it is unset or empty. */
const char *temporary_folder(const char *fallback);
/* An empty file with no name, in $TMPDIR or /tmp; or -1, with errno set. */
int open_temporary_file(void);
/* Closes it unless it is -1, and sets it to -1. */
void close_fd(int *fd);
