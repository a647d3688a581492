// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Interned text. Equal names are one pointer, so they compare and hash as integers. Every name is
 * valid UTF-8 without control characters: other people's text is escaped here, once, on its way in.
 *
 * A name lives until a sweep that it was not marked for. Pinned names live as long as the table.
 */
#pragma once

#include "common/base/util.h"

#define NAME_MAX_BYTES 2048
/* What a name becomes when a table has no room for it. */
#define NAME_OTHER "[other]"

struct names;

struct names *names_new(size_t limit);
void names_free(struct names *names);
DEFINE_AUTO(names, names_free);

/* `text` ends at its first NUL or after `length` bytes. */
const char *names_intern_bytes(struct names *names, const char *text, size_t length);
/* NULL, which means unknown, stays NULL. */
const char *names_intern(struct names *names, const char *text);
/* For names that the kernel's size bounds, such as symbols. They do not count against the limit. */
const char *names_pin(struct names *names, const char *text);

bool names_want_sweep(const struct names *names);
void names_mark(const char *name);
void names_sweep(struct names *names);
/* Changes when a sweep frees a name, whose address may then go to another. Never 0, nor that of another
 * table. */
uint64_t names_epoch(const struct names *names);
