// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/metrics/exposition.h"

#include "common/base/cpuset.h"
#include "common/base/times.h"

#define UNKNOWN_LABEL "-"

struct page {
	FILE *out;
	/* The family that samples now belong to. */
	const char *name;
	/* How many of a value's units make a second; 0 for a count. */
	uint64_t per_second;
};

struct family {
	const char *name, *help;
	uint64_t per_second;
};

struct total {
	const char *key;
	/* The flag in the answer that says whether the source can tell. */
	const char *known_if;
	struct family by_sender, by_cpu;
};

static const struct total sent_totals[] = {
	{ "hits",
	  NULL,
	  { "hits_total", "Requests that made a CPU run something.", 0 },
	  { "cpu_hits_total", "All hits on a CPU. It exists from 0.", 0 } },
	{ "ipis",
	  "has_ipis",
	  { "ipis_total", "Hits that sent an inter-processor interrupt.", 0 },
	  { "cpu_ipis_total", "All IPIs to a CPU that an event explains. It exists from 0.", 0 } },
	{ "stolen_ns",
	  "has_times",
	  { "stolen_seconds_total", "Time that hits took from a CPU, where measured.", NSEC_PER_SEC },
	  { "cpu_stolen_seconds_total", "All time that hits took from a CPU. It exists from 0.",
	    NSEC_PER_SEC } },
};

static const struct total all_totals[] = {
	{ "hits",
	  NULL,
	  { "interruptions_total", "Hits of every kind, sent and local.", 0 },
	  { "cpu_interruptions_total", "All hits of every kind on a CPU. It exists from 0.", 0 } },
	{ "stolen_ns",
	  "has_times",
	  { "interrupted_seconds_total", "Time that hits of every kind took from a CPU, where measured.",
	    NSEC_PER_SEC },
	  { "cpu_interrupted_seconds_total",
	    "All time that hits of every kind took from a CPU. It exists from 0.", NSEC_PER_SEC } },
};

static void begin_as(struct page *page, struct family family, const char *type)
{
	page->name = family.name;
	page->per_second = family.per_second;
	(void)fprintf(page->out, "# HELP ipid_%s %s\n# TYPE ipid_%s %s\n", family.name, family.help,
		      family.name, type);
}

static void begin(struct page *page, struct family family)
{
	begin_as(page, family, strstr(family.name, "_total") ? "counter" : "gauge");
}

static void put_escaped(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\\"\n", *text))
			(void)fputc('\\', out);
		(void)fputc(*text == '\n' ? 'n' : *text, out);
	}
}

/* `keys` ends with NULL, and names the members of `labels` to show. */
static void put(const struct page *page, json_object *labels, const char *const *keys, uint64_t value)
{
	(void)fprintf(page->out, "ipid_%s", page->name);
	for (const char *const *key = keys; key && *key; key++) {
		(void)fprintf(page->out, "%c%s=\"", key == keys ? '{' : ',', *key);
		put_escaped(page->out, json_object_get_string(json_get(labels, *key)) ?: UNKNOWN_LABEL);
		(void)fputs(key[1] ? "\"" : "\"}", page->out);
	}
	if (page->per_second)
		(void)fprintf(page->out, " %" PRIu64 ".%09" PRIu64 "\n", value / page->per_second,
			      value % page->per_second * (NSEC_PER_SEC / page->per_second));
	else
		(void)fprintf(page->out, " %" PRIu64 "\n", value);
}

static void put_labelled(const struct page *page, const char *key, const char *label, uint64_t value)
{
	AUTO(json) labels = json_new_object();

	json_set_text(labels, key, label);
	put(page, labels, (const char *[]){ key, NULL }, value);
}

static void put_cpu(const struct page *page, unsigned int cpu, uint64_t value)
{
	AUTO(string) label = xasprintf("%u", cpu);

	put_labelled(page, "cpu", label, value);
}

static void put_single(struct page *page, struct family family, uint64_t value)
{
	begin(page, family);
	put(page, NULL, NULL, value);
}

static struct cpuset cpus_in(json_object *object, const char *key)
{
	struct cpuset cpus;
	struct error ignored;

	if (cpuset_parse(json_text(object, key) ?: "", CPUS_MAX, &cpus, &ignored) < 0)
		return (struct cpuset){ 0 };
	return cpus;
}

