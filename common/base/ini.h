// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * INI files as people write them: CRLF, a byte-order mark, indented and long lines, quoted values, and
 * comments that start with # or ; at the start of a line or after a blank.
 */
#pragma once

#include "common/base/util.h"

#define INI_LINE_MAX 65536
#define INI_FILE_MAX (1 << 20)

/* Its strings are valid during the callback only. */
struct ini_line {
	const char *file;
	unsigned int number;
	/* The last heading: "[Rule msr]" has the type "Rule" and the name "msr". No name is "". */
	const char *type;
	const char *name;
	/* NULL in a heading. */
	const char *key;
	const char *value;
};

/* A negative errno ends the reading, and "FILE:LINE: " is put before the error. */
typedef int ini_callback(void *context, const struct ini_line *line, struct error *error);

struct ini_callbacks {
	ini_callback *section;
	/* Only ever called after a heading. */
	ini_callback *key;
	void *context;
};

/* Fails with -ENOENT if there is no such file. */
int ini_read_file(const char *path, const struct ini_callbacks *callbacks, struct error *error);
/* Reads each NAME.conf, in byte order. A missing folder or a dangling link is no error. */
int ini_read_folder(const char *folder, const struct ini_callbacks *callbacks, struct error *error);
/* `file` is only for messages. */
int ini_read_text(const char *file, const char *text, size_t length, const struct ini_callbacks *callbacks,
		  struct error *error);
