// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/dat/cursor.h"

#include <unistd.h>

static bool has_room(struct cursor *cursor, uint64_t size)
{
	cursor->failed |= size > cursor->end - cursor->at;
	return !cursor->failed;
}

void cursor_seek(struct cursor *cursor, uint64_t at)
{
	cursor->failed |= at > cursor->end;
	cursor->at = MIN(at, cursor->end);
}

void cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (has_room(cursor, size))
		cursor->at += size;
}

void cursor_read(struct cursor *cursor, void *out, size_t size)
{
	if (has_room(cursor, size) && cursor->memory)
		memcpy(out, cursor->memory + cursor->at, size);
	else if (cursor->failed || pread(cursor->fd, out, size, (off_t)cursor->at) != (ssize_t)size)
		cursor->failed = true;
	if (cursor->failed)
		memset(out, 0, size);
	cursor_skip(cursor, size);
}

uint16_t cursor_u16(struct cursor *cursor)
{
	uint16_t number;

	cursor_read(cursor, &number, sizeof(number));
	return number;
}

uint32_t cursor_u32(struct cursor *cursor)
{
	uint32_t number;

	cursor_read(cursor, &number, sizeof(number));
	return number;
}

uint64_t cursor_u64(struct cursor *cursor)
{
	uint64_t number;

	cursor_read(cursor, &number, sizeof(number));
	return number;
}

struct cursor_word cursor_word(struct cursor *cursor)
{
	struct cursor_word word = { "" };
	uint64_t start = cursor->at;
	size_t size = MIN(sizeof(word.text) - 1, cursor->end - start);

	cursor_read(cursor, word.text, size);
	cursor->failed |= strlen(word.text) == size;
	cursor_seek(cursor, start + strlen(word.text) + 1);
	return word;
}

char *cursor_text(struct cursor *cursor, uint64_t size)
{
	if (!has_room(cursor, size))
		return xstrdup("");

	char *text = must(malloc(size + 1));

	cursor_read(cursor, text, size);
	text[size] = '\0';
	return text;
}
