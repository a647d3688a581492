// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/single_writer.h"

#include "common/base/table.h"
#include "common/model/single_hit.h"

enum statement {
	ADD,
	AMEND,
	/* For a hit that the sample may have stored already. */
	PROMOTE,
	ADD_WHOLE_PERIOD,
	LATEST_TIME,
	N_STATEMENTS,
};

/* The places of a hit's values: columns of the queue, and one less than the parameters of an update. */
enum {
	AT_TIME,
	AT_CPU,
	AT_SENDER,
	AT_WORTH,
	AT_IPI,
	AT_INTERRUPT,
	AT_MEASURES,
	AT_ISOLATED = AT_MEASURES + N_MEASURES,
	AT_SENDER_CPU,
	AT_PID,
	AT_TID,
	AT_STACK,
	AT_LOCAL,
	AT_USER_STACK,
	N_VALUES,
};

_Static_assert(N_VALUES <= QUEUED_COLUMNS_MAX, "a hit fits into a queued row");

#define SAME_HIT "time_ns = ?1 AND cpu = ?2 AND sender = ?3"

struct single_writer {
	struct transaction *transaction;
	const struct budget *budget;
	struct name_writer *names;
	struct row_queue *queue;
	sqlite3_stmt *statements[N_STATEMENTS];
};

struct minute_key {
	uint64_t cpu, minute;
};

struct slowest_of_minute {
	struct minute_key key;
	const struct hit *hit;
};

struct hit_key {
	uint64_t time_ns, cpu, sender;
};

/* The slowest hit of a bucket. Most are written once, with no search for an earlier row of theirs. */
struct maximum {
	struct hit_key key;
	const struct hit *hit;
	enum {
		MAXIMUM_NEW,
		/* The sample had it, with the same times. */
		MAXIMUM_WRITTEN,
		/* `events` may have a row with its key. */
		MAXIMUM_IN_DOUBT,
	} state;
};

/* Those of one class in one commit. */
struct maxima {
	struct table *by_key;
	/* In the order of writing. Two can have one key. */
	struct listed_maximum {
		const struct hit *hit;
		struct maximum *maximum;
	} * list;
	size_t count;
	/* No hit of an earlier commit is later. */
	uint64_t stored_until_ns;
};

static char *sql_to_add(void)
{
	const char *columns[N_VALUES] = {
		"time_ns",    "cpu", "sender", "worth", "ipi",   "interrupt", [AT_ISOLATED] = "isolated",
		"sender_cpu", "pid", "tid",    "stack", "local", "user_stack"
	};
	AUTO(string) names = NULL;
	AUTO(string) values = NULL;

	for (int measure = 0; measure < N_MEASURES; measure++)
		if (measure_info[measure].stored & IN_SINGLE_HITS)
			columns[AT_MEASURES + measure] = measure_info[measure].column;
	for (int i = 0; i < N_VALUES; i++)
		if (columns[i]) {
			append(&names, "%s%s", i ? ", " : "", columns[i]);
			append(&values, "%sc%d", i ? ", " : "", i);
		}
	/* A failure ends the whole transaction, so the statement needs no journal of its own. */
	return xasprintf("INSERT OR FAIL INTO events (%s) SELECT %s FROM queued", names, values);
}

static char *sql_for(enum statement which)
{
	AUTO(string) columns = xstrdup("ipi, interrupt");
	AUTO(string) values = xasprintf("?%d, ?%d", 1 + AT_IPI, 1 + AT_INTERRUPT);

	for (int measure = 0; measure < N_MEASURES; measure++)
		if (measure_info[measure].stored & IN_SINGLE_HITS) {
			append(&columns, ", %s", measure_info[measure].column);
			append(&values, ", ?%d", 1 + AT_MEASURES + measure);
		}
	switch (which) {
	case ADD:
		return sql_to_add();
	case AMEND:
		return xasprintf("UPDATE events SET (%s) = (%s) WHERE " SAME_HIT, columns, values);
	case PROMOTE:
		return xasprintf("UPDATE events SET (worth, %s) = (max(worth, ?4), %s) WHERE id = (SELECT id"
				 " FROM events WHERE " SAME_HIT
				 " AND (stolen_ns IS NULL OR stolen_ns = ?%d))",
				 columns, values, 1 + AT_MEASURES + MEASURE_STOLEN);
	case LATEST_TIME:
		return xstrdup("SELECT max(time_ns) FROM events");
	default:
		return xstrdup("REPLACE INTO whole_periods (cpu, start_ns, end_ns, first_ns, hits)"
			       " VALUES (?, ?, ?, ?, ?)");
	}
}

