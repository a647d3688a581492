// SPDX-License-Identifier: GPL-2.0-or-later
/* The database's format. docs/database.md describes it. */
#pragma once

#include "common/model/field.h"
#include "common/model/kind.h"

#define SCHEMA_VERSION 2
/* "ipid" in ASCII. */
#define SCHEMA_APPLICATION_ID 0x69706964

/* Every hit is counted once in each tier. Finest first; each span divides the next. */
#define N_TIERS 4
extern const uint64_t tier_span_usec[N_TIERS];

/* For SQL text: the senders table's columns and their placeholders, each with a comma before it. */
#define SQL_COLUMN_(constant, key, ...) ", " key
#define SQL_SENDER_COLUMNS HIT_FIELDS(SQL_COLUMN_)
#define SQL_PLACEHOLDER_(...) ", ?"
#define SQL_SENDER_PLACEHOLDERS HIT_FIELDS(SQL_PLACEHOLDER_)

/*
 * Each class of hits has its own buckets, unrolled, thinned, interrupts, losses and seen. In SQL for either
 * class, @ stands before such a table's name, and # for the `ipis` or `interrupts` in kernel_# and
 * untraced_#. To be freed.
 */
char *sql_for_class(enum hit_class class, const char *sql);

/* For sql_for_class(). The span of the finest tier that is whole at the time ?1. */
#define SQL_FINEST_SPAN_AT                                                                                   \
	"SELECT ifnull(max(tiers.span_usec), 1000000) FROM tiers CROSS JOIN @thinned AS thinned"             \
	" ON thinned.span_usec = tiers.span_usec AND start_usec = ?1 - ?1 % tiers.span_usec"
#define SQL_THIN "INSERT OR IGNORE INTO @thinned VALUES (?, ?)"

/* Some alerts before this time were removed to make room. */
#define FACT_ALERTS_DROPPED "alerts_dropped_until_usec"
/* When this file took the place of one that was damaged or removed. */
#define FACT_HISTORY_LOST "history_lost_usec"
/* The CPUs that a virtual CPU is pinned to. */
#define FACT_VCPU_CPUS "vcpu_cpus"
#define SQL_DROP_ALERTS_UNTIL                                                                                \
	"INSERT INTO facts VALUES ('" FACT_ALERTS_DROPPED                                                    \
	"', ?1) ON CONFLICT (key) DO UPDATE SET value = max(value + 0, ?1)"

/*
 * For `senders.digest`, from the id in `names` of each field. Unknown fields at the end are left out, so a
 * new field leaves the digests of stored senders as they are.
 */
uint64_t sender_digest(const uint64_t *name_ids, size_t n_fields);
