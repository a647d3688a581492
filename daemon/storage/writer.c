// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/writer.h"

#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/storage/histogram_sql.h"
#include "daemon/storage/single_writer.h"

enum statement {
	FINEST_SPAN,
	THIN,
	ADD_BUCKET,
	ADD_INTERRUPTS,
	WIDEN_LOSS,
	ADD_LOSS,
	DELETE_SPANS,
	SHORTEN_SPANS,
	SET_CAPTURE_FEATURES,
	EXTEND_SPAN,
	ADD_SPAN,
	ADD_CLOCK_OFFSETS,
	ADD_ALERT,
	DROP_ALERTS,
	ADD_SEEN,
	ADD_CPU,
	SET_FACT,
	DELETE_FACT,
	N_STATEMENTS,
};

/* clang-format off */
static const char *const statement_sql[N_STATEMENTS] = {
	[FINEST_SPAN] = SQL_FINEST_SPAN_AT,
	[THIN] = SQL_THIN,
	[ADD_BUCKET] = "INSERT INTO @buckets VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, nullif(?10, 0), nullif(?11, 0),"
		" iif(?12, ?13, NULL), iif(?12, ?14, NULL), ?15, ?16)" SQL_OR_ADD_TO_BUCKET,
	[ADD_INTERRUPTS] = "INSERT INTO @interrupts VALUES (?1, ?2, ?3, ?4)"
		" ON CONFLICT DO UPDATE SET kernel_# = kernel_# + ?4",
	/* Loss that goes on makes a row a minute, not a row a second. */
	[WIDEN_LOSS] = "UPDATE OR IGNORE @losses SET end_usec = ?1, lost_events = lost_events + ?4,"
		" untraced_# = untraced_# + ?5 WHERE end_usec = ?3 AND cpu = ?2 AND start_usec > ?1 - 60000000",
	[ADD_LOSS] = "INSERT INTO @losses VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET"
		" start_usec = min(start_usec, ?3), lost_events = lost_events + ?4, untraced_# = untraced_# + ?5",
	[DELETE_SPANS] = "DELETE FROM coverage WHERE start_usec >= ?1 AND end_usec <= ?2",
	[SHORTEN_SPANS] = "UPDATE coverage SET end_usec = ?1 WHERE end_usec > ?1 AND end_usec <= ?2",
	/* What a capture lacks is known only at its end, and then holds for all of it. */
	[SET_CAPTURE_FEATURES] = "UPDATE coverage SET features = ? WHERE (SELECT value FROM facts WHERE key = 'source') = 'capture'",
	[EXTEND_SPAN] = "UPDATE coverage SET end_usec = ?2 WHERE end_usec = ?1 AND watched = ?3 AND isolated = ?4"
		" AND features = ?5 AND noise = ?6 AND start_usec = (SELECT max(start_usec) FROM coverage WHERE start_usec < ?1)",
	[ADD_SPAN] = "INSERT INTO coverage VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET end_usec = max(end_usec, ?2)",
	[ADD_CLOCK_OFFSETS] = "INSERT INTO clocks (start_ns, boot_id, realtime_ns, monotonic_ns, boottime_ns, tai_ns)"
		" VALUES (?, ?, ?, ?, ?, ?)",
	[ADD_ALERT] = "INSERT INTO alerts (time_usec, rule, cpu, sender, pid, hits, stolen_ns, held_back, priority, message,"
		" condition, osnoise_ns, isolated)"
		" VALUES (?, ?, ?, ?, nullif(?, 0), ?, iif(?, ?, NULL), ?, ?, ?, ?, nullif(?, 0), ?)",
	[DROP_ALERTS] = SQL_DROP_ALERTS_UNTIL,
	[ADD_SEEN] = "INSERT INTO @seen (digest) VALUES (?)",
	[ADD_CPU] = "INSERT INTO cpus VALUES (?, iif(?, ?, NULL), ?, ?, ?)",
	[SET_FACT] = "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2",
	[DELETE_FACT] = "DELETE FROM facts WHERE key = ?",
};
/* clang-format on */

