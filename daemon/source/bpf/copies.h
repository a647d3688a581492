// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's side of the copies of user stacks, as in struct source_ops. */
#pragma once

#include "daemon/source/bpf/layout.h"
#include "daemon/source/source.h"

void copies_set_rate(struct shared *shared, uint64_t per_second);
const struct user_copy *copies_find(const struct shared *shared, uint64_t ticket, struct bytes *ret_cgroup);
void copies_release(struct shared *shared, uint64_t ticket, bool refuses_cgroup);
/* Frees the slots whose records were lost. */
void copies_sweep(struct shared *shared, uint64_t now_ns);
