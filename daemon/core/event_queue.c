// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/core/event_queue.h"

void event_queue_init(struct event_queue *queue)
{
	STAILQ_INIT(&queue->events);
	queue->size = 0;
}

void event_queue_push(struct event_queue *queue, const struct event *event)
{
	struct event copy = *event;
	struct bytes *parts[] = { &copy.mask, &copy.name, &copy.old_name, &copy.frames };
	size_t size = sizeof(struct queued_event);

	FOREACH (part, parts)
		size += (*part)->size;

	struct queued_event *queued = must(malloc(size));
	char *room = queued->bytes;

	FOREACH (part, parts)
		if ((*part)->data) {
			(*part)->data = memcpy(room, (*part)->data, (*part)->size);
			room += (*part)->size;
		}
	queued->size = size;
	queued->event = copy;
	STAILQ_INSERT_TAIL(&queue->events, queued, link);
	queue->size += size;
}

void event_queue_drop_first(struct event_queue *queue)
{
	struct queued_event *first = STAILQ_FIRST(&queue->events);

	STAILQ_REMOVE_HEAD(&queue->events, link);
	queue->size -= first->size;
	free(first);
}
