// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/writer.h"

#include "common/base/names.h"
#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/storage/budget.h"
#include "daemon/storage/histogram_sql.h"

enum statement {
	FIND_NAME,
	ADD_NAME,
	FIND_SENDER,
	ADD_SENDER,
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
	ADD_SINGLE,
	AMEND_SINGLE,
	ADD_ALERT,
	DROP_ALERTS,
	ADD_SEEN,
	ADD_CPU,
	SET_FACT,
	DELETE_FACT,
	N_STATEMENTS,
};

#define SQL_SAME_(constant, key, ...) " AND " key " = ?"

/* clang-format off */
/* Those for single hits are made by sql_for(). */
static const char *const statement_sql[N_STATEMENTS] = {
	[FIND_NAME] = "SELECT id FROM names WHERE text = ?",
	[ADD_NAME] = "INSERT INTO names (text) VALUES (?)",
	[FIND_SENDER] = "SELECT id FROM senders WHERE digest = ?" HIT_FIELDS(SQL_SAME_),
	[ADD_SENDER] = "INSERT INTO senders (digest" SQL_SENDER_COLUMNS ", other) VALUES (?" SQL_SENDER_PLACEHOLDERS ", ?)",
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

/* Database ids of what a batch names. Interned pointers are stable only for one commit. */
struct known_name {
	const char *name;
	uint64_t id;
};

struct known_sender {
	struct sender sender;
	uint64_t id;
	/* The row has no name of a task, so a pid would mislead. */
	bool is_folded;
};

struct row_key {
	uint64_t start_usec, cpu, sender;
};

/* Bytes that new rows may still take. They fill up again as time passes. */
struct allowance {
	uint64_t usec;
	int64_t for_senders, for_stacks;
};

struct writer {
	sqlite3 *db;
	sqlite3_stmt *prepared[N_CLASSES][N_STATEMENTS];
	/* Those of the class that is being written. */
	sqlite3_stmt **statements;
	struct table *names, *senders;
	/* Those that the running commit has written to the finest tier. */
	struct table *rows;
	struct budget budget;
	struct allowance allowance;
	/* The minute whose finest span was last looked up. */
	uint64_t minute_usec, finest_span_usec;
	/* The first failure of the running commit. Later steps then do nothing. */
	int result;
	struct error error;
};

static const char other[] = NAME_OTHER;

/* In ADD_SINGLE and AMEND_SINGLE, the measures are the parameters from here on, in their order. */
#define FIRST_MEASURE_PARAMETER 10

static char *sql_for(enum hit_class class, enum statement which)
{
	if (statement_sql[which])
		return sql_for_class(class, statement_sql[which]);

	AUTO(string) columns = xstrdup("ipi");
	AUTO(string) values = xstrdup("?4");

	for (int measure = 0; measure < N_MEASURES; measure++)
		if (measure_info[measure].stored & IN_SINGLE_HITS) {
			append(&columns, ", %s", measure_info[measure].column);
			append(&values, ", ?%d", FIRST_MEASURE_PARAMETER + measure);
		}
	if (which == AMEND_SINGLE)
		return xasprintf(
			"UPDATE events SET (%s) = (%s) WHERE time_ns = ?1 AND cpu = ?2 AND sender = ?3",
			columns, values);
	return xasprintf(
		"INSERT INTO events (time_ns, cpu, sender, isolated, sender_cpu, pid, tid, stack, local, %s)"
		" VALUES (?1, ?2, ?3, ?5, ?6, nullif(?7, 0), nullif(?8, 0), nullif(?9, 0), %d, %s)",
		columns, class == CLASS_LOCAL, values);
}

int writer_new(sqlite3 *db, struct writer **ret, struct error *error)
{
	struct writer *writer = NEW(struct writer, 1);
	int r = histogram_sql_register(db, error);

	writer->db = db;
	writer->statements = writer->prepared[CLASS_SENT];
	writer->names = table_new(sizeof(const char *), sizeof(struct known_name), SIZE_MAX);
	writer->rows = table_new(sizeof(struct row_key), sizeof(struct row_key), SIZE_MAX);
	writer->senders = table_new(sizeof(struct sender), sizeof(struct known_sender), SIZE_MAX);
	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		for (enum statement which = 0; r == 0 && which < N_STATEMENTS; which++) {
			AUTO(string) sql = sql_for(class, which);

			if (!(writer->prepared[class][which] = db_prepare(db, sql)))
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
	FOREACH (of_class, writer->prepared)
		FOREACH (statement, *of_class)
			sqlite3_finalize(*statement);
	table_free(writer->rows);
	table_free(writer->names);
	table_free(writer->senders);
	free(writer);
}

/* Returns the first value of the first row, or 0. */
static uint64_t run(struct writer *writer, sqlite3_stmt *statement)
{
	int r = writer->result ?: db_step(writer->db, statement, &writer->error);
	uint64_t value = r > 0 ? db_number(statement, 0) : 0;

	writer->result = MIN(r, 0);
	sqlite3_reset(statement);
	return value;
}

#define RUN(writer, which, ...) run((writer), db_bind((writer)->statements[which], __VA_ARGS__))

static uint64_t added_id(struct writer *writer)
{
	return (uint64_t)sqlite3_last_insert_rowid(writer->db);
}

/* Adds a new name if there is an allowance to charge. Otherwise it is 0, like an unknown one. */
static uint64_t name_id(struct writer *writer, const char *name, int64_t *allowance)
{
	if (!name)
		return 0;

	struct known_name *known = table_put(writer->names, &name);

	if (!known->id && !(known->id = RUN(writer, FIND_NAME, "s", name)) && allowance) {
		RUN(writer, ADD_NAME, "s", name);
		known->id = added_id(writer);
		*allowance -= (int64_t)BYTES_PER_NAME(strlen(name));
	}
	return known->id;
}

static uint64_t stack_id(struct writer *writer, const char *stack)
{
	int64_t *allowance = &writer->allowance.for_stacks;

	return stack ? name_id(writer, stack, *allowance > 0 ? allowance : NULL)
			       ?: name_id(writer, other, allowance)
		     : 0;
}

static sqlite3_stmt *bind_sender(sqlite3_stmt *statement, const uint64_t ids[N_FIELDS])
{
	db_bind(statement, "n", sender_digest(ids, N_FIELDS));
	for (int i = 0; i < N_FIELDS; i++)
		sqlite3_bind_int64(statement, i + 2, (sqlite3_int64)ids[i]);
	return statement;
}

/* 0 if the sender is new and may not be added. */
static uint64_t find_sender(struct writer *writer, const struct sender *sender, bool may_add,
			    uint64_t folded_id)
{
	int64_t *allowance = may_add ? &writer->allowance.for_senders : NULL;
	uint64_t ids[N_FIELDS];

	for (size_t i = 0; i < N_FIELDS; i++)
		if (!(ids[i] = name_id(writer, sender->field[i], allowance)) && sender->field[i])
			return 0;

	uint64_t id = run(writer, bind_sender(writer->statements[FIND_SENDER], ids));

	if (id || !may_add)
		return id;
	sqlite3_bind_int64(bind_sender(writer->statements[ADD_SENDER], ids), N_FIELDS + 2,
			   (sqlite3_int64)folded_id);
	run(writer, writer->statements[ADD_SENDER]);
	*allowance -= (int64_t)BYTES_PER_ROW * (1 + N_TIERS);
	return added_id(writer);
}

/* There is one for each kind, so they need no allowance. */
static uint64_t other_id(struct writer *writer, struct sender sender)
{
	sender_fold(&sender, other);

	struct known_sender *known = table_put(writer->senders, &sender);

	return known->id = known->id ?: find_sender(writer, &sender, true, 0);
}

/*
 * A new sender past the allowance loses what tasks can choose freely and keeps what the kernel did, which
 * has few values. Past an overdraft for those it loses that too.
 */
static const struct known_sender *admit(struct writer *writer, const struct sender *sender)
{
	struct known_sender *known = table_put(writer->senders, sender);
	const int64_t *allowance = &writer->allowance.for_senders;

	if (known->id)
		return known;

	uint64_t folded_id = other_id(writer, *sender);
	struct sender nameless = *sender;

	if ((known->id = find_sender(writer, sender, *allowance > 0, folded_id)))
		return known;
	for (size_t i = 0; i < N_FIELDS; i++)
		if (fields[i].can_flood)
			nameless.field[i] = other;
	known->id = find_sender(writer, &nameless, *allowance > -(int64_t)writer->budget.burst_bytes / 2,
				folded_id)
			    ?: folded_id;
	known->is_folded = true;
	return known;
}

static void refill(struct writer *writer, uint64_t now_usec)
{
	struct allowance *allowance = &writer->allowance;
	int64_t full = (int64_t)writer->budget.burst_bytes;
	uint64_t minutes = (now_usec - MIN(now_usec, allowance->usec)) / USEC_PER_MINUTE;

	if (!now_usec || minutes >= USEC_PER_DAY / USEC_PER_MINUTE) {
		*allowance = (struct allowance){ now_usec, full, full };
		return;
	}

	int64_t earned = (int64_t)(writer->budget.hourly_bytes / 60 * minutes);

	allowance->usec = MIN(now_usec, allowance->usec + minutes * USEC_PER_MINUTE);
	allowance->for_senders = MIN(full, allowance->for_senders + earned);
	allowance->for_stacks = MIN(full, allowance->for_stacks + earned);
}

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
	size_t tier = MIN(rows_written / (2 * writer->budget.rows_per_commit), 2);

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
	struct known_sender sender =
		table_count(writer->rows) < writer->budget.rows_per_commit
			? *admit(writer, &key->sender)
			: (struct known_sender){ .id = other_id(writer, key->sender), .is_folded = true };
	sqlite3_stmt *add = writer->statements[ADD_BUCKET];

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
		run(writer, db_bind(add, "nn", tier_span_usec[tier], start_in_tier(key->start_usec, tier)));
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

/* There are only a few sets of features, so they need no allowance. */
static uint64_t features_id(struct writer *writer, const struct features *features)
{
	AUTO(json) described = features_to_json(features);
	const char *text = json_serialize(described);
	uint64_t id = RUN(writer, FIND_NAME, "s", text);

	if (id)
		return id;
	RUN(writer, ADD_NAME, "s", text);
	return added_id(writer);
}

/* Only what is new of a span: its earlier time may since have been pruned, or be in a damaged file. */
static void write_span(struct writer *writer, const struct span *span, struct written *written)
{
	AUTO(string) watched = cpuset_format(&span->watched);
	AUTO(string) isolated = cpuset_format(&span->isolated);
	AUTO(string) noise = cpuset_format(&span->noise);
	uint64_t features = features_id(writer, &span->features);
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
	if (sqlite3_changes(writer->db) == 0)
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
			if (sqlite3_changes(writer->db) > 0)
				break;
		}
}

static void write_single(struct writer *writer, const struct single *single)
{
	const struct hit *hit = &single->hit;
	uint64_t sender = admit(writer, &hit->sender)->id;
	uint64_t stack = single->news & NEWS_HIT ? stack_id(writer, hit->stack) : 0;
	sqlite3_stmt *statement = writer->statements[single->news & NEWS_HIT ? ADD_SINGLE : AMEND_SINGLE];

	/* An amendment has no use for some of the values, and SQLite ignores them. */
	db_bind(statement, "nnnnnnnnn", hit->time_ns, (uint64_t)hit->cpu, sender, (uint64_t)hit->ipi,
		(uint64_t)hit->isolated, (uint64_t)hit->sender_cpu, (uint64_t)hit->pid, (uint64_t)hit->tid,
		stack);
	for (int measure = 0; measure < N_MEASURES; measure++)
		if (hit_has(hit, (enum measure)measure))
			sqlite3_bind_int64(statement, FIRST_MEASURE_PARAMETER + measure,
					   (sqlite3_int64)hit->ns[measure]);
		else
			sqlite3_bind_null(statement, FIRST_MEASURE_PARAMETER + measure);
	run(writer, statement);
}

static void write_alert(struct writer *writer, const struct alert *alert)
{
	AUTO(string) message = alert_message(alert);
	uint64_t sender = admit(writer, &alert->top.sender)->id;

	RUN(writer, ADD_ALERT, "nsnnnnnnnnssnn", alert->time_usec, alert->rule, (uint64_t)alert->cpu, sender,
	    (uint64_t)alert->top.pid, alert->hits, (uint64_t)alert->has_cost, alert->stolen_ns,
	    (uint64_t)alert->held_back, (uint64_t)alert->priority, message, condition_names[alert->condition],
	    alert->osnoise_ns, (uint64_t)alert->isolated);
}

/* Where a commit has no room for all single hits or alerts, the newest are kept. */
static void write_class(struct writer *writer, const struct batch *batch, enum hit_class class)
{
	const struct batch_part *part = &batch->of[class];

	writer->statements = writer->prepared[class];
	write_counts(writer, part);
	write_losses(writer, part);
	for (size_t i = 0; i < part->n_singles; i++)
		if (!(part->singles[i].news & NEWS_HIT) ||
		    part->n_singles - i <= 2 * writer->budget.rows_per_commit)
			write_single(writer, &part->singles[i]);
	for (size_t i = part->n_seen - MIN(part->n_seen, writer->budget.seen); i < part->n_seen; i++)
		RUN(writer, ADD_SEEN, "n", part->seen[i]);
	table_clear(writer->rows);
}

static void write_alerts(struct writer *writer, const struct batch *batch)
{
	uint64_t most = writer->budget.rows_per_commit;

	for (size_t i = 0; i < batch->n_alerts; i++)
		if (batch->n_alerts - i <= most / 2)
			write_alert(writer, &batch->alerts[i]);
		else
			RUN(writer, DROP_ALERTS, "n", batch->alerts[i].time_usec + 1);
}

static void write_topology(struct writer *writer, const struct topology *topology)
{
	writer->result = writer->result ?: db_exec(writer->db, "DELETE FROM cpus", &writer->error);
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
	struct allowance before = writer->allowance;
	struct written after = *written;

	writer->budget = budget_of(batch->retention.max_bytes);
	refill(writer, batch->retention.now_usec);
	writer->result = db_exec(writer->db, "BEGIN IMMEDIATE", &writer->error);
	json_object_object_foreach (batch->facts, key, value)
		if (value)
			RUN(writer, SET_FACT, "ss", key, json_object_get_string(value));
		else
			RUN(writer, DELETE_FACT, "s", key);
	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		write_class(writer, batch, class);
	for (size_t i = 0; i < batch->n_spans; i++)
		write_span(writer, &batch->spans[i], &after);
	write_alerts(writer, batch);
	if (batch->topology)
		write_topology(writer, batch->topology);
	table_clear(writer->names);
	table_clear(writer->senders);

	writer->result = writer->result ?: db_exec(writer->db, "COMMIT", &writer->error);
	if (writer->result < 0) {
		db_roll_back(writer->db);
		writer->allowance = before;
		*error = writer->error;
		return writer->result;
	}
	*written = after;
	return 0;
}
