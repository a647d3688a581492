// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/format2.h"

#include "common/base/cpuset.h"

#include "common/db/format1_features.h"

/* clang-format off */
#define SENDER_COLUMNS "kind, function, callsite, context, comm, cgroup, unit, pod, container, via, cause, victim"
#define IRQ_COLUMN "(SELECT nullif(text, '[other]') + 0 FROM names WHERE id = (SELECT irq FROM senders WHERE id = sender)) AS irq"
#define BUCKET_KEY "start_usec, cpu, sender, isolated"
#define BUCKET_COUNTS "hits, ipis, interrupts, stolen_ns, max_ns, first_usec, last_usec, pid, tid"
/* A cast keeps the column's affinity, by which it equals a number that is given as text. */
#define WHOLE(value) "CAST(" value " AS INTEGER)"
#define OF_LAST_HIT(column) WHOLE("max(iif(age = 1, " column ", NULL))")
/* The starts of the tier's buckets that lack some seconds. */
#define LACKING(class, span) "(SELECT start_usec / " span " * " span " FROM " class "unrolled)"
/* A coarser tier, as common/db/bucket_rows.c reads it. Of two last hits at one time, the later second's counts. */
#define ROLLED(class, span) \
	"(SELECT " BUCKET_KEY ", " BUCKET_COUNTS " FROM " class "buckets" \
	" WHERE span_usec = " span " AND start_usec NOT IN " LACKING(class, span) "\n" \
	" UNION ALL SELECT " BUCKET_KEY ", " WHOLE("sum(hits)") ", " WHOLE("sum(ipis)") ", " WHOLE("sum(interrupts)") ", " \
	WHOLE("sum(stolen_ns)") ", " WHOLE("max(max_ns)") ", " WHOLE("min(first_usec)") ", " WHOLE("max(last_usec)") ", " \
	OF_LAST_HIT("pid") ", " OF_LAST_HIT("tid") "\n" \
	" FROM (SELECT *, row_number() OVER (PARTITION BY " BUCKET_KEY " ORDER BY last_usec DESC, second DESC) AS age\n" \
	" FROM (SELECT " BUCKET_KEY ", " BUCKET_COUNTS ", -1 AS second FROM " class "buckets" \
	" WHERE span_usec = " span " AND start_usec IN " LACKING(class, span) "\n" \
	" UNION ALL SELECT " WHOLE("start_usec / " span " * " span) ", cpu, sender, isolated, " BUCKET_COUNTS ", start_usec" \
	" FROM " class "buckets WHERE span_usec = 1000000 AND start_usec IN " class "unrolled))" \
	" GROUP BY " BUCKET_KEY ")"
#define TIER_VIEW(name, counts, rows) \
	"CREATE VIEW " name " AS SELECT datetime(start_usec / 1000000, 'unixepoch') AS time," \
	" start_usec, cpu, isolated, " SENDER_COLUMNS ", " counts ", stolen_ns, max_ns," \
	" first_usec, last_usec, pid, tid FROM " rows " CROSS JOIN sender_names ON sender_names.id = sender;\n"
#define SENT_VIEW(tier, span) \
	"DROP VIEW hits_per_" tier ";\n" TIER_VIEW("hits_per_" tier, "hits, ipis", ROLLED("", span))
#define LOCAL_VIEW(tier, rows) TIER_VIEW("local_hits_per_" tier, IRQ_COLUMN ", hits, interrupts", rows)
#define SINGLE_VIEW(name, columns, condition) \
	"CREATE VIEW " name " AS SELECT datetime(time_ns / 1000000000, 'unixepoch') AS time," \
	" time_ns / 1000 AS time_usec, cpu, isolated, " SENDER_COLUMNS ", " columns \
	" FROM events JOIN sender_names ON sender_names.id = sender WHERE " condition ";\n"

_Static_assert(CPU_UNKNOWN == 8192, "the view single_hits has it");

