// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/pending.h"

#include "daemon/analysis/stays.h"

void pending_queue_mark_names(const struct pending_queue *queue)
{
	const struct pending *pending;

	TAILQ_FOREACH (pending, &queue->hits, by_age)
		hit_mark_names(&pending->hit);
}

void pending_queue_destroy(struct pending_queue *queue)
{
	for (struct pending *pending = TAILQ_FIRST(&queue->hits), *next; pending; pending = next) {
		next = TAILQ_NEXT(pending, by_age);
		free(pending);
	}
}

void pending_set_open(struct pending *pending, struct pending_list *list)
{
	if (pending->open)
		TAILQ_REMOVE(pending->open, pending, by_sender);
	if ((pending->open = list))
		TAILQ_INSERT_TAIL(list, pending, by_sender);
}

void pending_set_place(struct pending *pending, struct pending_list *list)
{
	if (pending->place)
		TAILQ_REMOVE(pending->place, pending, by_target);
	if ((pending->place = list))
		TAILQ_INSERT_TAIL(list, pending, by_target);
}

void pending_end_all(struct pending_list *place)
{
	while (!TAILQ_EMPTY(place))
		pending_set_place(TAILQ_FIRST(place), NULL);
}

void pending_set_victim(struct pending *pending, struct tasks *tasks, uint32_t tid)
{
	if (!pending->reported)
		hit_set_victim(&pending->hit, tasks, tid);
}
