// SPDX-License-Identifier: GPL-2.0-or-later
/* The database's format. docs/database.md describes it. */
#pragma once

#include "common/field.h"

#define SCHEMA_VERSION 1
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

/* A span of coverage can outlast the counts of its start, and then says nothing about that time. */
#define SQL_COVERED_FROM(start)                                                                              \
	"max(" start ", (SELECT kept_since_usec FROM tiers ORDER BY span_usec DESC LIMIT 1))"

extern const char schema_sql[];
