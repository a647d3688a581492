// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/text_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>

struct text_file {
	FILE *stream;
	int failure;
	uint64_t start, position, size;
	size_t length, turn;
	bool is_blank;
	char lines[2][TEXT_LINE_MAX + 1];
	char block[64 * KIB];
};

/* Makes `fd` a copy in UTF-8 whose lines end in LF. Returns 0 or an errno. */
static int recode(int *fd, uint64_t *size, const char *encoding)
{
	/* UTF-16 grows by half at most. */
	size_t room = *size * 2, left = *size, free = room;
	int copy = open_temporary_file(), failure = copy < 0 ? errno : posix_fallocate(copy, 0, (off_t)room);
	char *from = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, *fd, 0), *in = from;
	char *to = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_SHARED, copy, 0), *out = to;
	iconv_t converter = iconv_open(encoding ? "UTF-8//IGNORE" : "LATIN1", encoding ?: "LATIN1");

	if (from == MAP_FAILED || to == MAP_FAILED || (intptr_t)converter == -1)
		failure = failure ?: errno;
	for (size_t before = 0; !failure && left && left != before;) {
		before = left;
		(void)iconv(converter, &in, &left, &out, &free);
	}
	if (!failure && !memchr(to, '\n', room - free))
		for (char *at = to; (at = memchr(at, '\r', (size_t)(out - at)));)
			*at = '\n';
	if ((intptr_t)converter != -1)
		iconv_close(converter);
	munmap(from, *size);
	munmap(to, room);
	close_fd(fd);
	*fd = copy;
	*size = room - free;
	return failure ?: ftruncate(copy, (off_t)*size) < 0 ? errno : 0;
}

struct text_file *text_file_new(int fd, uint64_t size)
{
	struct text_file *file = NEW(struct text_file, 1);
	char *start = file->lines[0];
	size_t length = (size_t)MAX(pread(fd, start, TEXT_LINE_MAX, 0), 0);

	file->size = size;
	if (after_prefix(start, "\xff\xfe") || after_prefix(start, "\xfe\xff"))
		file->failure = recode(&fd, &file->size, "UTF-16");
	else if (memchr(start, '\r', length) && !memchr(start, '\n', length))
		file->failure = recode(&fd, &file->size, NULL);
	file->start = after_prefix(start, "\xef\xbb\xbf") ? 3 : 0;
	file->stream = fd < 0 ? NULL : must(fdopen(fd, "r"));
	if (file->stream)
		(void)setvbuf(file->stream, file->block, _IOFBF, sizeof(file->block));
	text_file_rewind(file);
	return file;
}

void text_file_free(struct text_file *file)
{
	if (file && file->stream)
		(void)fclose(file->stream);
	free(file);
}

void text_file_rewind(struct text_file *file)
{
	file->position = file->start;
	if (!file->failure && fseeko(file->stream, (off_t)file->start, SEEK_SET) < 0)
		file->failure = errno;
}

/* A web page keeps its columns with no-break spaces. Returns the new length. */
static size_t mend_spaces(char *line, size_t length)
{
	static const char no_break[] = "\xc2\xa0";
	char *to = memchr(line, no_break[0], length);

	if (!to)
		return length;
	for (const char *from = to; *from; from++)
		if (after_prefix(from, no_break)) {
			*to++ = ' ';
			from++;
		} else {
			*to++ = *from;
		}
	*to = '\0';
	return (size_t)(to - line);
}

/* From its end, as many lines start with blanks. */
static bool is_blank_line(const char *line, size_t length)
{
	while (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t' || line[length - 1] == '>'))
		length--;
	return length == 0;
}

char *text_file_next(struct text_file *file)
{
	char *line = file->lines[file->turn];

	if (file->failure || file->position >= file->size)
		return NULL;
	if (!fgets_unlocked(line, TEXT_LINE_MAX + 1, file->stream)) {
		file->failure = ferror(file->stream) ? errno : ENODATA;
		return NULL;
	}

	size_t length = strlen(line);

	/* A NUL would hide the rest of its line. */
	if (length == 0 || line[length - 1] != '\n') {
		length = MIN((uint64_t)ftello(file->stream) - file->position, TEXT_LINE_MAX);
		for (char *at = line; (at = memchr(at, '\0', length - (size_t)(at - line)));)
			*at = '?';
	}
	file->position += length;
	while (length > 0 && (line[length - 1] == '\n' || line[length - 1] == '\r'))
		length--;
	line[length] = '\0';
	file->length = mend_spaces(line, length);
	file->is_blank = is_blank_line(line, file->length);
	/* A blank line takes no turn, so that its reader can pass over it. */
	file->turn ^= !file->is_blank;
	return line;
}

bool text_file_line_is_blank(const struct text_file *file)
{
	return file->is_blank;
}

size_t text_file_length(const struct text_file *file)
{
	return file->length;
}

uint64_t text_file_position(const struct text_file *file)
{
	return file->position;
}

int text_file_failure(const struct text_file *file)
{
	return file->failure;
}
