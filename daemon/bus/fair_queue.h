// SPDX-License-Identifier: GPL-2.0-or-later
/* A bounded queue in which users take turns, and within a user's turn that user's connections do. */
#pragma once

#include <sys/queue.h>

#include "common/base/util.h"

#define TICKETS_MAX 256
#define TICKETS_PER_USER_MAX 64

struct ticket {
	uint32_t uid;
	/* A connection's name, which must outlive the ticket. */
	const char *client;
	/* Only a ready ticket gets its turn, and one that is being served keeps its room. */
	bool ready, served;

	TAILQ_ENTRY(ticket) link;
	/* How many tickets of the same user, and of the same client, came before it. */
	size_t user_place, client_place;
	/* When its user, and its client, last went to the back of the line. */
	uint64_t user_turn, client_turn;
};

struct fair_queue {
	/* In the order of arrival. */
	TAILQ_HEAD(, ticket) tickets;
	uint64_t turn;
};

void fair_queue_init(struct fair_queue *queue);
/*
 * Always adds the ticket. If that makes too many, it returns the one that the caller has to remove: the
 * newest of whoever has most, which may be this one. So a flood cannot keep others out.
 */
struct ticket *fair_queue_add(struct fair_queue *queue, struct ticket *ticket);
/* The ready ticket whose turn it is, now marked as served; or NULL. */
struct ticket *fair_queue_serve(struct fair_queue *queue);
void fair_queue_remove(struct fair_queue *queue, struct ticket *ticket);
