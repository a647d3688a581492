// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A cause's counts add up. Its chain, stack, callers and remedy are about one machine, and so are those of
 * the file with most hits on the worst host. Its senders cannot be had from each file's first five, as one
 * that is sixth everywhere can be first in all. They come from a second question.
 */
#include "client/fleet/merge_top.h"
#include "common/base/cpuset.h"
#include "common/base/names.h"
#include "common/base/rows.h"
#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/query.h"

#define FLEET_CAUSES_MAX 4096
#define SENDERS_LISTED 5
/* The periods of files agree if they are within this part of the shortest. */
#define PERIOD_TOLERANCE 10

struct cause {
	const char *id;
	uint64_t n_files;
	json_object *counts;
	struct cpuset cpus;
	struct spread spread;
	/* The row with most hits, on the host that came last and on the worst. */
	json_object *latest_row, *worst_row;
	uint64_t least_period_ns, most_period_ns;
	json_object *senders[SENDERS_LISTED];
};

struct why_sums {
	struct names *ids;
	struct table *causes;
	struct top_sums *senders;
	uint64_t observed_usec;
};

/* What tells senders apart on any host. The ids of pods and containers, a pod's name and an IRQ's number do
 * not. */
static const char *const sender_keys[] = { "cause", "comm",     "unit",      "via",
					   "kind",  "function", "namespace", "container_name" };

static json_object *list_sender_keys(void)
{
	json_object *keys = json_new_array();

	FOREACH (key, sender_keys)
		json_push_text(keys, "%s", *key);
	return keys;
}

static bool keeps_hosts_apart(const struct merge *merge)
{
	return merge->by_host;
}

static const char *default_sort(UNUSED const struct merge *merge)
{
	return "hits";
}

static int ask(UNUSED const struct merge *merge, sqlite3 *db, json_object *request, json_object **ret,
	       struct error *error)
{
	AUTO(json) answer = NULL;
	AUTO(json) top = NULL;
	int r;

	json_object_object_del(request, "by");
	if ((r = query_run(db, "Why", request, 0, &answer, error)) < 0)
		return r;
	json_set(request, "by", list_sender_keys());
	json_set_bool(request, "exact", true);
	json_set_number(request, "since_usec", json_number(answer, "since_usec"));
	json_set_number(request, "until_usec", json_number(answer, "until_usec"));
	if ((r = query_run_lazy(db, "Top", request, &top, error)) < 0)
		return r;
	json_set(answer, "senders", json_object_get(json_get(top, "rows")));
	*ret = TAKE(answer);
	return 0;
}

static json_object *list_columns(const struct merge *merge, json_object *answer)
{
	json_object *columns = json_new_array();

	if (merge->by_host)
		json_push_text(columns, "host");
	JSON_FOREACH (column, json_get(answer, "columns"))
		json_push(columns, json_object_get(column));
	if (!merge->by_host)
		spread_add_columns(columns);
	return columns;
}

static void replace(json_object **place, json_object *value)
{
	json_object *old = *place;

	*place = json_object_get(value);
	json_object_put(old);
}

static void add_row(struct merge *merge, struct cause *cause, json_object *row)
{
	static const char *const counts[] = { "hits", "ipis", "interrupts", "stolen_ns" };
	uint64_t hits = json_number(row, "hits"), period_ns = json_number(row, "period_ns");
	struct cpuset cpus = { 0 };

	if (cause->n_files++ == 0) {
		cause->counts = json_new_object();
		cause->least_period_ns = period_ns;
		FOREACH (key, counts)
			json_set(cause->counts, *key, json_object_get(json_get(row, *key)));
	} else {
		merge->is_partly_timed |=
			!json_get(cause->counts, "stolen_ns") != !json_get(row, "stolen_ns");
		FOREACH (key, counts)
			count_add(cause->counts, row, *key);
	}
	(void)cpuset_parse(json_text(row, "cpus") ?: "", CPUS_MAX, &cpus, &(struct error){ "" });
	cpuset_join(&cause->cpus, &cpus);
	cause->least_period_ns = MIN(cause->least_period_ns, period_ns);
	cause->most_period_ns = MAX(cause->most_period_ns, period_ns);
	if (cause->spread.latest != merge->host || hits > json_number(cause->latest_row, "hits"))
		replace(&cause->latest_row, row);
	spread_add(&cause->spread, merge->host, hits);
	if (cause->spread.worst == merge->host)
		replace(&cause->worst_row, cause->latest_row);
}

/* As in one file's answer, a sent hit's function does not make another sender. */
static json_object *make_sender(const void *rows, size_t index)
{
	json_object *row = rows_get((json_object *)rows, index);

	if (!json_get(row, "cause"))
		json_set_text(row, "cause", CAUSE_UNKNOWN);
	/* A container's unit is named after its id. */
	if (json_get(row, "namespace"))
		json_set(row, "unit", NULL);
	if (!kind_is_local(json_text(row, "kind"))) {
		json_set(row, "kind", NULL);
		json_set(row, "function", NULL);
	}
	return row;
}

static void release(void *rows)
{
	json_object_put(rows);
}

