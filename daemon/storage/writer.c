// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/writer.h"

#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/storage/bucket_writer.h"
#include "daemon/storage/histogram_sql.h"
#include "daemon/storage/single_writer.h"

enum statement {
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
	/* Loss that goes on makes a row a minute, not a row a second. */
	[WIDEN_LOSS] = "UPDATE OR IGNORE @losses SET end_usec = ?1, lost_events = lost_events + ?4,"
		" untraced_# = untraced_# + ?5 WHERE end_usec = ?3 AND cpu = ?2 AND start_usec > ?1 - 60000000",
	[ADD_LOSS] = "INSERT INTO @losses VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (end_usec, cpu) DO UPDATE SET"
		" start_usec = min(start_usec, ?3), lost_events = lost_events + ?4, untraced_# = untraced_# + ?5",
	[DELETE_SPANS] = "DELETE FROM coverage WHERE start_usec >= ?1 AND end_usec <= ?2",
	[SHORTEN_SPANS] = "UPDATE coverage SET end_usec = ?1 WHERE end_usec > ?1 AND end_usec <= ?2",
	/* What a capture lacks is known only at its end, and then holds for all of it. */
	[SET_CAPTURE_FEATURES] = "UPDATE coverage SET features = ? WHERE (SELECT value FROM facts WHERE key = 'source') = 'capture'",
	[EXTEND_SPAN] = "UPDATE coverage SET end_usec = ?2 WHERE end_usec = ?1 AND watched = ?3 AND isolated = ?4"
		" AND features = ?5 AND noise = ?6 AND start_usec = (SELECT max(start_usec) FROM coverage WHERE start_usec < ?1)",
	[ADD_SPAN] = "INSERT INTO coverage VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (start_usec) DO UPDATE SET end_usec = max(end_usec, ?2)",
	[ADD_CLOCK_OFFSETS] = "INSERT INTO clocks (start_ns, boot_id, realtime_ns, monotonic_ns, boottime_ns, tai_ns)"
		" VALUES (?, ?, ?, ?, ?, ?)",
	[ADD_ALERT] = "INSERT INTO alerts (time_usec, rule, cpu, sender, pid, hits, stolen_ns, held_back, priority, message,"
		" condition, osnoise_ns, isolated)"
		" VALUES (?, ?, ?, ?, nullif(?, 0), ?, iif(?, ?, NULL), ?, ?, ?, ?, nullif(?, 0), ?)",
	[DROP_ALERTS] = SQL_DROP_ALERTS_UNTIL,
	[ADD_SEEN] = "INSERT INTO @seen (digest) VALUES (?)",
	[ADD_CPU] = "INSERT INTO cpus VALUES (?, iif(?, ?, NULL), ?, ?, ?)",
	[SET_FACT] = "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2",
	[DELETE_FACT] = "DELETE FROM facts WHERE key = ?",
};
/* clang-format on */

struct writer {
	struct transaction transaction;
	struct budget budget;
	struct name_writer *names;
	struct row_queue *queue;
	struct bucket_writer *buckets;
	struct single_writer *singles;
	sqlite3_stmt *statements[N_CLASSES][N_STATEMENTS];
	/* The one that is being written. */
	enum hit_class class;
	/* No more rows than these are unrolled. An earlier daemon may have left any number. */
	uint64_t unrolled[N_CLASSES];
};

int writer_new(sqlite3 *db, struct writer **ret, struct error *error)
{
	struct writer *writer = NEW(struct writer, 1);
	int r = histogram_sql_register(db, error);

	writer->transaction.db = db;
	FOREACH (rows, writer->unrolled)
		*rows = UINT32_MAX;
	if (r == 0)
		r = row_queue_new(&writer->transaction, &writer->queue, error);
	if (r == 0)
		r = name_writer_new(&writer->transaction, &writer->budget, &writer->names, error);
	if (r == 0)
		r = bucket_writer_new(&writer->transaction, &writer->budget, writer->names, writer->queue,
				      &writer->buckets, error);
	if (r == 0)
		r = single_writer_new(&writer->transaction, &writer->budget, writer->names, writer->queue,
				      &writer->singles, error);
	for (enum hit_class class = 0; r == 0 && class < N_CLASSES; class ++)
		r = prepare_for_class(db, class, statement_sql, N_STATEMENTS, writer->statements[class],
				      error);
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
	bucket_writer_free(writer->buckets);
	single_writer_free(writer->singles);
	name_writer_free(writer->names);
	row_queue_free(writer->queue);
	free(writer);
}

