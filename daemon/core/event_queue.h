// SPDX-License-Identifier: GPL-2.0-or-later
/* Events that wait in memory, oldest first, with copies of all that they point to. */
#pragma once

#include <sys/queue.h>

#include "daemon/core/event.h"

struct queued_event {
	STAILQ_ENTRY(queued_event) link;
	size_t size;
	struct event event;
	char bytes[];
};

struct event_queue {
	STAILQ_HEAD(, queued_event) events;
	/* The memory that they take. */
	size_t size;
};

void event_queue_init(struct event_queue *queue);
void event_queue_push(struct event_queue *queue, const struct event *event);
void event_queue_drop_first(struct event_queue *queue);

/* NULL if it is empty. */
static inline const struct event *event_queue_first(const struct event_queue *queue)
{
	return STAILQ_EMPTY(&queue->events) ? NULL : &STAILQ_FIRST(&queue->events)->event;
}