static struct why_sums *why_sums_new(void)
{
	struct why_sums *sums = NEW(struct why_sums, 1);
	AUTO(json) keys = list_sender_keys();

	sums->ids = names_new(SIZE_MAX / 2);
	sums->causes = table_new(sizeof(const char *), sizeof(struct cause), FLEET_CAUSES_MAX);
	sums->senders = top_sums_new(keys);
	return sums;
}

static int add(struct merge *merge, json_object *answer)
{
	struct why_sums *sums = merge->sums = merge->sums ?: why_sums_new();
	json_object *groups = json_object_get(json_get(answer, "senders"));
	AUTO(json) senders =
		rows_new_lazy((struct row_source){ groups, rows_count(groups), make_sender, release, NULL });

	sums->observed_usec += json_number(json_get(answer, "coverage"), "observed_usec");
	JSON_FOREACH (row, json_get(answer, "rows")) {
		const char *id = names_intern(sums->ids, json_text(row, "cause"));
		struct cause *cause = table_put(sums->causes, &id);

		if (!cause)
			return fail(merge->error, -E2BIG,
				    "the hosts together have more than %d causes; filter", FLEET_CAUSES_MAX);
		add_row(merge, cause, row);
	}
	return top_sums_add(sums->senders, senders, merge->host, merge->error);
}

static void offer_sender(struct cause *cause, json_object *row)
{
	json_object **senders = cause->senders;
	size_t place = 0;

	while (place < SENDERS_LISTED && json_number(senders[place], "hits") >= json_number(row, "hits"))
		place++;
	if (place == SENDERS_LISTED)
		return;
	json_object_put(senders[SENDERS_LISTED - 1]);
	for (size_t i = SENDERS_LISTED - 1; i > place; i--)
		senders[i] = senders[i - 1];
	senders[place] = json_object_get(row);
}

static void choose_senders(struct why_sums *sums)
{
	for (size_t i = 0; i < top_sums_count(sums->senders); i++) {
		AUTO(json) row = top_sums_row(sums->senders, i);
		const char *id = names_intern(sums->ids, json_text(row, "cause"));
		struct cause *cause = table_find(sums->causes, &id);

		if (cause)
			offer_sender(cause, row);
	}
}

/* It has every key that `model`, a sender in one file's answer, has. */
static json_object *describe_sender(json_object *row, json_object *model)
{
	json_object *sender = json_new_object();

	json_object_object_foreach (model, known, value) {
		(void)value;
		json_set(sender, known, NULL);
	}
	FOREACH (key, sender_keys)
		if (json_get(row, *key) && !streq(*key, "cause"))
			json_set(sender, *key, json_object_get(json_get(row, *key)));
	json_set_number(sender, "hits", json_number(row, "hits"));
	json_set_number(sender, "hosts", json_number(row, "hosts"));
	return sender;
}

static json_object *list_senders(const struct cause *cause)
{
	json_object *model = json_object_array_get_idx(json_get(cause->worst_row, "senders"), 0);
	json_object *list = json_new_array();

	for (size_t i = 0; i < SENDERS_LISTED && cause->senders[i]; i++)
		json_push(list, describe_sender(cause->senders[i], model));
	return list;
}

static json_object *describe_cause(const struct why_sums *sums, const struct cause *cause)
{
	json_object *row = json_object_get(cause->worst_row);
	double hits = (double)json_number(cause->counts, "hits");
	AUTO(string) cpus = cpuset_format(&cause->cpus);

	json_object_object_foreach (cause->counts, key, count)
		json_set(row, key, json_object_get(count));
	json_set_text(row, "cpus", cpus);
	if (sums->observed_usec)
		json_set(row, "rate",
			 json_new_rate(hits * (double)USEC_PER_SEC / (double)sums->observed_usec));
	if (cause->most_period_ns - cause->least_period_ns > cause->least_period_ns / PERIOD_TOLERANCE)
		json_set(row, "period_ns", NULL);
	if (cause->n_files > 1)
		json_set(row, "senders", list_senders(cause));
	spread_describe(&cause->spread, row);
	return row;
}

static int take_rows(struct merge *merge, struct merged_rows *merged)
{
	struct why_sums *sums = merge->sums;
	int r = 0;

	choose_senders(sums);
	TABLE_FOREACH (struct cause, cause, sums->causes) {
		AUTO(json) row = describe_cause(sums, cause);

		r = r ?: merged_rows_add(merged, row, merge->error);
	}
	return r;
}

static void free_sums(void *data)
{
	struct why_sums *sums = data;

	TABLE_FOREACH (struct cause, cause, sums->causes) {
		json_object_put(cause->counts);
		json_object_put(cause->latest_row);
		json_object_put(cause->worst_row);
		FOREACH (sender, cause->senders)
			json_object_put(*sender);
	}
	names_free(sums->ids);
	table_free(sums->causes);
	top_sums_free(sums->senders);
	free(sums);
}

const struct merge_ops merge_why = { "Why", keeps_hosts_apart, default_sort, ask, list_columns,
				     add,   take_rows,         free_sums };
