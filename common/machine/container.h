// SPDX-License-Identifier: GPL-2.0-or-later
/* What a program has to do differently in a container, to see the host as it is. */
#pragma once

#include "common/base/util.h"

#define HOST_NAME_VARIABLE "IPID_HOST_NAME"

/* By the variable `container`, which ipid's image sets, as do podman, LXC and systemd-nspawn. */
bool container_is_around(void);
/* To be freed. NULL in a container that has a name of its own and was not told the host's. */
char *container_host_name(void);
/* Fails unless process ids are those that the kernel's events have. */
int container_check_pids(struct error *error);

/*
 * /proc/PID/cgroup is relative to the reader's cgroup namespace. This finds where that is rooted on the host,
 * such as "/kubepods.slice/x.scope", or "" on the host itself. It needs the host's process ids. `root` goes
 * before every path: "" for this machine.
 */
int container_find_cgroup_root(const char *root, pid_t self, char **ret, struct error *error);
/* The host's path for a `path` of /proc/PID/cgroup, or "" if that leads out of the tree. To be freed. */
char *container_resolve_cgroup(const char *cgroup_root, const char *path);
