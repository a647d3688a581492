// SPDX-License-Identifier: GPL-2.0-or-later
/* A kernel's function symbols. */
#pragma once

#include "common/base/util.h"

struct kallsyms;

/* `path` is /proc/kallsyms, or a file like it. */
int kallsyms_load(const char *path, struct kallsyms **ret, struct error *error);
/* From a copy of that file, as a capture holds. NULL if it gives no address. */
struct kallsyms *kallsyms_from_snapshot(const char *text, size_t size);
void kallsyms_free(struct kallsyms *symbols);
DEFINE_AUTO(kallsyms, kallsyms_free);

/* The function that holds the address, or NULL. */
const char *kallsyms_find(const struct kallsyms *symbols, uint64_t address);
/* A function's address, or 0. It walks the whole table. */
uint64_t kallsyms_address_of(const struct kallsyms *symbols, const char *name);
/* Whether the address is in the kernel itself, where no module can change its meaning. */
bool kallsyms_is_built_in(const struct kallsyms *symbols, uint64_t address);
