// SPDX-License-Identifier: GPL-2.0-or-later
/* Batches made by hand for a store in the current folder, with a clock that may go anywhere. */
#pragma once

#include <sys/resource.h>

#include "common/base/names.h"
#include "common/base/times.h"
#include "daemon/store.h"
#include "tests/unit/support/support.h"

#define LEDGER_DATABASE "ipid.db"
/* A midnight, UTC. */
#define T0 (20000 * USEC_PER_DAY)

struct ledger {
	struct store *store;
	struct names *names;
	struct batch *batch;
	struct retention retention;
	/* Ends at the present. */
	struct span span;
	/* All that were added. */
	uint64_t hits;
	struct error error;
};

struct ledger *ledger_new(enum store_use use, uint64_t max_bytes);
void ledger_free(struct ledger *ledger);
DEFINE_AUTO(ledger, ledger_free);

/* Time passes, watched. */
void ledger_wait(struct ledger *ledger, uint64_t usec);
/* The clock is set, or the machine was off. */
void ledger_jump(struct ledger *ledger, uint64_t usec);
/* A hit now, which takes a microsecond. It is also kept singly if it has a stack. */
struct hit ledger_hit(struct ledger *ledger, unsigned int cpu, const char *comm, const char *stack);
/* After a failure the batch stays, as in the daemon. */
int ledger_try_commit(struct ledger *ledger);
/* It has to succeed, and to leave the files within the cap. */
void ledger_commit(struct ledger *ledger);

/* These read on a new connection, as the daemon's queries do. `keys` are more JSON, each after a comma. */
json_object *ledger_ask(struct ledger *ledger, const char *method, uint64_t since_usec, uint64_t until_usec,
			const char *keys);
/* The hits from then to now, in an answer that has to be complete, or not. */
uint64_t ledger_count(struct ledger *ledger, uint64_t since_usec, const char *keys, bool complete);
uint64_t ledger_number(const char *sql);
uint64_t answer_sum(json_object *answer, const char *key);
uint64_t bytes_of_file(const char *path);

/* Writes a live file of format 1, with the rows that `sql` adds. */
void write_format1(const char *sql);
/* Writes past this size fail, as on a full disk. No assertion may print meanwhile. */
void limit_files(rlim_t bytes);