static const char changes[] =
	/* `features` is an id in `names`. `noise` is NULL where only IPIs were checked against /proc/interrupts. */
	"ALTER TABLE coverage ADD COLUMN features INTEGER NOT NULL DEFAULT 0;\n"
	"ALTER TABLE coverage ADD COLUMN noise TEXT;\n"
	/* NULL is the same as `ipis`. */
	"ALTER TABLE buckets ADD COLUMN interrupts INTEGER;\n"
	"ALTER TABLE events ADD COLUMN local INTEGER NOT NULL DEFAULT 0;\n"
	/* NULL is the same as `ipi`. */
	"ALTER TABLE events ADD COLUMN interrupt INTEGER;\n"
	/* An id in `names`. */
	"ALTER TABLE events ADD COLUMN user_stack INTEGER;\n"
	/* An enum single_worth. */
	"ALTER TABLE events ADD COLUMN worth INTEGER NOT NULL DEFAULT 0;\n"
	/* `events` got all `hits` that reach into the period, from `first_ns` on. The size cap may have taken some since. */
	"CREATE TABLE whole_periods (cpu INTEGER, start_ns INTEGER, end_ns INTEGER, first_ns INTEGER NOT NULL,\n"
	" hits INTEGER NOT NULL, PRIMARY KEY (start_ns, cpu, end_ns)) WITHOUT ROWID;\n"
	/* What to add to a time of each clock to get the stored one. */
	"CREATE TABLE clocks (id INTEGER PRIMARY KEY, start_ns INTEGER NOT NULL, boot_id TEXT NOT NULL,\n"
	" realtime_ns INTEGER NOT NULL, monotonic_ns INTEGER NOT NULL, boottime_ns INTEGER NOT NULL,\n"
	" tai_ns INTEGER NOT NULL);\n"
	"CREATE TABLE local_thinned (span_usec INTEGER, start_usec INTEGER,\n"
	" PRIMARY KEY (span_usec, start_usec)) WITHOUT ROWID;\n"
	"CREATE TABLE local_buckets (span_usec INTEGER, start_usec INTEGER, cpu INTEGER, sender INTEGER,\n"
	" isolated INTEGER, hits INTEGER NOT NULL, ipis INTEGER NOT NULL, first_usec INTEGER NOT NULL,\n"
	" last_usec INTEGER NOT NULL, pid INTEGER, tid INTEGER, stolen_ns INTEGER, max_ns INTEGER,\n"
	" histograms BLOB, interrupts INTEGER,\n"
	" PRIMARY KEY (span_usec, start_usec, cpu, sender, isolated)) WITHOUT ROWID;\n"
	/* All rows of /proc/interrupts but those that `interrupts` has. */
	"CREATE TABLE local_interrupts (span_usec INTEGER, start_usec INTEGER, cpu INTEGER,\n"
	" kernel_interrupts INTEGER NOT NULL, PRIMARY KEY (span_usec, start_usec, cpu)) WITHOUT ROWID;\n"
	"CREATE TABLE local_losses (end_usec INTEGER, cpu INTEGER, start_usec INTEGER NOT NULL,\n"
	" lost_events INTEGER NOT NULL, untraced_interrupts INTEGER NOT NULL,\n"
	" PRIMARY KEY (end_usec, cpu)) WITHOUT ROWID;\n"
	"CREATE TABLE local_seen (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL);\n"
	"DROP VIEW single_hits;\n"
	SINGLE_VIEW("single_hits", WHOLE("nullif(sender_cpu, 8192)") " AS sender_cpu, pid, tid, ipi, delay_ns, stolen_ns, osnoise_ns,"
		    " (SELECT text FROM names WHERE names.id = events.stack) AS stack", "NOT local")
	SINGLE_VIEW("single_local_hits", IRQ_COLUMN ", pid, tid, stolen_ns, elapsed_ns", "local")
	/* The starts of the buckets of seconds that are in no coarser tier yet. */
	"CREATE TABLE unrolled (start_usec INTEGER PRIMARY KEY);\n"
	"CREATE TABLE local_unrolled (start_usec INTEGER PRIMARY KEY);\n"
	SENT_VIEW("minute", "60000000")
	SENT_VIEW("hour", "3600000000")
	SENT_VIEW("day", "86400000000")
	LOCAL_VIEW("second", "(SELECT * FROM local_buckets WHERE span_usec = 1000000)")
	LOCAL_VIEW("minute", ROLLED("local_", "60000000"))
	LOCAL_VIEW("hour", ROLLED("local_", "3600000000"))
	LOCAL_VIEW("day", ROLLED("local_", "86400000000"));