struct row_key {
	uint64_t start_usec, cpu, sender;
};

struct writer {
	struct transaction transaction;
	struct budget budget;
	struct name_writer *names;
	struct single_writer *singles;
	sqlite3_stmt *statements[N_CLASSES][N_STATEMENTS];
	/* The one that is being written. */
	enum hit_class class;
	/* Those that the running commit has written to the class's finest tier. */
	struct table *rows;
	/* The minute whose finest span was last looked up. */
	uint64_t minute_usec, finest_span_usec;
};

int writer_new(sqlite3 *db, struct writer **ret, struct error *error)
{
	struct writer *writer = NEW(struct writer, 1);
	int r = histogram_sql_register(db, error);

	writer->transaction.db = db;
	writer->rows = table_new(sizeof(struct row_key), sizeof(struct row_key), SIZE_MAX);
	if (r == 0)
		r = name_writer_new(&writer->transaction, &writer->budget, &writer->names, error);
	if (r == 0)
		r = single_writer_new(&writer->transaction, &writer->budget, writer->names, &writer->singles,
				      error);
	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		for (enum statement which = 0; r == 0 && which < N_STATEMENTS; which++) {
			AUTO(string) sql = sql_for_class(class, statement_sql[which]);

			if (!(writer->statements[class][which] = db_prepare(db, sql)))
				r = db_fail(db, error);
		}
	if (r < 0)
		writer_free(writer);
	else
		*ret = writer;
	return r;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	FOREACH (of_class, writer->statements)
		FOREACH (statement, *of_class)
			sqlite3_finalize(*statement);
	table_free(writer->rows);
	single_writer_free(writer->singles);
	name_writer_free(writer->names);
	free(writer);
}

static sqlite3_stmt *prepared(const struct writer *writer, enum statement which)
{
	return writer->statements[writer->class][which];
}

#define RUN(writer, which, ...)                                                                              \
	transaction_run(&(writer)->transaction, db_bind(prepared((writer), (which)), __VA_ARGS__))

/* A bucket of the finest tier may start at a mark, inside its second. */
static uint64_t start_in_tier(uint64_t start_usec, size_t tier)
{
	return tier == 0 ? start_usec : start_usec - start_usec % tier_span_usec[tier];
}

/*
 * The finest tier that is kept for this time. A commit that has written too many rows, as after a long
 * wait, gives up seconds and then minutes.
 */
static size_t first_tier(struct writer *writer, uint64_t usec, uint64_t rows_written)
{
	uint64_t minute_usec = start_in_tier(usec, 1);
	size_t tier = MIN(rows_written / (2 * writer->budget.of[writer->class].rows_per_commit), 2);

	if (writer->minute_usec != minute_usec)
		writer->finest_span_usec = RUN(writer, FINEST_SPAN, "n", writer->minute_usec = minute_usec);
	if (tier > 0 && writer->finest_span_usec < tier_span_usec[tier])
		RUN(writer, THIN, "nn", writer->finest_span_usec = tier_span_usec[tier],
		    start_in_tier(usec, tier));
	while (tier + 1 < N_TIERS && tier_span_usec[tier] < writer->finest_span_usec)
		tier++;
	return tier;
}