static void put_membership(struct page *page, struct family family, json_object *answer, const char *key)
{
	struct cpuset possible = cpus_in(answer, "possible_cpus"), members = cpus_in(answer, key);

	begin(page, family);
	CPUSET_FOREACH (cpu, &possible)
		put_cpu(page, cpu, cpuset_has(&members, cpu));
}

static void put_source(struct page *page, json_object *answer)
{
	json_object *features = json_get(answer, "features");

	begin(page, (struct family){ "info", "Where the counts come from.", 0 });
	put(page, answer, (const char *[]){ "version", "dialect", "source", NULL }, 1);
	put_single(page, (struct family){ "start_time_seconds", "When the counters were 0.", USEC_PER_SEC },
		   json_number(answer, "since_usec"));
	put_membership(page, (struct family){ "cpu_isolated", "Whether the CPU is isolated.", 0 }, answer,
		       "isolated_cpus");
	put_membership(page, (struct family){ "cpu_watched", "Whether hits on the CPU are counted.", 0 },
		       answer, "watched_cpus");
	if (!json_object_is_type(features, json_type_object))
		return;
	begin(page, (struct family){ "feature_available", "What the kernel and the config allow.", 0 });
	json_object_object_foreach (features, name, feature)
		put_labelled(page, "feature", name, json_flag(feature, "available"));
}

/* `values` has a number under each CPU whose value is not 0. */
static void put_by_cpu(struct page *page, struct family family, json_object *values,
		       const struct cpuset *cpus)
{
	begin(page, family);
	CPUSET_FOREACH (cpu, cpus) {
		AUTO(string) key = xasprintf("%u", cpu);

		put_cpu(page, cpu, json_number(values, key));
	}
}

static void put_coverage(struct page *page, json_object *answer, const struct cpuset *counted)
{
	json_object *coverage = json_get(answer, "coverage");

	put_single(page,
		   (struct family){ "coverage_complete", "Whether nothing was missed since the start.", 0 },
		   json_flag(coverage, "complete"));
	put_single(page, (struct family){ "tracing_paused", "Whether tracing is interrupted now.", 0 },
		   json_flag(answer, "paused"));
	put_single(page,
		   (struct family){ "unwatched_seconds_total", "Time in which nothing was traced.",
				    USEC_PER_SEC },
		   json_number(answer, "unwatched_usec"));
	put_single(page,
		   (struct family){ "lost_events_total", "Lost trace events, which can hide hits on any CPU.",
				    0 },
		   json_number(coverage, "lost_events"));
	/* A capture has no count of the kernel's to compare with. */
	if (!streq(json_text(answer, "source"), "capture"))
		put_by_cpu(page, (struct family){ "untraced_ipis_total", "IPIs that no event explains.", 0 },
			   json_get(answer, "untraced_by_cpu"), counted);
}

/* Indexed by CPU, and to be freed. */
static uint64_t *sum_by_cpu(json_object *answer, const char *key)
{
	uint64_t *sums = NEW(uint64_t, CPUS_MAX);

	JSON_FOREACH (row, json_get(answer, "rows"))
		if (json_number(row, "cpu") < CPUS_MAX)
			sums[json_number(row, "cpu")] += json_number(row, key);
	return sums;
}

static void put_sums(struct page *page, struct family family, json_object *answer, const char *key,
		     const struct cpuset *counted)
{
	AUTO(memory) memory = sum_by_cpu(answer, key);
	const uint64_t *sums = memory;

	begin(page, family);
	CPUSET_FOREACH (cpu, counted)
		put_cpu(page, cpu, sums[cpu]);
}

static void put_total(struct page *page, const struct total *total, json_object *answer,
		      const struct cpuset *counted)
{
	if (total->known_if && !json_flag(answer, total->known_if))
		return;
	begin(page, total->by_sender);
	JSON_FOREACH (row, json_get(answer, "rows"))
		if (json_get(row, total->key) && json_number(row, "cpu") < CPUS_MAX)
			put(page, row, (const char *[]){ "cpu", "kind", "cause", "unit", NULL },
			    json_number(row, total->key));
	put_sums(page, total->by_cpu, answer, total->key, counted);
}

static void put_sent(struct page *page, json_object *answer)
{
	struct cpuset counted = cpus_in(json_get(answer, "coverage"), "cpus");

	put_source(page, answer);
	put_coverage(page, answer, &counted);
	FOREACH (total, sent_totals)
		put_total(page, total, answer, &counted);
}

#define DURATIONS "interruption_duration_seconds"

