// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Invariant: the rows of one second are all in the coarser tiers, or none is and `unrolled` lists it. So news
 * for a second that has been rolled up, which comes late or after the clock was set back, goes to every tier.
 */
#include "daemon/storage/bucket_writer.h"

#include "common/base/times.h"
#include "common/db/bucket_rows.h"
#include "common/db/schema.h"
#include "daemon/storage/histogram_sql.h"

enum statement {
	FINEST_SPAN,
	THIN,
	ADD_BUCKETS,
	ADD_INTERRUPTS,
	DEFER_IF_NEW,
	IS_UNROLLED,
	FORGET_UNROLLED,
	N_STATEMENTS,
};

/* clang-format off */
static const char *const statement_sql[N_STATEMENTS] = {
	[FINEST_SPAN] = SQL_FINEST_SPAN_AT,
	[THIN] = SQL_THIN,
	[ADD_BUCKETS] = "INSERT INTO @buckets SELECT c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, bytes, c13"
		" FROM queued WHERE true" SQL_OR_ADD_TO_BUCKET,
	[ADD_INTERRUPTS] = "INSERT INTO @interrupts SELECT c0, c1, c2, c3 FROM queued WHERE true"
		" ON CONFLICT (span_usec, start_usec, cpu) DO UPDATE SET kernel_# = kernel_# + excluded.kernel_#",
	[DEFER_IF_NEW] = "INSERT OR IGNORE INTO @unrolled SELECT ?1"
		" WHERE NOT EXISTS (SELECT 1 FROM @buckets WHERE span_usec = 1000000 AND start_usec = ?1)",
	[IS_UNROLLED] = "SELECT 1 FROM @unrolled WHERE start_usec = ?",
	[FORGET_UNROLLED] = "DELETE FROM @unrolled WHERE start_usec >= 0",
};
/* clang-format on */

struct known_second {
	uint64_t start_usec;
	bool is_unrolled;
};

struct bucket_writer {
	struct transaction *transaction;
	const struct budget *budget;
	struct name_writer *names;
	struct row_queue *queue;
	sqlite3_stmt *statements[N_CLASSES][N_STATEMENTS];
	/* The one that is being written. */
	enum hit_class class;
	/* What the running commit has written to the class's finest tier. */
	struct table *rows, *seconds;
	/* The minute whose finest span was last looked up. */
	uint64_t minute_usec, finest_span_usec;
};

int bucket_writer_new(struct transaction *transaction, const struct budget *budget, struct name_writer *names,
		      struct row_queue *queue, struct bucket_writer **ret, struct error *error)
{
	struct bucket_writer *writer = NEW(struct bucket_writer, 1);
	int r = 0;

	*writer = (struct bucket_writer){
		transaction,
		budget,
		names,
		queue,
		.rows = table_new(sizeof(struct row_key), sizeof(struct row_key), SIZE_MAX),
		.seconds = table_new(sizeof(uint64_t), sizeof(struct known_second), SIZE_MAX),
	};
	for (enum hit_class class = 0; r == 0 && class < N_CLASSES; class ++)
		r = prepare_for_class(transaction->db, class, statement_sql, N_STATEMENTS,
				      writer->statements[class], error);
	if (r < 0)
		bucket_writer_free(writer);
	else
		*ret = writer;
	return r;
}

void bucket_writer_free(struct bucket_writer *writer)
{
	if (!writer)
		return;
	FOREACH (of_class, writer->statements)
		FOREACH (statement, *of_class)
			sqlite3_finalize(*statement);
	table_free(writer->rows);
	table_free(writer->seconds);
	free(writer);
}

static sqlite3_stmt *prepared(const struct bucket_writer *writer, enum statement which)
{
	return writer->statements[writer->class][which];
}

#define RUN(writer, which, ...)                                                                              \
	transaction_run((writer)->transaction, db_bind(prepared((writer), (which)), __VA_ARGS__))

/* A bucket of the finest tier may start at a mark, inside its second. */
static uint64_t start_in_tier(uint64_t start_usec, size_t tier)
{
	return tier == 0 ? start_usec : start_usec - start_usec % tier_span_usec[tier];
}

/*
 * The finest tier that is kept for this time. A commit that has written too many rows, as after a long
 * wait, gives up seconds and then minutes.
 */
static size_t first_tier(struct bucket_writer *writer, uint64_t usec, uint64_t rows_written)
{
	uint64_t minute_usec = start_in_tier(usec, 1);
	size_t tier = MIN(rows_written / (2 * writer->budget->of[writer->class].rows_per_commit), 2);

	if (writer->minute_usec != minute_usec)
		writer->finest_span_usec = RUN(writer, FINEST_SPAN, "n", writer->minute_usec = minute_usec);
	if (tier > 0 && writer->finest_span_usec < tier_span_usec[tier])
		RUN(writer, THIN, "nn", writer->finest_span_usec = tier_span_usec[tier],
		    start_in_tier(usec, tier));
	while (tier + 1 < N_TIERS && tier_span_usec[tier] < writer->finest_span_usec)
		tier++;
	return tier;
}

