// SPDX-License-Identifier: GPL-2.0-or-later
/* Whom a cgroup belongs to. */
#pragma once

#include "common/base/names.h"
#include "daemon/core/event.h"

/* Interned; NULL is unknown, or none. */
struct owner {
	const char *cgroup, *unit, *pod, *container;
};

struct owner owner_from_cgroup(struct names *names, const char *path);
/* With no data, it is unknown. */
struct owner owner_from_bytes(struct names *names, struct bytes path);
void owner_mark_names(const struct owner *owner);
