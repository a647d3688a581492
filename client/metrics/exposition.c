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

static const struct measure {
	const char *key;
	/* The flag in the answer that says whether the source can tell. */
	const char *known_if;
	struct family by_sender, by_cpu;
} measures[] = {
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

static void begin(struct page *page, struct family family)
{
	page->name = family.name;
	page->per_second = family.per_second;
	(void)fprintf(page->out, "# HELP ipid_%s %s\n# TYPE ipid_%s %s\n", family.name, family.help,
		      family.name, strstr(family.name, "_total") ? "counter" : "gauge");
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
	if (streq(json_text(answer, "source"), "capture"))
		return;
	begin(page, (struct family){ "untraced_ipis_total", "IPIs that no event explains.", 0 });
	CPUSET_FOREACH (cpu, counted) {
		AUTO(string) key = xasprintf("%u", cpu);

		put_cpu(page, cpu, json_number(json_get(answer, "untraced_by_cpu"), key));
	}
}

static void put_measure(struct page *page, const struct measure *measure, json_object *rows,
			const struct cpuset *counted)
{
	AUTO(memory) memory = NEW(uint64_t, CPUS_MAX);
	uint64_t *sums = memory;

	begin(page, measure->by_sender);
	JSON_FOREACH (row, rows) {
		if (!json_get(row, measure->key) || json_number(row, "cpu") >= CPUS_MAX)
			continue;
		put(page, row, (const char *[]){ "cpu", "kind", "cause", "unit", NULL },
		    json_number(row, measure->key));
		sums[json_number(row, "cpu")] += json_number(row, measure->key);
	}
	begin(page, measure->by_cpu);
	CPUSET_FOREACH (cpu, counted)
		put_cpu(page, cpu, sums[cpu]);
}

static void put_answer(struct page *page, json_object *answer)
{
	struct cpuset counted = cpus_in(json_get(answer, "coverage"), "cpus");

	put_source(page, answer);
	put_coverage(page, answer, &counted);
	FOREACH (measure, measures)
		if (!measure->known_if || json_flag(answer, measure->known_if))
			put_measure(page, measure, json_get(answer, "rows"), &counted);
}

char *exposition_format(json_object *answer)
{
	char *text = NULL;
	size_t size;
	struct page page = { .out = must(open_memstream(&text, &size)) };

	put_single(&page, (struct family){ "up", "Whether ipid answered.", 0 }, answer != NULL);
	if (answer)
		put_answer(&page, answer);
	return must(fclose(page.out) == 0 ? text : NULL);
}
