// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows the kubelet's log folders. inotify tells of each new entry, even of one that is gone before the
 * loop looks. A pod that is not known has the folders listed again, on a thread of its own.
 */
#pragma once

#include <uv.h>

#include "daemon/core/host.h"

struct pods;

/* `log_folder` has `pods` and `containers` in it. It is listed for the first time on this thread. */
struct pods *pods_new(uv_loop_t *loop, const char *log_folder);
void pods_free(struct pods *pods);

/* As prepare_pod and describe_pod in struct host. */
enum lookup pods_prepare(struct pods *pods, const char *uid, const char *container_id, uint64_t since_ns);
struct pod_facts pods_describe(struct pods *pods, const char *uid, const char *container_id);
