// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/top.h"

#include "common/base/keyed_array.h"
#include "common/base/table.h"
#include "common/query/kept.h"
#include "common/query/listing.h"
#include "common/query/missing_features.h"
#include "common/query/scan.h"
#include "common/query/single_hits.h"
#include "common/query/window.h"

#define STACK_CACHE_MAX 16384

/* What a group's key holds as text beside fields. The ids are in decimal. */
enum {
	PART_PID = N_FIELDS + SINGLE_PID,
	PART_TID = N_FIELDS + SINGLE_TID,
	PART_STACK = N_FIELDS + SINGLE_STACK,
	PART_USER_STACK,
	N_PARTS,
};

/* All that follows `totals` is its key. */
struct group {
	struct totals totals;
	uint32_t cpu;
	/* A bit for each field or part that has a place in `names`, which are in the order of the bits. */
	uint32_t fields;
	const char *names[];
};

_Static_assert(N_PARTS < 32, "a group has a bit for each field");

struct grouping {
	struct query *query;
	bool by_cpu;
	/* The group that is looked for. */
	struct group *wanted;
	struct keyed_array *groups;
	struct table *stacks;
};

struct known_stack {
	struct stack_ref stack;
	const char *text;
};

static size_t count_names(const struct group *group)
{
	return (size_t)__builtin_popcount(group->fields);
}

/* A stored stack and a recorded one are the same if their texts are. */
static int read_part(const struct grouping *grouping, const struct single_hit *hit, int part,
		     const char **ret)
{
	if (part == PART_PID || part == PART_TID) {
		AUTO(string) id = xasprintf("%010" PRIu32, part == PART_PID ? hit->pid : hit->tid);

		*ret = names_intern(grouping->query->names, id);
		return 0;
	}

	struct known_stack *known =
		table_put_evicting(grouping->stacks, part == PART_STACK ? &hit->stack : &hit->user_stack);
	int r = known->text ? 0 : stack_read_text(grouping->query, known->stack, &known->text);

	*ret = known->text;
	return r;
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct grouping *grouping = context;
	struct query *query = grouping->query;
	struct group *wanted = grouping->wanted;

	wanted->cpu = grouping->by_cpu ? bucket->cpu : 0;
	for (uint32_t left = wanted->fields, n = 0; left; left &= left - 1, n++) {
		int part = __builtin_ctz(left), r;

		if (part < N_FIELDS)
			wanted->names[n] = bucket->sender->field[part];
		else if ((r = read_part(grouping, bucket->hit, part, &wanted->names[n])) < 0)
			return r;
	}

	struct group *group = keyed_array_put(grouping->groups, &wanted->cpu);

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
		{ "interrupts", true, totals->interrupts },
		{ "cpu", true, group->cpu },
		{ "stolen_ns", totals->has_cost, totals->stolen_ns },
		{ "max_ns", totals->has_cost, totals->max_ns },
		{ "first_usec", true, totals->first_usec },
		{ "last_usec", true, totals->last_usec },
		{ "pid", totals->pid, totals->pid },
		{ "tid", totals->tid, totals->tid },
		{ 0 },
	};
	json_object *number = pick_cell(key, numbers, NULL);

	for (uint32_t left = group->fields, n = 0; !number && left; left &= left - 1, n++) {
		int part = __builtin_ctz(left);

		if (part < N_FIELDS && group->names[n] && streq(fields[part].key, key))
			return field_to_json((enum field)part, group->names[n]);
		if (part >= PART_STACK && streq(key, part == PART_STACK ? "stack" : "user_stack"))
			return stack_split(group->names[n]);
	}
	return number;
}

/* Pages and repeated queries need rows that tie to come in one order, whichever tiers were read. */
static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	int order = COMPARE(a->cpu, b->cpu) ?: COMPARE(b->totals.hits, a->totals.hits);

	for (size_t i = 0, n = count_names(a); order == 0 && i < n; i++)
		if (a->names[i] != b->names[i])
			order = strcmp(a->names[i] ?: "", b->names[i] ?: "");
	return order;
}

