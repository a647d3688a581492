// SPDX-License-Identifier: GPL-2.0-or-later
/* The only writer of the database. One thread at a time may use it. */
#pragma once

#include "daemon/rollup/batch.h"
#include "daemon/rollup/seen_senders.h"

enum store_use {
	/* Every commit survives a power cut. */
	STORE_LIVE,
	/* The file must hold no records yet, as a capture has its own clock and CPUs. */
	STORE_REPLAY,
};

struct store;

/*
 * Makes the file, and its folder, if need be. Refuses a file that another ipid is writing. A live store
 * sets a damaged file aside, and opens even on a full or read-only disk: then its commits fail until the
 * disk takes them.
 */
int store_open(const char *path, enum store_use use, struct store **ret, struct error *error);
void store_free(struct store *store);
/* For a start that failed: also removes the file, if store_open() made it. */
void store_discard(struct store *store);
DEFINE_AUTO(store, store_discard);

/* All of the batch or none of it. */
int store_commit(struct store *store, const struct batch *batch, struct error *error);
/* Does now what a later commit would: adds the latest seconds to the coarser tiers. No answer changes. */
int store_roll_up(struct store *store, struct error *error);

/* A value from the `facts` table; NULL if there is none. */
json_object *store_fact(struct store *store, const char *key);
void store_read_seen(struct store *store, struct seen_senders *seen_senders);
