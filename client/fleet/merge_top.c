// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/fleet/merge_top.h"

#include "common/base/hash.h"
#include "common/base/keyed_array.h"
#include "common/base/rows.h"
#include "common/model/totals.h"
#include "common/query/listing.h"
#include "common/query/query.h"

struct group {
	struct totals totals;
	struct spread spread;
	/* Its key. A stack is too long to be one itself. */
	XXH128_hash_t digest;
};

struct top_sums {
	json_object *keys;
	struct keyed_array *groups;
	/* The values of each group's keys, at the same index. */
	struct packed_rows *values;
	bool is_partly_timed;
};

struct top_sums *top_sums_new(json_object *keys)
{
	struct top_sums *sums = NEW(struct top_sums, 1);

	sums->keys = json_object_get(keys);
	sums->groups = keyed_array_new(offsetof(struct group, digest), sizeof(XXH128_hash_t), QUERY_ROWS_MAX);
	sums->values = packed_rows_new();
	JSON_FOREACH (key, keys)
		packed_rows_add_column(sums->values, json_object_get_string(key));
	return sums;
}

void top_sums_free(struct top_sums *sums)
{
	if (!sums)
		return;
	json_object_put(sums->keys);
	keyed_array_free(sums->groups);
	packed_rows_free(sums->values);
	free(sums);
}

static XXH128_hash_t digest_keys(json_object *keys, json_object *row)
{
	AUTO(json) values = json_new_array();

	JSON_FOREACH (key, keys)
		json_push(values, object_cell(row, json_object_get_string(key)));

	const char *text = json_serialize(values);

	return XXH3_128bits(text, strlen(text));
}

static struct totals read_totals(json_object *row)
{
	return (struct totals){
		.hits = json_number(row, "hits"),
		.ipis = json_number(row, "ipis"),
		.interrupts = json_number(row, "interrupts"),
		.first_usec = json_number(row, "first_usec"),
		.last_usec = json_number(row, "last_usec"),
		.stolen_ns = json_number(row, "stolen_ns"),
		.max_ns = json_number(row, "max_ns"),
		.pid = (uint32_t)json_number(row, "pid"),
		.tid = (uint32_t)json_number(row, "tid"),
		.has_cost = json_get(row, "stolen_ns"),
	};
}

int top_sums_add(struct top_sums *sums, json_object *rows, const char *host, struct error *error)
{
	for (size_t i = 0; i < rows_count(rows); i++) {
		AUTO(json) row = rows_get(rows, i);
		XXH128_hash_t digest = digest_keys(sums->keys, row);
		struct group *group = keyed_array_put(sums->groups, &digest);
		struct totals totals = read_totals(row);

		if (!group)
			return fail(error, -E2BIG,
				    "the hosts together have more than %d groups; group by fewer fields, "
				    "filter, or add --by host and --limit",
				    QUERY_ROWS_MAX);
		if (group->spread.n_hosts == 0)
			packed_rows_add(sums->values, object_cell, row);
		else if (group->spread.latest != host && group->totals.has_cost != totals.has_cost)
			sums->is_partly_timed = true;
		totals_add(&group->totals, &totals);
		spread_add(&group->spread, host, totals.hits);
	}
	return 0;
}

size_t top_sums_count(const struct top_sums *sums)
{
	return keyed_array_count(sums->groups);
}

json_object *top_sums_row(const struct top_sums *sums, size_t index)
{
	const struct group *group = keyed_array_at(sums->groups, index);
	const struct totals *totals = &group->totals;
	json_object *row = packed_rows_get(sums->values, index);
	/* An id means nothing without its host. */
	bool has_ids = group->spread.n_hosts == 1;

	json_set_number(row, "hits", totals->hits);
	json_set_number(row, "ipis", totals->ipis);
	json_set_number(row, "interrupts", totals->interrupts);
	json_set_number(row, "first_usec", totals->first_usec);
	json_set_number(row, "last_usec", totals->last_usec);
	json_set_known(row, "stolen_ns", totals->has_cost, totals->stolen_ns);
	json_set_known(row, "max_ns", totals->has_cost, totals->max_ns);
	json_set_known(row, "pid", has_ids && totals->pid, totals->pid);
	json_set_known(row, "tid", has_ids && totals->tid, totals->tid);
	spread_describe(&group->spread, row);
	return row;
}

static bool groups_by(const struct merge *merge, const char *key)
{
	return json_has_text(json_get(merge->request, "by"), key);
}

static bool is_by_host_alone(const struct merge *merge)
{
	return merge->by_host && json_length(json_get(merge->request, "by")) == 1;
}

static bool keeps_hosts_apart(const struct merge *merge)
{
	return merge->by_host || groups_by(merge, "pid") || groups_by(merge, "tid");
}

static const char *default_sort(UNUSED const struct merge *merge)
{
	return "hits";
}

static int ask(const struct merge *merge, sqlite3 *db, json_object *request, json_object **ret,
	       struct error *error)
{
	/* A file cannot group by nothing, and has few kinds. */
	if (is_by_host_alone(merge))
		json_push_text(json_set(request, "by", json_new_array()), "kind");
	return query_run_lazy(db, "Top", request, ret, error);
}

static json_object *list_keys(const struct merge *merge, json_object *answer)
{
	json_object *keys = json_new_array();

	JSON_FOREACH (column, is_by_host_alone(merge) ? NULL : json_get(answer, "columns")) {
		const char *key = json_object_get_string(column);

		if (field_has_key(key) || groups_by(merge, key) || streq(key, "user_stack"))
			json_push_text(keys, "%s", key);
	}
	return keys;
}

/* The host stands among the fields where --by has it. */
static size_t place_of_host(const struct merge *merge)
{
	size_t place = 0;

	JSON_FOREACH (key, merge->by_host ? json_get(merge->request, "by") : NULL) {
		if (streq(json_object_get_string(key), "host"))
			break;
		place += field_has_key(json_object_get_string(key));
	}
	return place;
}

static json_object *list_columns(const struct merge *merge, json_object *answer)
{
	json_object *columns = json_new_array();

	JSON_FOREACH (column, json_get(answer, "columns")) {
		if (keeps_hosts_apart(merge) && json_length(columns) == place_of_host(merge))
			json_push_text(columns, "host");
		if (!is_by_host_alone(merge) || !streq(json_object_get_string(column), "kind"))
			json_push(columns, json_object_get(column));
	}
	if (!keeps_hosts_apart(merge))
		spread_add_columns(columns);
	return columns;
}

static int add(struct merge *merge, json_object *answer)
{
	AUTO(json) keys = list_keys(merge, answer);

	merge->sums = merge->sums ?: top_sums_new(keys);
	return top_sums_add(merge->sums, json_get(answer, "rows"), merge->host, merge->error);
}

static int take_rows(struct merge *merge, struct merged_rows *merged)
{
	const struct top_sums *sums = merge->sums;
	int r = 0;

	merge->is_partly_timed |= sums->is_partly_timed;
	for (size_t i = 0; r == 0 && i < top_sums_count(sums); i++) {
		AUTO(json) row = top_sums_row(sums, i);

		r = merged_rows_add(merged, row, merge->error);
	}
	return r;
}

static void free_sums(void *sums)
{
	top_sums_free(sums);
}

const struct merge_ops merge_top = { "Top", keeps_hosts_apart, default_sort, ask, list_columns,
				     add,   take_rows,         free_sums };
