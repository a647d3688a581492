// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The event formats of a capture. libtraceevent trusts a format's text, and can crash or spin on a damaged
 * one. So it never sees the file's text: it gets a new one, written from the names and numbers that passed
 * the checks here, with no C types and no `print fmt`.
 */
#pragma once

#include <event-parse.h>

#include "common/base/util.h"

#define FORMATS_MAX 16384
#define FORMAT_FIELDS_MAX 262144

struct dat_formats {
	struct tep_handle *handle;
	size_t n_formats, n_fields;
};

/*
 * Adds the event that `text` describes, less any of its own fields that cannot be read. An event whose name,
 * ID or common fields cannot be read is left out. Returns false past a limit. `text` is overwritten.
 */
bool dat_formats_add(struct dat_formats *formats, const char *system, char *text);

/* The size of the kernel's long, from the format of a page's header; or 0. `text` is overwritten. */
size_t dat_formats_long_size(char *text);
