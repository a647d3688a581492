// SPDX-License-Identifier: GPL-2.0-or-later
/* Text names its functions, and events carry addresses. So each name gets an address that is made up. */
#pragma once

#include "daemon/core/event.h"

struct symbols;

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/*
 * Reads "name+0x1/0x20 [module]", any start of that, or a bare address. Returns the text after it, or NULL.
 * With `symbols` NULL it only checks.
 */
const char *symbols_scan(struct symbols *symbols, const char *text, uint64_t *ret_address);
/* NULL for a bare address, and for a name that came after the table was full. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);
/* The innermost frame that belongs to one context decides. Returns false if there is none. */
bool symbols_tell_context(const struct symbols *symbols, const uint64_t *frames, size_t count,
			  enum context *ret);
