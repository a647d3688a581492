// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds what the programs have to be told of this kernel, in its BTF and its symbols. */
#pragma once

#include <bpf/btf.h>

#include "daemon/host/kallsyms.h"
#include "daemon/source/bpf/layout.h"

static inline bool btf_has(const struct btf *btf, unsigned int kind, const char *name)
{
	return btf__find_by_name_kind(btf, name, kind) > 0;
}

/* Fills all but the sizes. */
int constants_find(const struct btf *btf, const struct kallsyms *symbols, struct constants *constants,
		   struct error *error);
