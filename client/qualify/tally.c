// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/qualify/tally.h"

#include "client/stalls/summary.h"

#define WORST_GAPS 10

struct sums {
	struct gap_counts counts;
	uint64_t examined, explained_ns, unexplained_ns;
};

struct cpu_tally {
	struct sums sums;
	struct stall_summary *summary;
};

struct gap_tally {
	struct cpuset cpus;
	/* By the CPU's number. */
	struct cpu_tally *of;
	struct stall_summary *summary;
	json_object *worst;
};

struct gap_tally *gap_tally_new(const struct cpuset *cpus)
{
	struct gap_tally *tally = NEW(struct gap_tally, 1);

	tally->cpus = *cpus;
	tally->of = NEW(struct cpu_tally, cpuset_end(cpus));
	tally->summary = stall_summary_new();
	tally->worst = json_new_array();
	CPUSET_FOREACH (cpu, cpus)
		tally->of[cpu].summary = stall_summary_new();
	return tally;
}

void gap_tally_free(struct gap_tally *tally)
{
	if (!tally)
		return;
	CPUSET_FOREACH (cpu, &tally->cpus)
		stall_summary_free(tally->of[cpu].summary);
	stall_summary_free(tally->summary);
	json_object_put(tally->worst);
	free(tally->of);
	free(tally);
}

static int longest_first(const void *a, const void *b)
{
	return COMPARE(json_number(*(json_object *const *)b, "took_ns"),
		       json_number(*(json_object *const *)a, "took_ns"));
}

static void add_row(struct gap_tally *tally, struct cpu_tally *of_cpu, json_object *row)
{
	uint64_t took_ns = json_number(row, "took_ns"),
		 explained_ns = MIN(took_ns, json_number(row, "explained_ns"));

	of_cpu->sums.examined++;
	of_cpu->sums.explained_ns += explained_ns;
	if (json_flag(row, "complete"))
		of_cpu->sums.unexplained_ns += took_ns - explained_ns;
	stall_summary_add(of_cpu->summary, row);
	stall_summary_add(tally->summary, row);
	json_push(tally->worst, json_object_get(row));
}

void gap_tally_add_rows(struct gap_tally *tally, json_object *rows)
{
	JSON_FOREACH (row, rows) {
		unsigned int cpu = (unsigned int)json_number(row, "cpu");

		if (cpuset_has(&tally->cpus, cpu))
			add_row(tally, &tally->of[cpu], row);
	}
	json_object_array_sort(tally->worst, longest_first);
	if (json_length(tally->worst) > WORST_GAPS)
		json_object_array_del_idx(tally->worst, WORST_GAPS, json_length(tally->worst) - WORST_GAPS);
}

void gap_tally_set_counts(struct gap_tally *tally, unsigned int cpu, const struct gap_counts *counts)
{
	tally->of[cpu].sums.counts = *counts;
}

static void add_sums(struct sums *all, const struct sums *part)
{
	all->counts.gaps += part->counts.gaps;
	all->counts.total_ns += part->counts.total_ns;
	all->counts.max_ns = MAX(all->counts.max_ns, part->counts.max_ns);
	for (size_t i = 0; i < N_GAP_BINS; i++)
		all->counts.bins[i] += part->counts.bins[i];
	all->examined += part->examined;
	all->explained_ns += part->explained_ns;
	all->unexplained_ns += part->unexplained_ns;
}

static void record_sums(json_object *object, const struct sums *sums)
{
	json_set_number(object, "gaps", sums->counts.gaps);
	json_set_number(object, "gaps_ns", sums->counts.total_ns);
	json_set_known(object, "max_ns", sums->counts.gaps, sums->counts.max_ns);
	json_set_number(object, "explained_ns", sums->explained_ns);
	json_set_number(object, "unexplained_ns", sums->unexplained_ns);
	json_set_number(object, "unknown_ns",
			sums->counts.total_ns - sums->explained_ns - sums->unexplained_ns);
	json_set_number(object, "not_examined", sums->counts.gaps - sums->examined);
}

static json_object *cpu_row(unsigned int cpu, const struct cpu_tally *of_cpu)
{
	json_object *row = json_new_object();
	AUTO(json) summed = json_new_object();

	stall_summary_record(of_cpu->summary, summed);

	json_object *costliest = json_object_array_get_idx(json_get(summed, "causes"), 0);

	json_set_number(row, "cpu", cpu);
	record_sums(row, &of_cpu->sums);
	json_set_text(row, "cause", json_text(costliest, "cause"));
	json_set_text(row, "culprit", json_text(costliest, "culprit"));
	return row;
}

/* From the first bin with a gap to the last. */
static json_object *list_bins(const struct gap_counts *all)
{
	json_object *bins = json_new_array();
	uint64_t listed = 0;

	for (unsigned int i = 0; i < N_GAP_BINS - 1 && listed < all->gaps; i++) {
		listed += all->bins[i];
		if (!listed)
			continue;

		json_object *bin = json_push(bins, json_new_object());

		json_set_number(bin, "from", UINT64_C(1) << i);
		json_set_number(bin, "to", UINT64_C(2) << i);
		json_set_number(bin, "count", all->bins[i]);
	}
	return bins;
}

void gap_tally_record(const struct gap_tally *tally, json_object *answer)
{
	json_object *rows = json_set(answer, "rows", json_new_array());
	json_object *columns = json_set(answer, "columns", json_new_array());
	struct sums all = { 0 };

	CPUSET_FOREACH (cpu, &tally->cpus) {
		json_push(rows, cpu_row(cpu, &tally->of[cpu]));
		add_sums(&all, &tally->of[cpu].sums);
	}
	json_object_object_foreach (json_object_array_get_idx(rows, 0), key, value) {
		(void)value;
		json_push_text(columns, "%s", key);
	}
	json_set_bool(answer, "truncated", false);
	stall_summary_record(tally->summary, answer);
	record_sums(answer, &all);
	json_set(answer, "histogram", list_bins(&all.counts));
	json_set(answer, "worst", json_object_get(tally->worst));
}
