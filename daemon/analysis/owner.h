// SPDX-License-Identifier: GPL-2.0-or-later
/* Whom a cgroup belongs to. */
#pragma once

#include "common/base/names.h"

/* Interned; NULL is unknown, or none. */
struct owner {
	const char *cgroup, *unit, *pod, *container;
};

struct owner owner_from_cgroup(struct names *names, const char *path);
void owner_mark_names(const struct owner *owner);