int single_writer_new(struct transaction *transaction, const struct budget *budget, struct name_writer *names,
		      struct row_queue *queue, struct single_writer **ret, struct error *error)
{
	struct single_writer *writer = NEW(struct single_writer, 1);

	*writer = (struct single_writer){ transaction, budget, names, queue, { 0 } };
	for (enum statement which = 0; which < N_STATEMENTS; which++) {
		AUTO(string) sql = sql_for(which);

		if (!(writer->statements[which] = db_prepare(transaction->db, sql))) {
			int r = db_fail(transaction->db, error);

			single_writer_free(writer);
			return r;
		}
	}
	*ret = writer;
	return 0;
}

void single_writer_free(struct single_writer *writer)
{
	if (!writer)
		return;
	FOREACH (statement, writer->statements)
		sqlite3_finalize(*statement);
	free(writer);
}

static struct hit_key key_of(struct single_writer *writer, const struct hit *hit)
{
	return (struct hit_key){ hit->time_ns, hit->cpu,
				 write_sender(writer->names, hit_class(hit), &hit->sender).id };
}

static struct queued_row row_of(const struct hit_key *key, const struct hit *hit, enum single_worth worth,
				uint64_t stack)
{
	struct queued_row row = {
		{ key->time_ns, key->cpu, key->sender, worth, hit->ipi,
		  hit->interrupt, [AT_ISOLATED] = hit->isolated, hit->sender_cpu, hit->pid, hit->tid, stack,
		  hit_class(hit) == CLASS_LOCAL },
		(~hit->measured & (MEASURE_BIT(N_MEASURES) - 1)) << AT_MEASURES,
	};

	memcpy(&row.values[AT_MEASURES], hit->ns, sizeof(hit->ns));
	row.nulls |= (hit->interrupt == hit->ipi ? 1U << AT_INTERRUPT : 0) | (hit->pid ? 0 : 1U << AT_PID) |
		     (hit->tid ? 0 : 1U << AT_TID) | (stack ? 0 : 1U << AT_STACK);
	return row;
}

static void add(struct single_writer *writer, const struct hit_key *key, const struct hit *hit,
		enum single_worth worth)
{
	struct queued_row row = row_of(key, hit, worth, write_stack(writer->names, hit->stack));

	row.values[AT_USER_STACK] = write_stack(writer->names, hit->user_stack);
	row.nulls |= row.values[AT_USER_STACK] ? 0 : 1U << AT_USER_STACK;
	row_queue_add(writer->queue, writer->statements[ADD], &row, NULL, 0);
}

/* Returns whether it found a row. */
static bool update(struct single_writer *writer, enum statement which, const struct hit_key *key,
		   const struct hit *hit, enum single_worth worth)
{
	struct queued_row row = row_of(key, hit, worth, 0);
	sqlite3_stmt *statement = writer->statements[which];

	row_queue_flush(writer->queue);
	for (int i = 0; i < sqlite3_bind_parameter_count(statement); i++)
		if (row.nulls >> i & 1)
			sqlite3_bind_null(statement, 1 + i);
		else
			sqlite3_bind_int64(statement, 1 + i, (sqlite3_int64)row.values[i]);
	transaction_run(writer->transaction, statement);
	return sqlite3_changes(writer->transaction->db) > 0;
}

static void promote_or_add(struct single_writer *writer, const struct hit *hit, enum single_worth worth)
{
	struct hit_key key = key_of(writer, hit);

	if (!update(writer, PROMOTE, &key, hit, worth))
		add(writer, &key, hit, worth);
}

static void list_maximum(struct single_writer *writer, struct maxima *maxima, const struct hit *hit)
{
	struct hit_key key = key_of(writer, hit);
	struct maximum *maximum = table_put(maxima->by_key, &key);

	if (maximum->hit || hit->time_ns <= maxima->stored_until_ns)
		maximum->state = MAXIMUM_IN_DOUBT;
	maximum->hit = hit;
	maxima->list = grow(maxima->list, maxima->count, sizeof(*maxima->list));
	maxima->list[maxima->count++] = (struct listed_maximum){ hit, maximum };
}