/* It is first asked before any of the commit's rows of that second is queued. */
static bool is_unrolled(struct bucket_writer *writer, uint64_t start_usec, bool may_defer)
{
	struct known_second *second = table_find(writer->seconds, &start_usec);

	if (second)
		return second->is_unrolled;
	if (may_defer)
		RUN(writer, DEFER_IF_NEW, "n", start_usec);
	second = table_put(writer->seconds, &start_usec);
	return second->is_unrolled = RUN(writer, IS_UNROLLED, "n", start_usec);
}

static void add_to_tier(struct bucket_writer *writer, size_t tier, const struct bucket_row *row)
{
	const struct totals *totals = &row->totals;
	struct queued_row queued = {
		{ tier_span_usec[tier], start_in_tier(row->key.start_usec, tier), row->key.cpu,
		  row->key.sender, row->key.isolated, totals->hits, totals->ipis, totals->first_usec,
		  totals->last_usec, totals->pid, totals->tid, totals->stolen_ns, totals->max_ns,
		  totals->interrupts },
		(totals->pid ? 0 : 1U << 9) | (totals->tid ? 0 : 1U << 10) |
			(totals->has_cost ? 0 : 1U << 11 | 1U << 12),
	};

	row_queue_add(writer->queue, prepared(writer, ADD_BUCKETS), &queued, row->histograms,
		      row->histograms_size);
}

/* Returns whether it is left unrolled. */
static bool write_bucket(struct bucket_writer *writer, const struct batch_bucket *bucket, size_t n_buckets)
{
	const struct bucket_key *key = &bucket->key;
	uint64_t room = writer->budget->of[writer->class].rows_per_commit;
	struct stored_sender sender =
		table_count(writer->rows) < room
			? write_sender(writer->names, writer->class, &key->sender)
			: write_folded_sender(writer->names, writer->class, &key->sender);
	uint8_t blob[HISTOGRAMS_BLOB_MAX];
	struct bucket_row row = { { key->start_usec, key->cpu, sender.id, key->isolated },
				  bucket->totals,
				  blob,
				  histograms_encode(&bucket->histograms, blob) };

	if (sender.is_folded)
		row.totals.pid = row.totals.tid = 0;
	if (n_buckets >= room)
		(void)table_put(writer->rows, &(struct row_key){ key->start_usec, key->cpu, sender.id, 0 });

	size_t tier = first_tier(writer, key->start_usec, table_count(writer->rows));
	bool is_deferred =
		tier == 0 && is_unrolled(writer, key->start_usec, n_buckets >= DEFERRED_BUCKETS_MIN);

	for (; tier < (is_deferred ? 1 : N_TIERS); tier++)
		add_to_tier(writer, tier, &row);
	return is_deferred;
}

static void write_interrupts(struct bucket_writer *writer, const struct batch_part *part)
{
	uint64_t number = 0;

	TABLE_FOREACH (struct batch_interrupts, entry, part->interrupts)
		for (size_t tier = first_tier(writer, entry->key.start_usec, number++ / 4); tier < N_TIERS;
		     tier++) {
			struct queued_row row = { .values = { tier_span_usec[tier],
							      start_in_tier(entry->key.start_usec, tier),
							      entry->key.cpu, entry->counted } };

			row_queue_add(writer->queue, prepared(writer, ADD_INTERRUPTS), &row, NULL, 0);
		}
}

uint64_t write_counts(struct bucket_writer *writer, const struct batch *batch, enum hit_class class)
{
	const struct batch_part *part = &batch->of[class];
	uint64_t n_deferred = 0;

	writer->class = class;
	writer->minute_usec = UINT64_MAX;
	TABLE_FOREACH (struct batch_bucket, bucket, part->buckets)
		n_deferred += write_bucket(writer, bucket, table_count(part->buckets));
	write_interrupts(writer, part);
	row_queue_flush(writer->queue);
	table_clear(writer->rows);
	table_clear(writer->seconds);
	return n_deferred;
}

static int roll_up_row(void *context, const struct bucket_row *row)
{
	struct bucket_writer *writer = context;

	for (size_t tier = 1; tier < N_TIERS; tier++)
		add_to_tier(writer, tier, row);
	return writer->transaction->result;
}

void roll_up_seconds(struct bucket_writer *writer, enum hit_class class)
{
	struct transaction *transaction = writer->transaction;
	struct row_range all = { class, tier_span_usec[1], 0, INT64_MAX / 2, true, false };

	writer->class = class;
	if (transaction->result == 0)
		transaction->result = bucket_rows_visit_unrolled(transaction->db, &all, roll_up_row, writer,
								 &transaction->error);
	row_queue_flush(writer->queue);
	(void)transaction_run(transaction, prepared(writer, FORGET_UNROLLED));
}
