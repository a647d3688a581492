// SPDX-License-Identifier: GPL-2.0-or-later
/* What the fuzz targets share. An input's first line names one of its target's parsers, which gets the rest.
 */
#pragma once

#include "common/base/json.h"

struct parser {
	const char *name;
	/* `text` may be changed. It can hold NULs, and has one more after `size` bytes. */
	void (*run)(char *text, size_t size);
};

/* Each target defines it. It ends with a row that has no name. */
extern const struct parser parsers[];

/* Returns -1 if the first line names no parser, which keeps the input out of libFuzzer's corpus. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))
void broken(const char *file, int line, const char *condition) __attribute__((noreturn));
/* Valid UTF-8 with no control character. */
void require_printable(const char *text);
/* The same for every string in it. */
void require_printable_json(json_object *value);
/* Whether a call succeeded. A failure has to come with a message. */
bool accepted(int code, struct error *error);

/* A folder that is removed at exit. read_file() looks in it for whatever is under /proc. */
const char *scratch(void);
char *scratch_path(const char *name);
/* Makes the folders that lead to the file too. */
void scratch_write(const char *name, const char *text, size_t size);

/* Turns pairs of hexadecimal digits into bytes, in place, and skips all else. Returns their number. */
size_t from_hex(char *text);