static void write_bucket(struct writer *writer, const struct batch_bucket *bucket)
{
	const struct bucket_key *key = &bucket->key;
	const struct totals *totals = &bucket->totals;
	bool has_room = table_count(writer->rows) < writer->budget.of[writer->class].rows_per_commit;
	struct stored_sender sender =
		has_room ? write_sender(writer->names, writer->class, &key->sender)
			 : write_folded_sender(writer->names, writer->class, &key->sender);
	sqlite3_stmt *add = prepared(writer, ADD_BUCKET);

	db_bind(add, "nnnnnnnnnnnnnn", UINT64_C(0), UINT64_C(0), (uint64_t)key->cpu, sender.id,
		(uint64_t)key->isolated, totals->hits, totals->ipis, totals->first_usec, totals->last_usec,
		(uint64_t)(sender.is_folded ? 0 : totals->pid),
		(uint64_t)(sender.is_folded ? 0 : totals->tid), (uint64_t)totals->has_cost, totals->stolen_ns,
		totals->max_ns);
	(void)table_put(writer->rows, &(struct row_key){ key->start_usec, key->cpu, sender.id });
	histogram_sql_bind(add, 15, &bucket->histograms);
	sqlite3_bind_int64(add, 16, (sqlite3_int64)totals->interrupts);
	for (size_t tier = first_tier(writer, key->start_usec, table_count(writer->rows)); tier < N_TIERS;
	     tier++)
		transaction_run(&writer->transaction, db_bind(add, "nn", tier_span_usec[tier],
							      start_in_tier(key->start_usec, tier)));
}

static void write_counts(struct writer *writer, const struct batch_part *part)
{
	uint64_t number = 0;

	writer->minute_usec = UINT64_MAX;
	TABLE_FOREACH (struct batch_bucket, bucket, part->buckets)
		write_bucket(writer, bucket);
	TABLE_FOREACH (struct batch_interrupts, entry, part->interrupts)
		for (size_t tier = first_tier(writer, entry->key.start_usec, number++ / 4); tier < N_TIERS;
		     tier++)
			RUN(writer, ADD_INTERRUPTS, "nnnn", tier_span_usec[tier],
			    start_in_tier(entry->key.start_usec, tier), entry->key.cpu, entry->counted);
}

/* Only what is new of a span: its earlier time may since have been pruned, or be in a damaged file. */
static void write_span(struct writer *writer, const struct span *span, struct written *written)
{
	AUTO(string) watched = cpuset_format(&span->watched);
	AUTO(string) isolated = cpuset_format(&span->isolated);
	AUTO(string) noise = cpuset_format(&span->noise);
	uint64_t features = write_features(writer->names, &span->features);
	uint64_t from_usec = span->start_usec == written->start_usec
				     ? MAX(span->start_usec, written->end_usec)
				     : span->start_usec;

	RUN(writer, SET_CAPTURE_FEATURES, "n", features);
	/* The pipeline takes back time in which, as it found later, tracing was off. */
	if (from_usec > span->end_usec) {
		RUN(writer, DELETE_SPANS, "nn", span->end_usec, from_usec);
		RUN(writer, SHORTEN_SPANS, "nn", span->end_usec, from_usec);
	}
	if (from_usec >= span->end_usec)
		return;
	RUN(writer, EXTEND_SPAN, "nnssns", from_usec, span->end_usec, watched, isolated, features, noise);
	if (sqlite3_changes(writer->transaction.db) == 0)
		RUN(writer, ADD_SPAN, "nnssns", from_usec, span->end_usec, watched, isolated, features,
		    noise);
	*written = (struct written){ span->start_usec, span->end_usec };
}

static void write_losses(struct writer *writer, const struct batch_part *part)
{
	TABLE_FOREACH (struct batch_loss, loss, part->losses)
		for (enum statement which = WIDEN_LOSS; which <= ADD_LOSS; which++) {
			RUN(writer, which, "nnnnn", loss->end_usec, loss->cpu, loss->start_usec,
			    loss->lost_events, loss->untraced);
			if (sqlite3_changes(writer->transaction.db) > 0)
				break;
		}
}

static void write_clock_offsets(struct writer *writer, const struct clock_offsets *offsets)
{
	const int64_t *ns = offsets->to_stored_ns;

	RUN(writer, ADD_CLOCK_OFFSETS, "nsnnnn", offsets->start_ns, offsets->boot_id,
	    (uint64_t)ns[STALL_REALTIME], (uint64_t)ns[STALL_MONOTONIC], (uint64_t)ns[STALL_BOOTTIME],
	    (uint64_t)ns[STALL_TAI]);
}

