// SPDX-License-Identifier: GPL-2.0-or-later
/* The kinds of value that both [Cause] and [Remedy] sections have. */
#pragma once

#include "common/model/filter.h"

/* Adds to a list. An empty value clears it. */
int cause_set_globs(struct globs *globs, enum field like, const char *value, struct error *error);
/* Replaces a text, or continues it after a blank. */
int cause_set_text(char **text, bool continues, const char *value, size_t limit, struct error *error);
