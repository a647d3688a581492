// SPDX-License-Identifier: GPL-2.0-or-later
/* The files under /proc and /sys that a cause catalogue names. Only the daemon may open them. */
#pragma once

#include "common/base/json.h"

/* It stands for the start of a path: each of trace_instances_on(). */
#define PLACEHOLDER_TRACING "{tracing}"

/* Fails unless a catalogue may name this path. */
int setting_file_check(const char *path, struct error *error);
/* The files that a glob matches, or else the glob itself. */
json_object *setting_files_find(const char *pattern);
/* As one line, without blanks around it. NULL with errno set on failure. */
char *setting_file_read(const char *path, char *buffer, size_t size);