static sqlite3_stmt *prepared(const struct writer *writer, enum statement which)
{
	return writer->statements[writer->class][which];
}

#define RUN(writer, which, ...)                                                                              \
	transaction_run(&(writer)->transaction, db_bind(prepared((writer), (which)), __VA_ARGS__))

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
	writer->unrolled[class] += write_counts(writer->buckets, batch, class);
	write_losses(writer, part);
	for (size_t i = part->n_seen - MIN(part->n_seen, writer->budget.of[class].seen); i < part->n_seen;
	     i++)
		RUN(writer, ADD_SEEN, "n", part->seen[i]);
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
	AUTO(string) vcpus = cpuset_format(&topology->vcpus);

	if (*vcpus)
		RUN(writer, SET_FACT, "ss", FACT_VCPU_CPUS, vcpus);
	else
		RUN(writer, DELETE_FACT, "s", FACT_VCPU_CPUS);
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

static int end_transaction(struct transaction *transaction, struct error *error)
{
	transaction_exec(transaction, "COMMIT");
	if (transaction->result < 0) {
		db_roll_back(transaction->db);
		*error = transaction->error;
	}
	return transaction->result;
}

static void begin_transaction(struct transaction *transaction)
{
	transaction->result = 0;
	transaction_exec(transaction, "BEGIN IMMEDIATE");
}

bool writer_has_unrolled(const struct writer *writer)
{
	return writer->unrolled[CLASS_SENT] || writer->unrolled[CLASS_LOCAL];
}

bool writer_must_roll_up(const struct writer *writer, const struct batch *batch)
{
	struct budget budget = budget_of(batch->retention.max_bytes);

	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		if (writer->unrolled[class] &&
		    writer->unrolled[class] + table_count(batch->of[class].buckets) >
			    budget.of[class].unrolled)
			return true;
	return false;
}

int writer_roll_up(struct writer *writer, struct error *error)
{
	begin_transaction(&writer->transaction);
	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		roll_up_seconds(writer->buckets, class);

	int r = end_transaction(&writer->transaction, error);

	if (r == 0)
		memset(writer->unrolled, 0, sizeof(writer->unrolled));
	return r;
}

int writer_commit(struct writer *writer, const struct batch *batch, struct written *written,
		  struct error *error)
{
	struct transaction *transaction = &writer->transaction;
	struct written after = *written;

	writer->budget = budget_of(batch->retention.max_bytes);
	begin_transaction(transaction);
	name_writer_begin(writer->names, batch->retention.now_usec, batch->names_epoch);
	json_object_object_foreach (batch->facts, key, value)
		if (value)
			RUN(writer, SET_FACT, "ss", key, json_object_get_string(value));
		else
			RUN(writer, DELETE_FACT, "s", key);
	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		write_class(writer, batch, class);
	write_singles(writer->singles, batch);
	for (size_t i = 0; i < batch->n_spans; i++)
		write_span(writer, &batch->spans[i], &after);
	write_neighbourhoods(writer->singles, batch);
	for (size_t i = 0; i < batch->n_clock_offsets; i++)
		write_clock_offsets(writer, &batch->clock_offsets[i]);
	write_alerts(writer, batch);
	if (batch->topology)
		write_topology(writer, batch->topology);

	int r = end_transaction(transaction, error);

	name_writer_end(writer->names);
	if (r == 0)
		*written = after;
	return r;
}
