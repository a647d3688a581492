// SPDX-License-Identifier: GPL-2.0-or-later
/* Whom a cgroup belongs to. */
#pragma once

#include "common/base/names.h"
#include "daemon/core/event.h"
#include "daemon/core/host.h"

/* Interned; NULL is unknown, or none. */
struct owner {
	const char *cgroup, *unit, *pod, *container;
	/* From owner_ask_names(). */
	const char *namespace_name, *pod_name, *container_name;
};

struct owner owner_from_cgroup(struct names *names, const char *path);
/* With no data, it is unknown. */
struct owner owner_from_bytes(struct names *names, struct bytes path);

static inline bool owner_lacks_names(const struct owner *owner)
{
	return owner->pod && (!owner->pod_name || (owner->container && !owner->container_name));
}

/* Adds those that the host knows by now. */
void owner_ask_names(struct owner *owner, struct names *names, const struct host *host);
void owner_mark_names(const struct owner *owner);