/* A temporary view hides the table of its name. */
static const char stand_ins[] =
	"CREATE TEMP VIEW coverage AS SELECT *, NULL AS noise FROM main.coverage;"
	"CREATE TEMP VIEW buckets AS SELECT *, NULL AS interrupts FROM main.buckets;"
	"CREATE TEMP VIEW whole_periods (cpu, start_ns, end_ns, first_ns, hits) AS SELECT 0, 0, 0, 0, 0 WHERE 0;"
	"CREATE TEMP VIEW clocks (id, start_ns, boot_id, realtime_ns, monotonic_ns, boottime_ns, tai_ns)"
	" AS SELECT 0, 0, '', 0, 0, 0, 0 WHERE 0;"
	"CREATE TEMP VIEW unrolled (start_usec) AS SELECT 0 WHERE 0;"
	"CREATE TEMP VIEW local_unrolled (start_usec) AS SELECT 0 WHERE 0;"
	"CREATE TEMP VIEW local_thinned AS SELECT * FROM thinned WHERE 0;"
	"CREATE TEMP VIEW local_seen AS SELECT * FROM seen WHERE 0;"
	"CREATE TEMP VIEW local_buckets AS SELECT * FROM temp.buckets WHERE 0;"
	"CREATE TEMP VIEW local_interrupts (span_usec, start_usec, cpu, kernel_interrupts)"
	" AS SELECT * FROM interrupts WHERE 0;"
	"CREATE TEMP VIEW local_losses (end_usec, cpu, start_usec, lost_events, untraced_interrupts)"
	" AS SELECT * FROM losses WHERE 0;";
/* clang-format on */

static int store_span_features(sqlite3 *db, struct error *error)
{
	AUTO(statement) spans = db_prepare(db, "SELECT start_usec, end_usec FROM coverage");
	AUTO(statement) add = db_prepare(db, "INSERT OR IGNORE INTO names (text) VALUES (?)");
	AUTO(statement) set = db_prepare(
		db,
		"UPDATE coverage SET features = (SELECT id FROM names WHERE text = ?) WHERE start_usec = ?");
	int r;

	while ((r = db_step(db, spans, error)) > 0) {
		uint64_t start_usec = db_number(spans, 0);
		AUTO(string) features = NULL;

		if ((r = format1_features(db, start_usec, db_number(spans, 1), ~0U, &features, error)) < 0 ||
		    (r = db_step(db, db_bind(add, "s", features), error)) < 0 ||
		    (r = db_step(db, db_bind(set, "sn", features, start_usec), error)) < 0)
			break;
	}
	return r;
}

int format2_convert(sqlite3 *db, struct error *error)
{
	int r = db_exec(db, changes, error);

	if (r < 0)
		return r;
	/* On a full disk the daemon tries each second, so that has to show before the hits are read. */
	int result = sqlite3_db_cacheflush(db);
	if (result != SQLITE_OK && result != SQLITE_BUSY)
		return fail(error, -EIO, "%s: %s", sqlite3_db_filename(db, "main"), sqlite3_errstr(result));
	return store_span_features(db, error);
}

int format2_adapt_reader(sqlite3 *db, struct error *error)
{
	return db_exec(db, stand_ins, error);
}
