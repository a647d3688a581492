// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/schema.h"

#include "common/base/times.h"

const uint64_t tier_span_usec[N_TIERS] = { USEC_PER_SEC, USEC_PER_MINUTE, USEC_PER_HOUR, USEC_PER_DAY };

#define QUOTED(value) #value
#define EXPANDED(macro) QUOTED(macro)
#define DEFINITION(constant, key, ...) ", " key " INTEGER NOT NULL"
#define NAME_LOOKUP(constant, key, ...) ", (SELECT text FROM names WHERE id = senders." key ") AS " key
#define HITS_VIEW(name, seconds)                                                                             \
	"CREATE VIEW " name                                                                                  \
	" AS SELECT datetime(start_usec / 1000000, 'unixepoch') AS time, start_usec, cpu,"                   \
	" isolated" SQL_SENDER_COLUMNS ", hits, ipis, stolen_ns, max_ns, first_usec, last_usec, pid, tid"    \
	" FROM buckets JOIN sender_names ON sender_names.id = sender WHERE span_usec = " seconds "000000;\n"

/* clang-format off */
static const char format_1[] =
	"PRAGMA application_id = " EXPANDED(SCHEMA_APPLICATION_ID) ";\n"
	"CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;\n"
	"CREATE TABLE names (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);\n"
	/*
	 * Each field is an id in `names`, or 0 for unknown. `digest` is a hash of them, to find a row by.
	 * `other` is the sender that this one folds into, or 0 if it is such a one.
	 */
	"CREATE TABLE senders (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL" HIT_FIELDS(DEFINITION) ",\n"
	" other INTEGER NOT NULL);\n"
	"CREATE INDEX senders_by_digest ON senders (digest);\n"
	"CREATE TABLE tiers (span_usec INTEGER PRIMARY KEY);\n"
	"INSERT INTO tiers VALUES (1000000), (60000000), (3600000000), (86400000000);\n"
	/* Buckets whose finer ones are gone, or going. Any other bucket equals the sum of its finer ones. */
	"CREATE TABLE thinned (span_usec INTEGER, start_usec INTEGER,\n"
	" PRIMARY KEY (span_usec, start_usec)) WITHOUT ROWID;\n"
	"CREATE TABLE buckets (span_usec INTEGER, start_usec INTEGER, cpu INTEGER, sender INTEGER,\n"
	" isolated INTEGER, hits INTEGER NOT NULL, ipis INTEGER NOT NULL, first_usec INTEGER NOT NULL,\n"
	" last_usec INTEGER NOT NULL, pid INTEGER, tid INTEGER, stolen_ns INTEGER, max_ns INTEGER,\n"
	" histograms BLOB, PRIMARY KEY (span_usec, start_usec, cpu, sender, isolated)) WITHOUT ROWID;\n"
	"CREATE TABLE interrupts (span_usec INTEGER, start_usec INTEGER, cpu INTEGER,\n"
	" kernel_ipis INTEGER NOT NULL, PRIMARY KEY (span_usec, start_usec, cpu)) WITHOUT ROWID;\n"
	"CREATE TABLE coverage (start_usec INTEGER PRIMARY KEY, end_usec INTEGER NOT NULL,\n"
	" watched TEXT NOT NULL, isolated TEXT NOT NULL);\n"
	"CREATE TABLE losses (end_usec INTEGER, cpu INTEGER, start_usec INTEGER NOT NULL,\n"
	" lost_events INTEGER NOT NULL, untraced_ipis INTEGER NOT NULL,\n"
	" PRIMARY KEY (end_usec, cpu)) WITHOUT ROWID;\n"
	"CREATE TABLE cpus (cpu INTEGER PRIMARY KEY, online INTEGER, watched INTEGER NOT NULL,\n"
	" isolated INTEGER NOT NULL, isolated_by TEXT NOT NULL);\n"
	"CREATE TABLE alerts (id INTEGER PRIMARY KEY AUTOINCREMENT, time_usec INTEGER NOT NULL,\n"
	" rule TEXT NOT NULL, cpu INTEGER NOT NULL, sender INTEGER NOT NULL, pid INTEGER,\n"
	" hits INTEGER NOT NULL, stolen_ns INTEGER, held_back INTEGER NOT NULL, priority INTEGER NOT NULL,\n"
	" message TEXT NOT NULL, condition TEXT NOT NULL, osnoise_ns INTEGER, isolated INTEGER NOT NULL);\n"
	"CREATE INDEX alerts_by_time ON alerts (time_usec);\n"
	"CREATE TABLE seen (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL);\n"
	/* `stack` is an id in `names`: function names, innermost first, joined by semicolons. */
	"CREATE TABLE events (id INTEGER PRIMARY KEY, time_ns INTEGER NOT NULL, cpu INTEGER NOT NULL,\n"
	" sender INTEGER NOT NULL, isolated INTEGER NOT NULL, sender_cpu INTEGER NOT NULL, pid INTEGER,\n"
	" tid INTEGER, ipi INTEGER NOT NULL, stack INTEGER, delay_ns INTEGER, stolen_ns INTEGER,\n"
	" osnoise_ns INTEGER);\n"
	"CREATE INDEX events_by_time ON events (time_ns);\n"
	"CREATE VIEW sender_names AS SELECT id" HIT_FIELDS(NAME_LOOKUP) " FROM senders;\n"
	HITS_VIEW("hits_per_second", "1")
	HITS_VIEW("hits_per_minute", "60")
	HITS_VIEW("hits_per_hour", "3600")
	HITS_VIEW("hits_per_day", "86400")
	"CREATE VIEW single_hits AS SELECT datetime(time_ns / 1000000000, 'unixepoch') AS time,"
	" time_ns / 1000 AS time_usec, cpu, isolated" SQL_SENDER_COLUMNS ", sender_cpu, pid, tid, ipi, delay_ns,"
	" stolen_ns, osnoise_ns, (SELECT text FROM names WHERE names.id = events.stack) AS stack"
	" FROM events JOIN sender_names ON sender_names.id = sender;\n"
	"CREATE VIEW alert_log AS SELECT datetime(time_usec / 1000000, 'unixepoch') AS time, time_usec, rule,"
	" condition, cpu, isolated, hits, stolen_ns, osnoise_ns, held_back, priority" SQL_SENDER_COLUMNS ", pid, message"
	" FROM alerts JOIN sender_names ON sender_names.id = sender;\n";
/* clang-format on */

_Static_assert(N_FIELDS == 12,
	       "format 1 has these fields; write them out in it, and add a step for the new one");

const char *const schema_steps[SCHEMA_VERSION] = { format_1 };
