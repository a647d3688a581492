// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the programs' records into events. */
#pragma once

#include "daemon/source/bpf/layout.h"
#include "daemon/source/decode/merge.h"

/*
 * Returns how many events the record gives, which point into it and into `shared`. It keeps the cgroups'
 * paths and the stacks there. To read a record twice does no harm.
 */
size_t record_read(struct shared *shared, const struct stream *stream, const struct record *record,
		   struct event events[STREAM_EVENTS_MAX]);
/* With no data if another cgroup has taken its place. */
struct bytes record_cgroup_path(const struct shared *shared, uint64_t id);
