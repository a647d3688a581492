// SPDX-License-Identifier: GPL-2.0-or-later
/* The lines of a file in UTF-8, whatever its line ends and its byte-order mark. */
#pragma once

#include "common/base/util.h"

/* A longer line comes in pieces. */
#define TEXT_LINE_MAX 65536

struct text_file;

/* Takes the descriptor, and starts no line past its first `size` bytes. */
struct text_file *text_file_new(int fd, uint64_t size);
void text_file_free(struct text_file *file);

/* Without its end, and valid until two more lines have come that are not blank. NULL at the file's end, or at
 * a failure. */
char *text_file_next(struct text_file *file);
/* Of the latest line. */
bool text_file_line_is_blank(const struct text_file *file);
size_t text_file_length(const struct text_file *file);
void text_file_rewind(struct text_file *file);
uint64_t text_file_position(const struct text_file *file);
/* An errno, or 0. */
int text_file_failure(const struct text_file *file);