static void write_alert(struct writer *writer, const struct alert *alert)
{
	AUTO(string) message = alert_message(alert);
	enum kind kind = kind_find(alert->top.sender.field[FIELD_KIND]);
	enum hit_class class = kind < N_KINDS ? class_of_kind(kind) : CLASS_SENT;
	uint64_t sender = write_sender(writer->names, class, &alert->top.sender).id;

	RUN(writer, ADD_ALERT, "nsnnnnnnnnssnn", alert->time_usec, alert->rule, (uint64_t)alert->cpu, sender,
	    (uint64_t)alert->top.pid, alert->hits, (uint64_t)alert->has_cost, alert->stolen_ns,
	    (uint64_t)alert->held_back, (uint64_t)alert->priority, message, condition_names[alert->condition],
	    alert->osnoise_ns, (uint64_t)alert->isolated);
}

static void write_class(struct writer *writer, const struct batch *batch, enum hit_class class)
{
	const struct batch_part *part = &batch->of[class];

	writer->class = class;
	write_counts(writer, part);
	write_losses(writer, part);
	write_singles(writer->singles, batch, class);
	for (size_t i = part->n_seen - MIN(part->n_seen, writer->budget.of[class].seen); i < part->n_seen;
	     i++)
		RUN(writer, ADD_SEEN, "n", part->seen[i]);
	table_clear(writer->rows);
}

/* Where a commit has no room for all, the newest are kept. */
static void write_alerts(struct writer *writer, const struct batch *batch)
{
	for (size_t i = 0; i < batch->n_alerts; i++)
		if (batch->n_alerts - i <= writer->budget.alerts_per_commit)
			write_alert(writer, &batch->alerts[i]);
		else
			RUN(writer, DROP_ALERTS, "n", batch->alerts[i].time_usec + 1);
}

static void write_topology(struct writer *writer, const struct topology *topology)
{
	transaction_exec(&writer->transaction, "DELETE FROM cpus");
	CPUSET_FOREACH (cpu, &topology->possible) {
		AUTO(string) sources = xstrdup("");

		for (size_t i = 0; i < N_ISOLATION_SOURCES; i++)
			if (cpuset_has(&topology->isolated_by[i], cpu))
				append(&sources, "%s%s", *sources ? "," : "", isolation_source_names[i]);
		/* A capture does not say which CPUs were online. */
		RUN(writer, ADD_CPU, "nnnnns", (uint64_t)cpu, (uint64_t)!cpuset_is_empty(&topology->online),
		    (uint64_t)cpuset_has(&topology->online, cpu),
		    (uint64_t)cpuset_has(&topology->watched, cpu),
		    (uint64_t)cpuset_has(&topology->isolated, cpu), sources);
	}
}

int writer_commit(struct writer *writer, const struct batch *batch, struct written *written,
		  struct error *error)
{
	struct transaction *transaction = &writer->transaction;
	struct written after = *written;

	writer->budget = budget_of(batch->retention.max_bytes);
	name_writer_begin(writer->names, batch->retention.now_usec);
	transaction->result = 0;
	transaction_exec(transaction, "BEGIN IMMEDIATE");
	json_object_object_foreach (batch->facts, key, value)
		if (value)
			RUN(writer, SET_FACT, "ss", key, json_object_get_string(value));
		else
			RUN(writer, DELETE_FACT, "s", key);
	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		write_class(writer, batch, class);
	for (size_t i = 0; i < batch->n_spans; i++)
		write_span(writer, &batch->spans[i], &after);
	write_neighbourhoods(writer->singles, batch);
	for (size_t i = 0; i < batch->n_clock_offsets; i++)
		write_clock_offsets(writer, &batch->clock_offsets[i]);
	write_alerts(writer, batch);
	if (batch->topology)
		write_topology(writer, batch->topology);
	transaction_exec(transaction, "COMMIT");
	name_writer_end(writer->names);
	if (transaction->result < 0) {
		db_roll_back(transaction->db);
		*error = transaction->error;
		return transaction->result;
	}
	*written = after;
	return 0;
}
