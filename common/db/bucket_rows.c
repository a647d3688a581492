// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/bucket_rows.h"

#include "common/base/keyed_array.h"
#include "common/db/schema.h"
#include "common/model/histogram.h"

/* Its key comes last, as a keyed array has it. */
struct sum {
	struct totals totals;
	uint8_t *histograms;
	size_t histograms_size;
	struct row_key key;
};

/* The unrolled rows of a range, added up, and then handed over among the stored ones. */
struct merging {
	uint64_t span_usec;
	struct keyed_array *sums;
	struct sum **sorted;
	size_t count, next;
	row_visitor *visit;
	void *context;
};

static struct bucket_row read_row(sqlite3_stmt *statement, bool with_histograms)
{
	struct bucket_row row = {
		.key = { db_number(statement, 0), db_number(statement, 1), db_number(statement, 2),
			 db_number(statement, 3) },
		.totals = { .hits = db_number(statement, 4),
			    .ipis = db_number(statement, 5),
			    .first_usec = db_number(statement, 6),
			    .last_usec = db_number(statement, 7),
			    .pid = (uint32_t)db_number(statement, 8),
			    .tid = (uint32_t)db_number(statement, 9),
			    .stolen_ns = db_number(statement, 10),
			    .max_ns = db_number(statement, 11),
			    .interrupts = db_number(statement, 12) },
	};

	row.totals.has_cost = row.totals.stolen_ns || !db_is_null(statement, 10);
	if (with_histograms) {
		/* Fetching a blob can change its size, so that comes second. */
		row.histograms = sqlite3_column_blob(statement, 13);
		row.histograms_size = (size_t)sqlite3_column_bytes(statement, 13);
	}
	return row;
}

/* In `condition`, ?1 is the range's span, and ?2 and ?3 are its ends. */
static int select_rows(sqlite3 *db, const struct row_range *range, const char *condition, row_visitor *visit,
		       void *context, struct error *error)
{
	AUTO(string) text = xasprintf(
		"SELECT start_usec, cpu, sender, isolated, hits, ipis, first_usec, last_usec, pid, tid,"
		" stolen_ns, max_ns, ifnull(interrupts, ipis)%s FROM @buckets WHERE %s ORDER BY 1, 2, 3, 4",
		range->with_histograms ? ", histograms" : "", condition);
	AUTO(string) sql = sql_for_class(range->class, text);
	AUTO(statement) rows = db_prepare(db, sql);
	int r;

	db_bind(rows, "nnn", range->span_usec, range->from_usec, range->to_usec);
	while ((r = db_step(db, rows, error)) > 0) {
		struct bucket_row row = read_row(rows, range->with_histograms);

		if ((r = visit(context, &row)) != 0)
			break;
	}
	return r;
}

/* A damaged blob stands for the sum, so that the queries that read it report it. */
static void add_histograms(struct sum *sum, const uint8_t *blob, size_t size)
{
	uint8_t room[HISTOGRAMS_BLOB_MAX];

	if (size == 0)
		return;
	if (sum->histograms) {
		struct blob both =
			histograms_add_blobs((struct blob){ sum->histograms, sum->histograms_size },
					     (struct blob){ blob, size }, room);

		if (both.data == sum->histograms)
			return;
		blob = both.data;
		size = both.size;
	}
	if (size > sum->histograms_size)
		sum->histograms = must(realloc(sum->histograms, size));
	memcpy(sum->histograms, blob, size);
	sum->histograms_size = size;
}

static int add_second(void *context, const struct bucket_row *row)
{
	struct merging *merging = context;
	struct row_key key = row->key;

	key.start_usec -= key.start_usec % merging->span_usec;

	struct sum *sum = must(keyed_array_put(merging->sums, &key));

	totals_add(&sum->totals, &row->totals);
	add_histograms(sum, row->histograms, row->histograms_size);
	return 0;
}

static int compare_keys(const struct row_key *a, const struct row_key *b)
{
	int order = COMPARE(a->start_usec, b->start_usec) ?: COMPARE(a->cpu, b->cpu);

	return order ?: COMPARE(a->sender, b->sender) ?: COMPARE(a->isolated, b->isolated);
}

static int compare_sums(const void *left, const void *right)
{
	return compare_keys(&(*(struct sum *const *)left)->key, &(*(struct sum *const *)right)->key);
}

/* A second belongs to the range if the start of its coarser bucket does. */
static int read_unrolled(sqlite3 *db, const struct row_range *range, struct merging *merging,
			 struct error *error)
{
	struct row_range seconds = { range->class, tier_span_usec[0],
				     roundup(range->from_usec, range->span_usec),
				     roundup(range->to_usec, range->span_usec), range->with_histograms };

	merging->span_usec = range->span_usec;
	merging->sums = keyed_array_new(offsetof(struct sum, key), sizeof(struct row_key), INT32_MAX);

	int r = select_rows(db, &seconds,
			    "span_usec = ?1 AND start_usec IN"
			    " (SELECT start_usec FROM @unrolled WHERE start_usec >= ?2 AND start_usec < ?3)",
			    add_second, merging, error);

	merging->sorted = NEW(struct sum *, keyed_array_count(merging->sums));
	for (; merging->count < keyed_array_count(merging->sums); merging->count++)
		merging->sorted[merging->count] = keyed_array_at(merging->sums, merging->count);
	qsort(merging->sorted, merging->count, sizeof(struct sum *), compare_sums);
	return r;
}

static void clear_merging(struct merging *merging)
{
	for (size_t i = 0; i < merging->count; i++)
		free(merging->sorted[i]->histograms);
	free(merging->sorted);
	keyed_array_free(merging->sums);
}

static int visit_next_sum(struct merging *merging)
{
	const struct sum *sum = merging->sorted[merging->next++];

	return merging->visit(merging->context, &(struct bucket_row){ sum->key, sum->totals, sum->histograms,
								      sum->histograms_size });
}

static int visit_remaining_sums(struct merging *merging)
{
	int r = 0;

	while (r == 0 && merging->next < merging->count)
		r = visit_next_sum(merging);
	return r;
}

static int visit_stored(void *context, const struct bucket_row *row)
{
	struct merging *merging = context;

	while (merging->next < merging->count) {
		struct sum *sum = merging->sorted[merging->next];
		int order = compare_keys(&sum->key, &row->key);
		struct totals totals = row->totals;

		if (order > 0)
			break;
		if (order == 0) {
			totals_add(&totals, &sum->totals);
			sum->totals = totals;
			add_histograms(sum, row->histograms, row->histograms_size);
		}

		int r = visit_next_sum(merging);

		if (r != 0 || order == 0)
			return r;
	}
	return merging->visit(merging->context, row);
}

int bucket_rows_visit(sqlite3 *db, const struct row_range *range, row_visitor *visit, void *context,
		      struct error *error)
{
	struct merging merging = { .visit = visit, .context = context };
	int r = range->span_usec > tier_span_usec[0] ? read_unrolled(db, range, &merging, error) : 0;

	if (r == 0)
		r = select_rows(db, range, "span_usec = ?1 AND start_usec >= ?2 AND start_usec < ?3",
				visit_stored, &merging, error);
	r = r ?: visit_remaining_sums(&merging);
	clear_merging(&merging);
	return r;
}

int bucket_rows_visit_unrolled(sqlite3 *db, const struct row_range *range, row_visitor *visit, void *context,
			       struct error *error)
{
	struct merging merging = { .visit = visit, .context = context };
	int r = read_unrolled(db, range, &merging, error) ?: visit_remaining_sums(&merging);

	clear_merging(&merging);
	return r;
}