static void put_cpu_durations(FILE *out, unsigned int cpu, json_object *answer, uint64_t stolen_ns)
{
	AUTO(string) number = xasprintf("%u", cpu);
	AUTO(json) labels = json_new_object();
	json_object *counts = json_get(json_get(answer, "durations_by_cpu"), number);
	json_object *edges = json_get(answer, "duration_edges_ns");
	uint64_t reached = 0;

	json_set_text(labels, "cpu", number);
	for (size_t i = 0; i <= json_length(edges); i++) {
		/* As Prometheus 3 writes it, so that a rule matches the label on every version. */
		AUTO(string) edge =
			i < json_length(edges)
				? xasprintf("%g",
					    json_object_get_double(json_object_array_get_idx(edges, i)) /
						    NSEC_PER_SEC)
				: xstrdup("+Inf");

		if (i < json_length(counts))
			reached += json_object_get_uint64(json_object_array_get_idx(counts, i));
		json_set_text(labels, "le", edge);
		put(&(struct page){ out, DURATIONS "_bucket", 0 }, labels,
		    (const char *[]){ "cpu", "le", NULL }, reached);
	}
	put_cpu(&(struct page){ out, DURATIONS "_sum", NSEC_PER_SEC }, cpu, stolen_ns);
	put_cpu(&(struct page){ out, DURATIONS "_count", 0 }, cpu, reached);
}

static void put_durations(struct page *page, json_object *answer, const struct cpuset *counted)
{
	AUTO(memory) memory = sum_by_cpu(answer, "stolen_ns");
	const uint64_t *stolen_ns = memory;

	begin_as(page,
		 (struct family){ DURATIONS, "The time that single hits of every kind took from a CPU.", 0 },
		 "histogram");
	CPUSET_FOREACH (cpu, counted)
		put_cpu_durations(page->out, cpu, answer, stolen_ns[cpu]);
}

static void put_local_coverage(struct page *page, json_object *answer, const struct cpuset *counted)
{
	put_membership(
		page,
		(struct family){ "cpu_local_hits_recorded",
				 "Whether ticks, timers, IRQs and other local hits on the CPU are counted.",
				 0 },
		answer, "noise_cpus");
	put_by_cpu(page,
		   (struct family){ "lost_local_events_total",
				    "Lost trace events, which can hide local hits on this CPU.", 0 },
		   json_get(answer, "lost_local_by_cpu"), counted);
	if (!json_flag(answer, "has_kernel_counts"))
		return;
	put_by_cpu(page,
		   (struct family){ "kernel_interrupts_total",
				    "Interrupts that /proc/interrupts counted, in all its rows.", 0 },
		   json_get(answer, "kernel_interrupts_by_cpu"), counted);
	put_by_cpu(page,
		   (struct family){ "unseen_interrupts_total",
				    "Interrupts that the kernel counted and ipid did not see, IPIs included.",
				    0 },
		   json_get(answer, "unseen_by_cpu"), counted);
}

static void put_workloads(struct page *page, struct family family, json_object *answer, const char *key)
{
	if (!json_length(json_get(answer, "workloads")))
		return;
	begin(page, family);
	JSON_FOREACH (row, json_get(answer, "workloads"))
		if (json_get(row, key))
			put(page, row, (const char *[]){ "cpu", "namespace", "workload", NULL },
			    json_number(row, key));
}

static void put_all(struct page *page, json_object *answer)
{
	struct cpuset counted = cpus_in(json_get(answer, "coverage"), "cpus");

	put_local_coverage(page, answer, &counted);
	FOREACH (total, all_totals)
		put_total(page, total, answer, &counted);
	put_workloads(
		page,
		(struct family){ "pod_interruptions_total", "Hits of every kind that came from pods.", 0 },
		answer, "hits");
	put_workloads(page,
		      (struct family){ "pod_interrupted_seconds_total",
				       "Time that those hits took from a CPU, where measured.",
				       NSEC_PER_SEC },
		      answer, "stolen_ns");
	if (json_flag(answer, "has_times"))
		put_durations(page, answer, &counted);
}

char *exposition_format(json_object *sent, json_object *all)
{
	char *text = NULL;
	size_t size;
	struct page page = { .out = must(open_memstream(&text, &size)) };

	put_single(&page, (struct family){ "up", "Whether ipid answered.", 0 }, sent != NULL);
	if (sent)
		put_sent(&page, sent);
	if (sent && all)
		put_all(&page, all);
	return must(fclose(page.out) == 0 ? text : NULL);
}
