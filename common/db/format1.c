// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/format1.h"

/* clang-format off */
static const char schema[] =
	"PRAGMA application_id = 1768974692;\n"
	"CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;\n"
	"CREATE TABLE names (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);\n"
	/*
	 * Each field is an id in `names`, or 0 for unknown. `digest` is a hash of them, to find a row by.
	 * `other` is the sender that this one folds into, or 0 if it is such a one.
	 */
	"CREATE TABLE senders (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL, kind INTEGER NOT NULL, "
	"function INTEGER NOT NULL, callsite INTEGER NOT NULL, context INTEGER NOT NULL, comm INTEGER NOT"
	" NULL, cgroup INTEGER NOT NULL, unit INTEGER NOT NULL, pod INTEGER NOT NULL, container INTEGER "
	"NOT NULL, via INTEGER NOT NULL, cause INTEGER NOT NULL, victim INTEGER NOT NULL,\n"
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
	" hits INTEGER NOT NULL, stolen_ns INTEGER, held_back INTEGER NOT NULL, priority INTEGER NOT "
	"NULL,\n"
	" message TEXT NOT NULL, condition TEXT NOT NULL, osnoise_ns INTEGER, isolated INTEGER NOT NULL);\n"
	"CREATE INDEX alerts_by_time ON alerts (time_usec);\n"
	"CREATE TABLE seen (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL);\n"
	/* `stack` is an id in `names`: function names, innermost first, joined by semicolons. */
	"CREATE TABLE events (id INTEGER PRIMARY KEY, time_ns INTEGER NOT NULL, cpu INTEGER NOT NULL,\n"
	" sender INTEGER NOT NULL, isolated INTEGER NOT NULL, sender_cpu INTEGER NOT NULL, pid INTEGER,\n"
	" tid INTEGER, ipi INTEGER NOT NULL, stack INTEGER, delay_ns INTEGER, stolen_ns INTEGER,\n"
	" osnoise_ns INTEGER);\n"
	"CREATE INDEX events_by_time ON events (time_ns);\n"
	"CREATE VIEW sender_names AS SELECT id, (SELECT text FROM names WHERE id = senders.kind) AS kind,"
	" (SELECT text FROM names WHERE id = senders.function) AS function, (SELECT text FROM names WHERE"
	" id = senders.callsite) AS callsite, (SELECT text FROM names WHERE id = senders.context) AS "
	"context, (SELECT text FROM names WHERE id = senders.comm) AS comm, (SELECT text FROM names WHERE"
	" id = senders.cgroup) AS cgroup, (SELECT text FROM names WHERE id = senders.unit) AS unit, "
	"(SELECT text FROM names WHERE id = senders.pod) AS pod, (SELECT text FROM names WHERE id = "
	"senders.container) AS container, (SELECT text FROM names WHERE id = senders.via) AS via, (SELECT"
	" text FROM names WHERE id = senders.cause) AS cause, (SELECT text FROM names WHERE id = "
	"senders.victim) AS victim FROM senders;\n"
	"CREATE VIEW hits_per_second AS SELECT datetime(start_usec / 1000000, 'unixepoch') AS time, "
	"start_usec, cpu, isolated, kind, function, callsite, context, comm, cgroup, unit, pod, "
	"container, via, cause, victim, hits, ipis, stolen_ns, max_ns, first_usec, last_usec, pid, tid "
	"FROM buckets JOIN sender_names ON sender_names.id = sender WHERE span_usec = 1000000;\n"
	"CREATE VIEW hits_per_minute AS SELECT datetime(start_usec / 1000000, 'unixepoch') AS time, "
	"start_usec, cpu, isolated, kind, function, callsite, context, comm, cgroup, unit, pod, "
	"container, via, cause, victim, hits, ipis, stolen_ns, max_ns, first_usec, last_usec, pid, tid "
	"FROM buckets JOIN sender_names ON sender_names.id = sender WHERE span_usec = 60000000;\n"
	"CREATE VIEW hits_per_hour AS SELECT datetime(start_usec / 1000000, 'unixepoch') AS time, "
	"start_usec, cpu, isolated, kind, function, callsite, context, comm, cgroup, unit, pod, "
	"container, via, cause, victim, hits, ipis, stolen_ns, max_ns, first_usec, last_usec, pid, tid "
	"FROM buckets JOIN sender_names ON sender_names.id = sender WHERE span_usec = 3600000000;\n"
	"CREATE VIEW hits_per_day AS SELECT datetime(start_usec / 1000000, 'unixepoch') AS time, "
	"start_usec, cpu, isolated, kind, function, callsite, context, comm, cgroup, unit, pod, "
	"container, via, cause, victim, hits, ipis, stolen_ns, max_ns, first_usec, last_usec, pid, tid "
	"FROM buckets JOIN sender_names ON sender_names.id = sender WHERE span_usec = 86400000000;\n"
	"CREATE VIEW single_hits AS SELECT datetime(time_ns / 1000000000, 'unixepoch') AS time, time_ns /"
	" 1000 AS time_usec, cpu, isolated, kind, function, callsite, context, comm, cgroup, unit, pod, "
	"container, via, cause, victim, sender_cpu, pid, tid, ipi, delay_ns, stolen_ns, osnoise_ns, "
	"(SELECT text FROM names WHERE names.id = events.stack) AS stack FROM events JOIN sender_names ON"
	" sender_names.id = sender;\n"
	"CREATE VIEW alert_log AS SELECT datetime(time_usec / 1000000, 'unixepoch') AS time, time_usec, "
	"rule, condition, cpu, isolated, hits, stolen_ns, osnoise_ns, held_back, priority, kind, "
	"function, callsite, context, comm, cgroup, unit, pod, container, via, cause, victim, pid, "
	"message FROM alerts JOIN sender_names ON sender_names.id = sender;\n";
/* clang-format on */

int format1_create(sqlite3 *db, struct error *error)
{
	return db_exec(db, schema, error);
}
