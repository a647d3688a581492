// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/noise.h"

#include "common/base/table.h"
#include "common/query/kernel_counts.h"
#include "common/query/listing.h"
#include "common/query/missing_features.h"
#include "common/query/phases.h"
#include "common/query/scan.h"
#include "common/query/window.h"

/* The hits on one CPU of one victim, or of one sender and cause. The fields that do not matter are NULL. */
struct share {
	struct share_key {
		uint64_t cpu;
		const char *task, *unit, *function, *cause, *namespace_name, *pod_name, *vm;
	} key;
	struct totals totals;
};

struct cpu_noise {
	unsigned int cpu;
	const struct noise *noise;
	bool watched, unrecorded, has_kernel_counts, lacks_kernel_counts;
	/* The features for local hits that were on for this CPU at some time. */
	unsigned int features;
	uint64_t kernel_interrupts;
	struct totals totals, of_kind[N_KINDS];
	const struct share *victim, *mostly;
};

struct noise {
	struct query *query;
	struct table *cpus, *victims, *senders;
	const struct phase *phase;
	/* Of the features that are not for local hits, those that were on at some time. */
	unsigned int features;
	struct cost_evidence evidence;
};

static struct cpu_noise *find_cpu(struct noise *noise, unsigned int cpu)
{
	struct cpu_noise *row = must(table_put(noise->cpus, &cpu));

	row->noise = noise;
	return row;
}

static void add_kernel_count(void *context, unsigned int cpu, uint64_t count)
{
	struct noise *noise = context;

	if (cpuset_has(&noise->phase->watched, cpu))
		find_cpu(noise, cpu)->kernel_interrupts += count;
}

static int add_phase(void *context, const struct phase *phase)
{
	struct noise *noise = context;
	int r = 0;

	CPUSET_FOREACH (cpu, &phase->watched) {
		struct cpu_noise *row = find_cpu(noise, cpu);

		row->watched = true;
		row->has_kernel_counts |= phase->has_kernel_counts;
		row->lacks_kernel_counts |= !phase->has_kernel_counts;
		if (cpuset_has(&phase->recorded, cpu))
			row->features |= (LOCAL_FEATURES & ~phase->features_off) |
					 (phase->has_faults ? FEATURE_BIT(FEATURE_FAULTS) : 0);
		else
			row->unrecorded = true;
	}
	noise->phase = phase;
	FOREACH_CLASS (class, noise->query)
		r = r
			    ?: kernel_counts_visit(noise->query, class, phase->from_usec, phase->to_usec,
						   add_kernel_count, noise);
	return r;
}

static struct share_key sender_key(const struct bucket *bucket, enum kind kind)
{
	const char *const *field = bucket->sender->field;
	/* All IRQs have one sender, [hardirq], and only their functions tell them apart. */
	bool by_function = bucket->class == CLASS_LOCAL && kind != KIND_PREEMPT;

	return (struct share_key){ bucket->cpu,           field[FIELD_COMM],
				   field[FIELD_UNIT],     by_function ? field[FIELD_FUNCTION] : NULL,
				   field[FIELD_CAUSE],    field[FIELD_NAMESPACE],
				   field[FIELD_POD_NAME], NULL };
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct noise *noise = context;

	/* Only a damaged file has such a CPU. */
	if (bucket->cpu >= CPUS_MAX)
		return 0;

	enum kind kind = kind_find(bucket->sender->field[FIELD_KIND]);
	struct cpu_noise *row = find_cpu(noise, bucket->cpu);
	struct share_key by_sender = sender_key(bucket, kind);
	struct share_key by_victim = { .cpu = bucket->cpu,
				       .task = bucket->sender->field[FIELD_VICTIM],
				       .vm = bucket->sender->field[FIELD_VM] };
	struct share *sender = table_put(noise->senders, &by_sender);
	struct share *victim = table_put(noise->victims, &by_victim);

	if (!sender || !victim)
		return fail(
			noise->query->error, -E2BIG,
			"there are more than %d senders or victims; choose fewer CPUs, or shorten the window",
			QUERY_ROWS_MAX);
	totals_add(&row->totals, &bucket->totals);
	if (kind < N_KINDS)
		totals_add(&row->of_kind[kind], &bucket->totals);
	totals_add(&sender->totals, &bucket->totals);
	totals_add(&victim->totals, &bucket->totals);
	cost_evidence_add(&noise->evidence, bucket);
	return 0;
}

/* Ties go by name, so that the choice does not depend on which tiers were read. */
static int compare_by_hits(const struct share *a, const struct share *b)
{
	const char *const left[] = { a->key.task,           a->key.unit,     a->key.function, a->key.cause,
				     a->key.namespace_name, a->key.pod_name, a->key.vm };
	const char *const right[] = { b->key.task,           b->key.unit,     b->key.function, b->key.cause,
				      b->key.namespace_name, b->key.pod_name, b->key.vm };
	int order = COMPARE(b->totals.hits, a->totals.hits);

	for (size_t i = 0; order == 0 && i < ARRAY_SIZE(left); i++)
		order = strcmp(left[i] ?: "", right[i] ?: "");
	return order;
}

static int compare_by_time(const struct share *a, const struct share *b)
{
	return COMPARE(b->totals.stolen_ns, a->totals.stolen_ns) ?: compare_by_hits(a, b);
}

