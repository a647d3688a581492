// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads numbers and words from a file, or from a section of it in memory, and never past the end. Once
 * `failed`, every read gives zeros, so only loops have to look.
 */
#pragma once

#include "common/base/util.h"

struct cursor {
	/* What is read: `memory`, or the file if that is NULL. */
	const char *memory;
	int fd;
	/* Invariant: at <= end. */
	uint64_t at, end;
	bool failed;
};

struct cursor_word {
	char text[256];
};

void cursor_seek(struct cursor *cursor, uint64_t at);
void cursor_skip(struct cursor *cursor, uint64_t size);
void cursor_read(struct cursor *cursor, void *out, size_t size);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
/* A text that ends with a NUL. */
struct cursor_word cursor_word(struct cursor *cursor);
/* The next `size` bytes with a NUL added, for the caller to free. Empty if they are not all there. */
char *cursor_text(struct cursor *cursor, uint64_t size);
