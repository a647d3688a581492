// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/text_file.h"

#include <iconv.h>
#include <unistd.h>

#define BLOCK_SIZE ((size_t)65536)

struct text_file {
	int fd, failure;
	uint64_t start, position, size;
	bool is_utf16;
	iconv_t converter;
	char line_end;
	/* What is read and not yet handed out. */
	char *next, *end;
	/* UTF-16 grows by half at most. */
	char text[TEXT_LINE_MAX + 2 * BLOCK_SIZE];
	char raw[BLOCK_SIZE];
};

struct text_file *text_file_new(int fd, uint64_t size)
{
	struct text_file *file = NEW(struct text_file, 1);
	char mark[4] = "";

	file->fd = fd;
	file->size = size;
	if (pread(fd, mark, 3, 0) < 0)
		file->failure = errno;
	if (after_prefix(mark, "\xff\xfe") || after_prefix(mark, "\xfe\xff")) {
		file->converter = iconv_open("UTF-8", mark[0] == '\xff' ? "UTF-16LE" : "UTF-16BE");
		file->is_utf16 = (intptr_t)file->converter != -1;
		file->failure = file->is_utf16 ? 0 : errno;
		file->start = 2;
	} else if (streq(mark, "\xef\xbb\xbf")) {
		file->start = 3;
	}
	text_file_rewind(file);
	return file;
}

void text_file_free(struct text_file *file)
{
	if (!file)
		return;
	if (file->is_utf16)
		iconv_close(file->converter);
	close(file->fd);
	free(file);
}

void text_file_rewind(struct text_file *file)
{
	file->position = file->start;
	file->next = file->end = file->text;
}

/* Returns the bytes used. A character that the block's end cuts is left for the next block. */
static size_t convert(struct text_file *file, size_t size)
{
	char *in = file->raw;
	size_t left = size, room = 2 * BLOCK_SIZE;

	while (iconv(file->converter, &in, &left, &file->end, &room) == (size_t)-1 && errno == EILSEQ &&
	       left >= 2) {
		*file->end++ = '?';
		room--;
		in += 2;
		left -= 2;
	}
	return size - left ?: size;
}

static bool fill(struct text_file *file)
{
	size_t kept = (size_t)(file->end - file->next);

	if (file->failure || file->position >= file->size)
		return false;
	file->next = memmove(file->text, file->next, kept);

	char *added = file->end = file->text + kept;
	ssize_t got = pread(file->fd, file->is_utf16 ? file->raw : added,
			    MIN(BLOCK_SIZE, file->size - file->position), (off_t)file->position);

	if (got <= 0) {
		file->failure = got < 0 ? errno : ENODATA;
		return false;
	}
	if (file->is_utf16) {
		file->position += convert(file, (size_t)got);
	} else {
		file->position += (uint64_t)got;
		file->end += got;
	}
	/* A NUL would hide the rest of its line. */
	for (char *at = added; (at = memchr(at, '\0', (size_t)(file->end - at)));)
		*at = '?';
	if (!file->line_end) {
		size_t size = (size_t)(file->end - added);

		file->line_end = !memchr(added, '\n', size) && memchr(added, '\r', size) ? '\r' : '\n';
	}
	return true;
}

/* A web page keeps its columns with no-break spaces. */
static void mend_spaces(char *line)
{
	static const char no_break[] = "\xc2\xa0";
	char *to = strchr(line, no_break[0]);

	if (!to)
		return;
	for (const char *from = to; *from; from++)
		if (after_prefix(from, no_break)) {
			*to++ = ' ';
			from++;
		} else {
			*to++ = *from;
		}
	*to = '\0';
}

char *text_file_next(struct text_file *file)
{
	char *end;

	while (!(end = memchr(file->next, file->line_end, (size_t)(file->end - file->next))))
		if (file->end - file->next >= TEXT_LINE_MAX || !fill(file)) {
			end = file->end;
			if (end == file->next)
				return NULL;
			break;
		}

	char *line = file->next;

	file->next = end + (end < file->end);
	while (end > line && end[-1] == '\r')
		end--;
	*end = '\0';
	mend_spaces(line);
	return line;
}

uint64_t text_file_position(const struct text_file *file)
{
	return file->position;
}

int text_file_failure(const struct text_file *file)
{
	return file->failure;
}
