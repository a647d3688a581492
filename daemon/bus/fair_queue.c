// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/fair_queue.h"

void fair_queue_init(struct fair_queue *queue)
{
	TAILQ_INIT(&queue->tickets);
	queue->turn = 0;
}

static bool share_client(const struct ticket *a, const struct ticket *b)
{
	return a->uid == b->uid && streq(a->client, b->client);
}

static struct ticket *greediest(struct fair_queue *queue, struct ticket *newest, bool within_user)
{
	struct ticket *worst = newest, *other;

	TAILQ_FOREACH (other, &queue->tickets, link)
		if (!other->served &&
		    (within_user ? other->uid == newest->uid && other->client_place > worst->client_place
				 : other->user_place > worst->user_place))
			worst = other;
	return worst;
}

struct ticket *fair_queue_add(struct fair_queue *queue, struct ticket *ticket)
{
	struct ticket *other;
	size_t ahead = 0;

	ticket->user_place = ticket->client_place = 0;
	ticket->user_turn = ticket->client_turn = queue->turn;
	TAILQ_FOREACH (other, &queue->tickets, link) {
		ahead++;
		if (other->uid == ticket->uid) {
			ticket->user_place++;
			ticket->user_turn = other->user_turn;
		}
		if (share_client(other, ticket)) {
			ticket->client_place++;
			ticket->client_turn = other->client_turn;
		}
	}
	TAILQ_INSERT_TAIL(&queue->tickets, ticket, link);
	if (ticket->user_place >= TICKETS_PER_USER_MAX)
		return greediest(queue, ticket, true);
	return ahead >= TICKETS_MAX ? greediest(queue, greediest(queue, ticket, false), true) : NULL;
}

static bool goes_before(const struct ticket *a, const struct ticket *b)
{
	return a->uid == b->uid ? a->client_turn < b->client_turn : a->user_turn < b->user_turn;
}

struct ticket *fair_queue_serve(struct fair_queue *queue)
{
	struct ticket *next = NULL, *ticket;

	TAILQ_FOREACH (ticket, &queue->tickets, link)
		if (ticket->ready && !ticket->served && (!next || goes_before(ticket, next)))
			next = ticket;
	if (next)
		next->served = true;
	return next;
}

void fair_queue_remove(struct fair_queue *queue, struct ticket *ticket)
{
	struct ticket *other;

	TAILQ_REMOVE(&queue->tickets, ticket, link);
	queue->turn += ticket->served;
	TAILQ_FOREACH (other, &queue->tickets, link) {
		if (other->uid != ticket->uid)
			continue;
		other->user_place -= other->user_place > ticket->user_place;
		if (ticket->served)
			other->user_turn = queue->turn;
		if (!share_client(other, ticket))
			continue;
		other->client_place -= other->client_place > ticket->client_place;
		if (ticket->served)
			other->client_turn = queue->turn;
	}
}
