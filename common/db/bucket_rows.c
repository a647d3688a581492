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

/* A run of visit_rows(). */
struct walk {
	row_visitor *visit;
	void *context;
	int result;
};

static const char walk_type[] = "ipid walk";

/* The arguments of visit_rows(). Those that nobody needs are left off its end. */
enum {
	ARG_WALK,
	/* With the table's last column first, SQLite parses a row's header in one go. */
	ARG_INTERRUPTS,
	ARG_CPU,
	ARG_SENDER,
	ARG_HITS,
	ARG_IPIS,
	ARG_FIRST_USEC,
	ARG_LAST_USEC,
	ARG_PID,
	ARG_TID,
	ARG_STOLEN_NS,
	ARG_MAX_NS,
	ARG_HISTOGRAMS,
	ARG_START_USEC,
	ARG_ISOLATED,
	N_ARGS,
};

static uint64_t number_of(sqlite3_value *value)
{
	return (uint64_t)sqlite3_value_int64(value);
}

static bool is_null(sqlite3_value *value)
{
	return sqlite3_value_type(value) == SQLITE_NULL;
}

static struct bucket_row read_row(int n_values, sqlite3_value **values)
{
	struct bucket_row row;
	struct totals *totals = &row.totals;

	row.key.start_usec = n_values == N_ARGS ? number_of(values[ARG_START_USEC]) : 0;
	row.key.cpu = number_of(values[ARG_CPU]);
	row.key.sender = number_of(values[ARG_SENDER]);
	row.key.isolated = n_values == N_ARGS ? number_of(values[ARG_ISOLATED]) : 0;
	totals->hits = number_of(values[ARG_HITS]);
	totals->ipis = number_of(values[ARG_IPIS]);
	totals->first_usec = number_of(values[ARG_FIRST_USEC]);
	totals->last_usec = number_of(values[ARG_LAST_USEC]);
	totals->pid = (uint32_t)number_of(values[ARG_PID]);
	totals->tid = (uint32_t)number_of(values[ARG_TID]);
	totals->stolen_ns = number_of(values[ARG_STOLEN_NS]);
	totals->max_ns = number_of(values[ARG_MAX_NS]);
	totals->has_cost = totals->stolen_ns || !is_null(values[ARG_STOLEN_NS]);
	totals->interrupts = number_of(values[ARG_INTERRUPTS]);
	if (totals->interrupts == 0 && is_null(values[ARG_INTERRUPTS]))
		totals->interrupts = totals->ipis;
	/* Fetching a blob can change its size, so that comes second. */
	row.histograms = n_values > ARG_HISTOGRAMS ? sqlite3_value_blob(values[ARG_HISTOGRAMS]) : NULL;
	row.histograms_size = row.histograms ? (size_t)sqlite3_value_bytes(values[ARG_HISTOGRAMS]) : 0;
	return row;
}

static void visit_row(sqlite3_context *context, int n_values, sqlite3_value **values)
{
	struct walk **walk = must(sqlite3_aggregate_context(context, sizeof(*walk)));

	if (!*walk && !(*walk = sqlite3_value_pointer(values[ARG_WALK], walk_type))) {
		sqlite3_result_error_code(context, SQLITE_MISUSE);
		return;
	}

	struct bucket_row row = read_row(n_values, values);

	if (((*walk)->result = (*walk)->visit((*walk)->context, &row)) != 0)
		sqlite3_result_error_code(context, SQLITE_ABORT);
}

static void end_visits(UNUSED sqlite3_context *context)
{
}

int bucket_rows_register(sqlite3 *db, struct error *error)
{
	int result = sqlite3_create_function(db, "visit_rows", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
					     NULL, visit_row, end_visits);

	return result == SQLITE_OK ? 0 : db_fail(db, error);
}

/*
 * An aggregate function gets a row for less than stepping to it and fetching its columns takes. The
 * rows come in the order of the table's key, its only index. In `starts`, ?2 and ?3 are the range's ends.
 */
static int select_rows(sqlite3 *db, const struct row_range *range, const char *starts, bool with_whole_key,
		       struct walk walk, struct error *error)
{
	const char *histograms = with_whole_key ? ", NULL" : "";
	AUTO(string) text = xasprintf(
		"SELECT visit_rows(?4, interrupts, cpu, sender, hits, ipis, first_usec, last_usec, pid, tid,"
		" stolen_ns, max_ns%s%s) FROM @buckets WHERE span_usec = ?1 AND %s%s",
		range->with_histograms ? ", histograms" : histograms,
		with_whole_key ? ", start_usec, isolated" : "", starts,
		range->only_isolated ? " AND isolated" : "");
	AUTO(string) sql = sql_for_class(range->class, text);
	AUTO(statement) rows = db_prepare(db, sql);
	struct error own;

	if (db_bind(rows, "nnn", range->span_usec, range->from_usec, range->to_usec))
		sqlite3_bind_pointer(rows, 4, &walk, walk_type, NULL);

	int r = db_step(db, rows, &own);

	if (r < 0 && walk.result == 0)
		*error = own;
	return walk.result ?: MIN(r, 0);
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
	if (!sum->histograms || size > sum->histograms_size)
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
	struct row_range seconds = { range->class,
				     tier_span_usec[0],
				     roundup(range->from_usec, range->span_usec),
				     roundup(range->to_usec, range->span_usec),
				     range->with_histograms,
				     range->only_isolated };

	merging->span_usec = range->span_usec;
	merging->sums = keyed_array_new(offsetof(struct sum, key), sizeof(struct row_key), INT32_MAX);

	int r = select_rows(db, &seconds,
			    "start_usec IN"
			    " (SELECT start_usec FROM @unrolled WHERE start_usec >= ?2 AND start_usec < ?3)",
			    true, (struct walk){ add_second, merging, 0 }, error);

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
	struct walk walk = merging.count ? (struct walk){ visit_stored, &merging, 0 }
					 : (struct walk){ visit, context, 0 };

	r = r
		    ?: select_rows(db, range, "start_usec >= ?2 AND start_usec < ?3", merging.count > 0, walk,
				   error);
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
