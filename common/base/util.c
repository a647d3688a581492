// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/util.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/out_of_memory.h"

void *must(void *allocation)
{
	if (!allocation)
		out_of_memory();
	return allocation;
}

char *xstrdup(const char *text)
{
	return must(strdup(text));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text = NULL;

	return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

void append(char **text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO(string) tail = xvasprintf(format, arguments);
	va_end(arguments);

	size_t length = *text ? strlen(*text) : 0;
	size_t added = strlen(tail) + 1;

	*text = must(realloc(*text, length + added));
	memcpy(*text + length, tail, added);
}

void *grow(void *array, size_t used, size_t element_size)
{
	/* The capacity is the next power of two, so it need not be kept anywhere. */
	if (array && (used & (used - 1)) != 0)
		return array;
	return must(reallocarray(array, MAX(2 * used, 1), element_size));
}

void error_format(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
}

void error_prepend(struct error *error, const char *format, ...)
{
	struct error cause = *error;
	va_list arguments;

	va_start(arguments, format);
	AUTO(string) place = xvasprintf(format, arguments);
	va_end(arguments);
	error_format(error, "%s: %s", place, cause.text);
}

char *read_file(const char *path, size_t limit)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	size_t capacity = 4096;
	size_t used = 0;
	char *text = must(malloc(capacity));
	ssize_t got;

	/* Files in /proc and /sys do not tell their size. */
	while ((got = read(fd, text + used, capacity - used - 1)) > 0 && (used += (size_t)got) <= limit)
		if (used + 1 == capacity)
			text = must(realloc(text, capacity *= 2));

	int cause = got < 0 ? errno : EFBIG;

	close(fd);
	if (got != 0) {
		free(text);
		errno = cause;
		return NULL;
	}
	text[used] = '\0';
	return text;
}

bool read_again(int fd, char *text, size_t size)
{
	ssize_t length = pread(fd, text, size - 1, 0);

	text[MAX(length, 0)] = '\0';
	return length > 0;
}

bool is_folder(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *temporary_folder(const char *fallback)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : fallback;
}

int open_temporary_file(void)
{
	AUTO(string) name = xasprintf("%s/ipid-XXXXXX", temporary_folder("/tmp"));
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd >= 0)
		(void)unlink(name);
	return fd;
}

void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