static void choose_leaders(struct noise *noise)
{
	TABLE_FOREACH (struct share, share, noise->victims) {
		struct cpu_noise *row = find_cpu(noise, (unsigned int)share->key.cpu);

		if (share->key.task && (!row->victim || compare_by_hits(share, row->victim) < 0))
			row->victim = share;
	}
	TABLE_FOREACH (struct share, share, noise->senders) {
		struct cpu_noise *row = find_cpu(noise, (unsigned int)share->key.cpu);

		if (!row->mostly || compare_by_time(share, row->mostly) < 0)
			row->mostly = share;
	}
}

/* Whether having no hit of the kind means that there was none. */
static bool could_see(const struct cpu_noise *row, enum kind kind)
{
	unsigned int needed = FEATURE_BIT(kinds[kind].feature);

	if (class_of_kind(kind) == CLASS_LOCAL)
		return !row->unrecorded && (row->features & needed);
	return row->watched && (row->noise->features & needed);
}

static json_object *list_kinds(const struct cpu_noise *row)
{
	json_object *all = json_new_object();

	for (enum kind kind = 0; kind < N_KINDS; kind++) {
		json_object *one = json_set(all, kinds[kind].name, json_new_object());
		const struct totals *totals = &row->of_kind[kind];
		bool is_zero = !totals->hits && could_see(row, kind);

		json_set_known(one, "hits", totals->hits || is_zero, totals->hits);
		json_set_known(one, "stolen_ns", totals->has_cost || is_zero, totals->stolen_ns);
		json_set_known(one, "max_ns", totals->has_cost || is_zero, totals->max_ns);
	}
	return all;
}

static json_object *describe_sender(const struct share *share)
{
	json_object *sender = json_new_object();

	json_set_text(sender, "comm", share->key.task);
	json_set_text(sender, "unit", share->key.unit);
	json_set_text(sender, "function", share->key.function);
	json_set_text(sender, "cause", share->key.cause);
	json_set_text(sender, "namespace", share->key.namespace_name);
	json_set_text(sender, "pod_name", share->key.pod_name);
	json_set_number(sender, "hits", share->totals.hits);
	json_set_known(sender, "stolen_ns", share->totals.has_cost, share->totals.stolen_ns);
	return sender;
}

static json_object *noise_cell(const void *source, const char *key)
{
	const struct cpu_noise *row = source;
	const struct totals *totals = &row->totals;
	bool is_recorded = row->watched && !row->unrecorded;
	bool has_time = totals->has_cost || (is_recorded && !totals->hits);
	const struct number_cell numbers[] = {
		{ "cpu", true, row->cpu },
		{ "interrupts", is_recorded || totals->interrupts, totals->interrupts },
		{ "kernel_interrupts", row->has_kernel_counts && !row->lacks_kernel_counts,
		  row->kernel_interrupts },
		{ "stolen_ns", has_time, totals->stolen_ns },
		{ "max_ns", has_time, totals->max_ns },
		{ 0 },
	};
	const struct sender victim = { .field[FIELD_VICTIM] = row->victim ? row->victim->key.task : NULL,
				       .field[FIELD_VM] = row->victim ? row->victim->key.vm : NULL };

	if (streq(key, "kinds"))
		return list_kinds(row);
	if (streq(key, "mostly"))
		return row->mostly ? describe_sender(row->mostly) : NULL;
	return pick_cell(key, numbers, &victim);
}

static int read_features(struct noise *noise)
{
	static const enum feature for_sent_kinds[] = { FEATURE_SENDS, FEATURE_WORK };

	FOREACH (feature, for_sent_kinds) {
		bool was_on;
		int r = feature_was_on(noise->query, *feature, &was_on);

		if (r < 0)
			return r;
		noise->features |= was_on ? FEATURE_BIT(*feature) : 0;
	}
	return 0;
}

static int compare_cpus(const void *left, const void *right)
{
	const struct cpu_noise *a = left, *b = right;

	return COMPARE(a->cpu, b->cpu);
}

int query_noise(struct query *query)
{
	AUTO(table) cpus = table_new(sizeof(unsigned int), sizeof(struct cpu_noise), CPUS_MAX);
	AUTO(table) victims = table_new(sizeof(struct share_key), sizeof(struct share), QUERY_ROWS_MAX);
	AUTO(table) senders = table_new(sizeof(struct share_key), sizeof(struct share), QUERY_ROWS_MAX);
	struct noise noise = { .query = query, .cpus = cpus, .victims = victims, .senders = senders };
	struct listing listing = {
		.columns = { "cpu", "interrupts", "kernel_interrupts", "stolen_ns", "max_ns", "kinds",
			     "victim", "mostly", "vm" },
		.n_columns = 8,
		.default_sort = "cpu",
		.cell = noise_cell,
		.break_tie = compare_cpus,
	};
	int r;

	if (query->request->n_by)
		return fail(query->error, -EINVAL, "by: this answer is always grouped by CPU; ask Top");
	if ((r = read_features(&noise)) < 0 || (r = phases_visit(query, add_phase, &noise)) < 0 ||
	    (r = window_coarsen_end(query)) < 0 || (r = scan_buckets(query, add_bucket, &noise)) < 0 ||
	    (r = missing_features_remark_on_cost(query, &noise.evidence)) < 0)
		return r;
	/* A CPU that was asked for by number has a row even if it was not watched. */
	if (!query->request->only_isolated)
		CPUSET_FOREACH (cpu, &query->request->cpus)
			find_cpu(&noise, cpu);
	choose_leaders(&noise);

	AUTO(memory) rows = listing.rows = NEW(void *, table_count(cpus));

	TABLE_FOREACH (struct cpu_noise, row, cpus)
		listing.rows[listing.n_rows++] = row;
	return listing_answer(query, &listing);
}
