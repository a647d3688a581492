// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether the sender of a work item that cannot start hangs. A task that waits for an item goes into
 * uninterruptible sleep at once, and stays there. So one that is found in any other state does not wait, and
 * neither does a timer, or a kworker that has gone on to another item.
 */
#pragma once

#include "daemon/analysis/blame.h"
#include "daemon/analysis/pending.h"

void waiter_note_queue(const struct blame *blame, struct pending *pending, const struct event *event);
/* Brings the hit's `waiter` up to date. A live host answers only at a later call. */
void waiter_look(const struct basics *basics, const struct blame *blame, struct pending *pending,
		 uint64_t now_ns);
