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
	N_STATEMENTS,
};

/* In the statements for one hit, the measures are the parameters from here on, in their order. */
#define FIRST_MEASURE_PARAMETER 13
#define SAME_HIT "time_ns = ?1 AND cpu = ?2 AND sender = ?3"

struct single_writer {
	struct transaction *transaction;
	const struct budget *budget;
	struct name_writer *names;
	sqlite3_stmt *statements[N_STATEMENTS];
};

struct minute_key {
	uint64_t cpu, minute;
};

struct slowest_of_minute {
	struct minute_key key;
	const struct hit *hit;
};

static char *sql_for(enum statement which)
{
	AUTO(string) columns = xstrdup("ipi, interrupt");
	AUTO(string) values = xstrdup("?4, nullif(?10, ?4)");

	for (int measure = 0; measure < N_MEASURES; measure++)
		if (measure_info[measure].stored & IN_SINGLE_HITS) {
			append(&columns, ", %s", measure_info[measure].column);
			append(&values, ", ?%d", FIRST_MEASURE_PARAMETER + measure);
		}
	switch (which) {
	case ADD:
		return xasprintf(
			"INSERT INTO events (time_ns, cpu, sender, isolated, sender_cpu, pid, tid, stack,"
			" local, worth, %s) VALUES (?1, ?2, ?3, ?5, ?6, nullif(?7, 0), nullif(?8, 0),"
			" nullif(?9, 0), ?11, ?12, %s)",
			columns, values);
	case AMEND:
		return xasprintf("UPDATE events SET (%s) = (%s) WHERE " SAME_HIT, columns, values);
	case PROMOTE:
		return xasprintf("UPDATE events SET (worth, %s) = (max(worth, ?12), %s) WHERE id = (SELECT id"
				 " FROM events WHERE " SAME_HIT
				 " AND (stolen_ns IS NULL OR stolen_ns = ?%d))",
				 columns, values, FIRST_MEASURE_PARAMETER + MEASURE_STOLEN);
	default:
		return xstrdup("REPLACE INTO whole_periods (cpu, start_ns, end_ns, first_ns, hits)"
			       " VALUES (?, ?, ?, ?, ?)");
	}
}

int single_writer_new(struct transaction *transaction, const struct budget *budget, struct name_writer *names,
		      struct single_writer **ret, struct error *error)
{
	struct single_writer *writer = NEW(struct single_writer, 1);

	*writer = (struct single_writer){ transaction, budget, names, { 0 } };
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

static void run(struct single_writer *writer, enum statement which, const struct hit *hit,
		enum single_worth worth)
{
	uint64_t sender = write_sender(writer->names, hit_class(hit), &hit->sender).id;
	uint64_t stack = which == ADD ? write_stack(writer->names, hit->stack) : 0;
	sqlite3_stmt *statement = writer->statements[which];

	/* An update has no use for some of the values, and SQLite ignores them. */
	db_bind(statement, "nnnnnnnnnnnn", hit->time_ns, (uint64_t)hit->cpu, sender, (uint64_t)hit->ipi,
		(uint64_t)hit->isolated, (uint64_t)hit->sender_cpu, (uint64_t)hit->pid, (uint64_t)hit->tid,
		stack, (uint64_t)hit->interrupt, (uint64_t)(hit_class(hit) == CLASS_LOCAL), (uint64_t)worth);
	for (int measure = 0; measure < N_MEASURES; measure++)
		if (hit_has(hit, (enum measure)measure))
			sqlite3_bind_int64(statement, FIRST_MEASURE_PARAMETER + measure,
					   (sqlite3_int64)hit->ns[measure]);
		else
			sqlite3_bind_null(statement, FIRST_MEASURE_PARAMETER + measure);
	transaction_run(writer->transaction, statement);
}

static void promote_or_add(struct single_writer *writer, const struct hit *hit, enum single_worth worth)
{
	run(writer, PROMOTE, hit, worth);
	if (sqlite3_changes(writer->transaction->db) == 0)
		run(writer, ADD, hit, worth);
}

/* Where a commit has no room for all, the newest are kept: of the sent hits, or of each local kind. */
static void write_sample(struct single_writer *writer, const struct batch_part *part, uint64_t room)
{
	uint64_t left[N_KIND_GROUPS] = { 0 };

	for (size_t i = 0; i < part->n_singles; i++)
		left[group_of_kind(part->singles[i].hit.kind)]++;
	for (size_t i = 0; i < part->n_singles; i++) {
		const struct single *single = &part->singles[i];
		bool has_room = left[group_of_kind(single->hit.kind)]-- <= room;

		if (!(single->news & NEWS_HIT))
			run(writer, AMEND, &single->hit, WORTH_ORDINARY);
		else if (has_room)
			run(writer, ADD, &single->hit, WORTH_ORDINARY);
	}
}

/* As many buckets as keep their senders have their slowest hit. Of the rest, each CPU and minute has. */
static void write_maxima(struct single_writer *writer, const struct batch_part *part, uint64_t room)
{
	AUTO(table) minutes =
		table_new(sizeof(struct minute_key), sizeof(struct slowest_of_minute), SIZE_MAX);
	uint64_t n_buckets = 0;

	TABLE_FOREACH (struct batch_bucket, bucket, part->buckets) {
		const struct hit *hit = bucket->slowest;

		if (n_buckets++ < room && hit) {
			promote_or_add(writer, hit, WORTH_MAXIMUM);
		} else if (hit) {
			struct slowest_of_minute *slowest =
				table_put(minutes, &(struct minute_key){ hit->cpu, bucket->key.start_usec /
											   USEC_PER_MINUTE });

			if (!slowest->hit || hit->ns[MEASURE_STOLEN] > slowest->hit->ns[MEASURE_STOLEN])
				slowest->hit = hit;
		}
	}
	TABLE_FOREACH (struct slowest_of_minute, slowest, minutes)
		promote_or_add(writer, slowest->hit, WORTH_MAXIMUM);
}

void write_singles(struct single_writer *writer, const struct batch *batch, enum hit_class class)
{
	const struct class_budget *budget = &writer->budget->of[class];

	write_sample(writer, &batch->of[class], budget->singles_per_commit);
	write_maxima(writer, &batch->of[class], budget->rows_per_commit);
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
}
