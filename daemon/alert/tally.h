// SPDX-License-Identifier: GPL-2.0-or-later
/* Hits that a rule has seen on one CPU and not yet reported, by time and by sender. */
#pragma once

#include "daemon/alert/alert.h"
#include "daemon/core/hit.h"

/* Rules tell senders apart by these. */
struct sender_identity {
	const char *comm, *unit, *function;
};

static inline struct sender_identity identity_of(const struct sender *sender)
{
	return (struct sender_identity){ sender->field[FIELD_COMM], sender->field[FIELD_UNIT],
					 sender->field[FIELD_FUNCTION] };
}

static inline bool has_identity(const struct sender *sender, struct sender_identity identity)
{
	struct sender_identity own = identity_of(sender);

	return own.comm == identity.comm && own.unit == identity.unit && own.function == identity.function;
}

/* Zeroed, it is empty. */
struct tally {
	uint64_t hits, stolen_ns;

	/* A ring, oldest first. */
	struct entry *entries;
	size_t first, count, capacity;
};

/* Hits within `slice_ns` of each other may share an entry, and then leave the tally together. */
void tally_add(struct tally *tally, const struct hit *hit, unsigned int news, uint64_t slice_ns);
void tally_drop_before(struct tally *tally, uint64_t time_ns);
/* Fills in the alert's counts and top sender, and empties the tally. */
void tally_take(struct tally *tally, struct alert *alert);
void tally_clear(struct tally *tally);
void tally_mark_names(const struct tally *tally);
