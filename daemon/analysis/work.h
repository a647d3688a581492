// SPDX-License-Identifier: GPL-2.0-or-later
/* Work items on a watched CPU as hits: whom their kworker displaced, and how long it held the CPU. */
#pragma once

#include "daemon/analysis/new_hits.h"

struct work_items;

struct work_items *work_items_new(const struct basics *basics, struct blame *blame, struct new_hits *new_hits,
				  struct cause_finder *causes);
void work_items_free(struct work_items *items);
/* Whether the watched CPUs will report their task switches and the starts of work items. */
void work_expect_switches(struct work_items *items, bool expected);
void work_time_without_switches(struct work_items *items);

void work_queue(struct work_items *items, const struct event *event);
void work_start(struct work_items *items, const struct event *event);
void work_end(struct work_items *items, const struct event *event);
void work_note_switch(struct work_items *items, const struct event *event);
void work_note_interrupt(struct work_items *items, const struct event *event);

/* The task that has the CPU. It is known from the first switch or interrupt on, if switches are traced. */
bool work_running_task(const struct work_items *items, unsigned int cpu, uint32_t *ret_tid);
/* Of an item that has not started: finds out whether it is stuck, and whether its sender hangs. */
void work_look_at(struct work_items *items, struct pending *pending, uint64_t now_ns);
/* A waiting item with the task that holds its CPU now as the victim: the one at its queueing may be gone. */
struct hit work_behind_holder(const struct work_items *items, const struct hit *work);
/* The items that have waited WORK_WAITING_NS for their CPU. */
void work_list_waiting(const struct work_items *items, uint64_t now_ns, hit_visitor *visit, void *context);
/* After events of this CPU were lost. */
void work_forget(struct work_items *items, unsigned int cpu);