int top_answer(struct query *query, const struct top_source *source)
{
	static const char *const totals[] = { "hits",      "ipis", "stolen_ns", "max_ns",    "first_usec",
					      "last_usec", "pid",  "tid",       "interrupts" };
	unsigned int by_singles = query->request->by_singles;
	bool is_default = !query->request->n_by && !by_singles;
	const enum field *by = is_default ? source->default_by : query->request->by;
	size_t n_by = is_default ? source->n_default_by : query->request->n_by;
	size_t n_early = n_by - (is_default ? source->n_later : 0);
	struct listing listing = { .default_sort = source->default_sort,
				   .cell = group_cell,
				   .break_tie = source->default_sort ? compare_groups : NULL };
	AUTO(memory) wanted = NEW(char, sizeof(struct group) + N_PARTS * sizeof(const char *));
	AUTO(table) stacks = table_new(sizeof(struct stack_ref), sizeof(struct known_stack), STACK_CACHE_MAX);
	struct grouping grouping = { .query = query, .wanted = wanted, .stacks = stacks };

	for (size_t i = 0; i < n_by; i++) {
		if (i < n_early)
			listing_add_column(&listing, fields[by[i]].key);
		if (by[i] == FIELD_CPU)
			grouping.by_cpu = true;
		else
			grouping.wanted->fields |= 1U << by[i];
	}
	FOREACH (key, totals)
		listing_add_column(&listing, *key);
	for (size_t i = n_early; i < n_by; i++)
		listing_add_column(&listing, fields[by[i]].key);
	grouping.wanted->fields |= by_singles << PART_PID;
	if (by_singles & 1U << SINGLE_STACK) {
		grouping.wanted->fields |= 1U << PART_USER_STACK;
		listing_add_column(&listing, "stack");
		listing_add_column(&listing, "user_stack");
	}

	size_t value_size = offsetof(struct group, cpu);
	size_t size = sizeof(struct group) + count_names(grouping.wanted) * sizeof(const char *);
	AUTO(keyed_array) groups = grouping.groups =
		keyed_array_new(value_size, size - value_size, QUERY_ROWS_MAX);
	int r = source->scan(query, source->records, add_bucket, &grouping);

	if (r < 0)
		return r;

	AUTO(memory) rows = listing.rows = NEW(void *, keyed_array_count(groups));

	for (; listing.n_rows < keyed_array_count(groups); listing.n_rows++)
		listing.rows[listing.n_rows] = keyed_array_at(groups, listing.n_rows);
	return listing_answer(query, &listing);
}

struct stored_scan {
	bucket_visitor *visit;
	void *context;
	struct cost_evidence evidence;
};

static int visit_stored(void *context, const struct bucket *bucket)
{
	struct stored_scan *scan = context;

	cost_evidence_add(&scan->evidence, bucket);
	return scan->visit(scan->context, bucket);
}

static int scan_stored(struct query *query, UNUSED const void *records, bucket_visitor *visit, void *context)
{
	struct stored_scan scan = { .visit = visit, .context = context };

	return scan_buckets(query, visit_stored, &scan)
		       ?: missing_features_remark_on_cost(query, &scan.evidence);
}

int query_top(struct query *query)
{
	static const enum field default_by[] = { FIELD_CPU,  FIELD_KIND,  FIELD_FUNCTION,  FIELD_COMM,
						 FIELD_UNIT, FIELD_CAUSE, FIELD_NAMESPACE, FIELD_POD_NAME };
	static const struct top_source source = { scan_stored, NULL, default_by, ARRAY_SIZE(default_by),
						  "hits",      2 };

	bool may_read_singles = request_needs_singles(query->request) || query->request->exact;
	int r = may_read_singles ? kept_choose_source(query) : window_coarsen_end(query);

	return r ?: top_answer(query, &source);
}
