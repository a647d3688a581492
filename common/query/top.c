// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/top.h"

#include "common/base/table.h"
#include "common/query/listing.h"
#include "common/query/scan.h"
#include "common/query/window.h"

struct group_key {
	uint64_t cpu;
	struct sender sender;
};

struct group {
	struct group_key key;
	struct totals totals;
};

struct grouping {
	struct query *query;
	const enum field *by;
	size_t n_by;
	struct table *groups;
};

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct grouping *grouping = context;
	struct query *query = grouping->query;
	struct group_key key = { 0 };

	for (const enum field *by = grouping->by; by < grouping->by + grouping->n_by; by++)
		if (*by == FIELD_CPU)
			key.cpu = bucket->cpu;
		else
			key.sender.field[*by] = bucket->sender->field[*by];

	struct group *group = table_put(grouping->groups, &key);

	if (!group)
		return fail(query->error, -E2BIG,
			    "the answer has more than %d rows; group by fewer fields, filter, or shorten the "
			    "window",
			    QUERY_ROWS_MAX);
	totals_add(&group->totals, &bucket->totals);
	return 0;
}

static json_object *group_cell(const void *row, const char *key)
{
	const struct group *group = row;
	const struct totals *totals = &group->totals;
	const struct number_cell numbers[] = {
		{ "hits", true, totals->hits },
		{ "ipis", true, totals->ipis },
		{ "cpu", true, group->key.cpu },
		{ "stolen_ns", totals->has_cost, totals->stolen_ns },
		{ "max_ns", totals->has_cost, totals->max_ns },
		{ "first_usec", true, totals->first_usec },
		{ "last_usec", true, totals->last_usec },
		{ "pid", totals->pid, totals->pid },
		{ "tid", totals->tid, totals->tid },
		{ 0 },
	};

	return pick_cell(key, numbers, &group->key.sender);
}

/* Pages and repeated queries need rows that tie to come in one order, whichever tiers were read. */
static int compare_groups(const void *left, const void *right)
{
	const struct group_key *a = *(const struct group_key *const *)left;
	const struct group_key *b = *(const struct group_key *const *)right;
	int order = COMPARE(a->cpu, b->cpu)
			    ?: COMPARE(((const struct group *)b)->totals.hits,
				       ((const struct group *)a)->totals.hits);

	for (size_t i = 0; order == 0 && i < N_FIELDS; i++)
		order = strcmp(a->sender.field[i] ?: "", b->sender.field[i] ?: "");
	return order;
}

int top_answer(struct query *query, const struct top_source *source)
{
	static const char *const totals[] = { "hits",       "ipis",      "stolen_ns", "max_ns",
					      "first_usec", "last_usec", "pid",       "tid" };
	AUTO(table) groups = table_new(sizeof(struct group_key), sizeof(struct group), QUERY_ROWS_MAX);
	struct listing listing = { .default_sort = source->default_sort, .cell = group_cell };
	struct grouping grouping = { query, query->request->by, query->request->n_by, groups };

	if (grouping.n_by == 0) {
		grouping.by = source->default_by;
		grouping.n_by = source->n_default_by;
	}

	int r = source->scan(query, source->records, add_bucket, &grouping);

	if (r < 0)
		return r;
	for (size_t i = 0; i < grouping.n_by; i++)
		listing_add_column(&listing, fields[grouping.by[i]].key);
	FOREACH (key, totals)
		listing_add_column(&listing, *key);

	AUTO(memory) rows = listing.rows = NEW(void *, table_count(groups));

	TABLE_FOREACH (struct group, group, groups)
		listing.rows[listing.n_rows++] = group;
	if (source->default_sort)
		qsort(listing.rows, listing.n_rows, sizeof(*listing.rows), compare_groups);
	return listing_answer(query, &listing);
}

static int scan_stored(struct query *query, UNUSED const void *records, bucket_visitor *visit, void *context)
{
	return scan_buckets(query, visit, context);
}

int query_top(struct query *query)
{
	static const enum field default_by[] = { FIELD_CPU,  FIELD_KIND, FIELD_FUNCTION,
						 FIELD_COMM, FIELD_UNIT, FIELD_CAUSE };
	static const struct top_source source = { scan_stored, NULL, default_by, ARRAY_SIZE(default_by),
						  "hits" };

	return window_coarsen_end(query) ?: top_answer(query, &source);
}
