// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * CPU 2 of one host has nothing to do with CPU 2 of another, so a row is one CPU of one host, or all of a
 * host's. A row tells only its leading task and sender, from which those of a sum do not follow.
 */
#include "client/fleet/merge.h"
#include "common/base/table.h"
#include "common/model/kind.h"
#include "common/query/query.h"

struct cpu_row {
	uint64_t cpu;
	json_object *row;
};

static bool is_one_row(const struct merge *merge)
{
	return merge->by_host && !json_has_text(json_get(merge->request, "by"), "cpu");
}

static bool keeps_hosts_apart(UNUSED const struct merge *merge)
{
	return true;
}

static const char *default_sort(const struct merge *merge)
{
	return is_one_row(merge) ? "stolen_ns" : NULL;
}

static int ask(UNUSED const struct merge *merge, sqlite3 *db, json_object *request, json_object **ret,
	       struct error *error)
{
	json_object_object_del(request, "by");
	return query_run(db, "Noise", request, 0, ret, error);
}

static json_object *list_columns(const struct merge *merge, json_object *answer)
{
	json_object *columns = json_new_array();

	json_push_text(columns, "host");
	JSON_FOREACH (column, json_get(answer, "columns")) {
		const char *key = json_object_get_string(column);

		json_push_text(columns, "%s", is_one_row(merge) && streq(key, "cpu") ? "cpus" : key);
	}
	if (is_one_row(merge))
		json_push_text(columns, "worst_cpu");
	return columns;
}

static void add_times(json_object *sum, json_object *part)
{
	uint64_t max_ns = MAX(json_number(sum, "max_ns"), json_number(part, "max_ns"));

	count_add(sum, part, "stolen_ns");
	json_set_known(sum, "max_ns", json_get(sum, "stolen_ns"), max_ns);
}

static void add_counts(json_object *sum, json_object *part)
{
	bool has_kernel_counts = json_get(sum, "kernel_interrupts") && json_get(part, "kernel_interrupts");

	count_add(sum, part, "interrupts");
	json_set_known(sum, "kernel_interrupts", has_kernel_counts,
		       json_number(sum, "kernel_interrupts") + json_number(part, "kernel_interrupts"));
	add_times(sum, part);
	FOREACH (kind, kinds) {
		json_object *own = json_get(json_get(sum, "kinds"), kind->name);
		json_object *other = json_get(json_get(part, "kinds"), kind->name);

		count_add(own, other, "hits");
		add_times(own, other);
	}
}

static bool has_hits(json_object *row)
{
	FOREACH (kind, kinds)
		if (json_number(json_get(json_get(row, "kinds"), kind->name), "hits"))
			return true;
	return false;
}

static bool is_same_sender(json_object *a, json_object *b)
{
	static const char *const keys[] = { "comm", "unit", "function", "cause", "namespace", "pod_name" };

	FOREACH (key, keys)
		if (!streq(json_text(a, *key), json_text(b, *key)))
			return false;
	return a && b;
}

/* Of one CPU at two times. Who leads at both leads in all, and anything else is unknown. */
static void join_leaders(json_object *sum, json_object *part)
{
	json_object *mostly = json_get(sum, "mostly");

	if (!has_hits(part))
		return;
	if (!has_hits(sum)) {
		json_set(sum, "victim", json_object_get(json_get(part, "victim")));
		json_set(sum, "vm", json_object_get(json_get(part, "vm")));
		json_set(sum, "mostly", json_object_get(json_get(part, "mostly")));
		return;
	}
	if (!streq(json_text(sum, "victim"), json_text(part, "victim")))
		json_set(sum, "victim", NULL);
	if (!streq(json_text(sum, "vm"), json_text(part, "vm")))
		json_set(sum, "vm", NULL);
	if (is_same_sender(mostly, json_get(part, "mostly"))) {
		count_add(mostly, json_get(part, "mostly"), "hits");
		count_add(mostly, json_get(part, "mostly"), "stolen_ns");
	} else {
		json_set(sum, "mostly", NULL);
	}
}

static int add(struct merge *merge, json_object *answer)
{
	merge->sums = merge->sums ?: table_new(sizeof(uint64_t), sizeof(struct cpu_row), CPUS_MAX);
	JSON_FOREACH (row, json_get(answer, "rows")) {
		uint64_t cpu = json_number(row, "cpu");
		struct cpu_row *sum = must(table_put(merge->sums, &cpu));

		if (sum->row) {
			join_leaders(sum->row, row);
			add_counts(sum->row, row);
		} else {
			sum->row = json_object_get(row);
			json_set_text(row, "host", merge->host);
		}
	}
	return 0;
}

static bool is_worse(json_object *row, json_object *worst)
{
	int order = COMPARE(json_number(row, "stolen_ns"), json_number(worst, "stolen_ns"));

	order = order ?: COMPARE(json_number(row, "interrupts"), json_number(worst, "interrupts"));
	return (order ?: COMPARE(has_hits(row), has_hits(worst))) > 0;
}

/* Its task and sender are those of the worst CPU. NULL for a host with no CPU to show. */
static json_object *sum_up_host(struct table *rows)
{
	json_object *worst = NULL;
	struct cpuset cpus = { 0 };

	TABLE_FOREACH (struct cpu_row, each, rows) {
		cpuset_add(&cpus, (unsigned int)each->cpu);
		if (!worst || is_worse(each->row, worst))
			worst = each->row;
	}
	if (!worst)
		return NULL;

	AUTO(string) list = cpuset_format(&cpus);

	json_set_text(worst, "cpus", list);
	json_set_known(worst, "worst_cpu", has_hits(worst), json_number(worst, "cpu"));
	TABLE_FOREACH (struct cpu_row, each, rows)
		if (each->row != worst)
			add_counts(worst, each->row);
	return worst;
}

static int take_rows(struct merge *merge, struct merged_rows *merged)
{
	int r = 0;

	if (is_one_row(merge)) {
		json_object *row = sum_up_host(merge->sums);

		return row ? merged_rows_add(merged, row, merge->error) : 0;
	}
	TABLE_FOREACH (struct cpu_row, each, merge->sums)
		r = r ?: merged_rows_add(merged, each->row, merge->error);
	return r;
}

static void free_sums(void *sums)
{
	TABLE_FOREACH (struct cpu_row, each, sums)
		json_object_put(each->row);
	table_free(sums);
}

const struct merge_ops merge_noise = { "Noise", keeps_hosts_apart, default_sort, ask, list_columns,
				       add,     take_rows,         free_sums };