/* As many buckets as keep their senders have their slowest hit. Of the rest, each CPU and minute has. */
static void list_maxima(struct single_writer *writer, struct maxima *maxima, const struct batch_part *part,
			uint64_t room)
{
	AUTO(table) minutes =
		table_new(sizeof(struct minute_key), sizeof(struct slowest_of_minute), SIZE_MAX);
	uint64_t n_buckets = 0;

	TABLE_FOREACH (struct batch_bucket, bucket, part->buckets) {
		const struct hit *hit = bucket->slowest;

		if (n_buckets++ < room && hit) {
			list_maximum(writer, maxima, hit);
		} else if (hit) {
			struct slowest_of_minute *slowest =
				table_put(minutes, &(struct minute_key){ hit->cpu, bucket->key.start_usec /
											   USEC_PER_MINUTE });

			if (!slowest->hit || hit->ns[MEASURE_STOLEN] > slowest->hit->ns[MEASURE_STOLEN])
				slowest->hit = hit;
		}
	}
	TABLE_FOREACH (struct slowest_of_minute, slowest, minutes)
		list_maximum(writer, maxima, slowest->hit);
}

static bool has_same_times(const struct hit *a, const struct hit *b)
{
	return a->ipi == b->ipi && a->interrupt == b->interrupt && a->measured == b->measured &&
	       memcmp(a->ns, b->ns, sizeof(a->ns)) == 0;
}

static void write_single(struct single_writer *writer, struct maxima *maxima, const struct single *single)
{
	struct hit_key key = key_of(writer, &single->hit);
	struct maximum *maximum = table_find(maxima->by_key, &key);
	bool is_maximum = maximum && maximum->state == MAXIMUM_NEW && (single->news & NEWS_HIT) &&
			  has_same_times(maximum->hit, &single->hit);

	if (maximum)
		maximum->state = is_maximum ? MAXIMUM_WRITTEN : MAXIMUM_IN_DOUBT;
	if (single->news & NEWS_HIT)
		add(writer, &key, &single->hit, is_maximum ? WORTH_MAXIMUM : WORTH_ORDINARY);
	else
		(void)update(writer, AMEND, &key, &single->hit, WORTH_ORDINARY);
}

/* Where a commit has no room for all, the newest are kept: of the sent hits, or of each local kind. */
static void write_sample(struct single_writer *writer, struct maxima *maxima, const struct batch_part *part,
			 uint64_t room)
{
	uint64_t left[N_KIND_GROUPS] = { 0 };

	for (size_t i = 0; i < part->n_singles; i++)
		left[group_of_kind(part->singles[i].hit.kind)]++;
	for (size_t i = 0; i < part->n_singles; i++) {
		const struct single *single = &part->singles[i];
		bool has_room = left[group_of_kind(single->hit.kind)]-- <= room;

		if (has_room || !(single->news & NEWS_HIT))
			write_single(writer, maxima, single);
	}
}

static void write_maxima(struct single_writer *writer, const struct maxima *maxima)
{
	for (size_t i = 0; i < maxima->count; i++) {
		const struct listed_maximum *listed = &maxima->list[i];

		if (listed->maximum->state == MAXIMUM_NEW)
			add(writer, &listed->maximum->key, listed->hit, WORTH_MAXIMUM);
		else if (listed->maximum->state == MAXIMUM_IN_DOUBT)
			promote_or_add(writer, listed->hit, WORTH_MAXIMUM);
	}
}

void write_singles(struct single_writer *writer, const struct batch *batch)
{
	uint64_t stored_until_ns = transaction_run(writer->transaction, writer->statements[LATEST_TIME]);

	for (enum hit_class class = 0; class < N_CLASSES; class ++) {
		const struct class_budget *budget = &writer->budget->of[class];
		AUTO(table) by_key = table_new(sizeof(struct hit_key), sizeof(struct maximum), SIZE_MAX);
		struct maxima maxima = { .by_key = by_key, .stored_until_ns = stored_until_ns };

		list_maxima(writer, &maxima, &batch->of[class], budget->rows_per_commit);
		write_sample(writer, &maxima, &batch->of[class], budget->singles_per_commit);
		write_maxima(writer, &maxima);
		free(maxima.list);
	}
	row_queue_flush(writer->queue);
}

void write_neighbourhoods(struct single_writer *writer, const struct batch *batch)
{
	uint64_t room = writer->budget->neighbours_per_commit;

	for (const struct neighbourhood *hood = batch->neighbourhoods;
	     hood < batch->neighbourhoods + batch->n_neighbourhoods; hood++) {
		if (hood->n_hits >= room)
			continue;
		room -= hood->n_hits + 1;
		for (size_t i = 0; i < hood->n_hits; i++)
			promote_or_add(writer, &hood->hits[i].hit, WORTH_NOTABLE);
		transaction_run(writer->transaction,
				db_bind(writer->statements[ADD_WHOLE_PERIOD], "nnnnn", (uint64_t)hood->cpu,
					hood->from_ns, hood->to_ns,
					hood->n_hits ? hood->hits[0].hit.time_ns : hood->from_ns,
					(uint64_t)hood->n_hits));
	}
	row_queue_flush(writer->queue);
}
