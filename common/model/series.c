// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/series.h"

#include <ctype.h>

#include "common/base/cpuset.h"
#include "common/base/hash.h"
#include "common/base/names.h"
#include "common/base/table.h"
#include "common/model/workload.h"

#define SEPARATORS "-._:@"
/* A word with this many hexadecimal digits is an id. A UUID starts with as many. */
#define ID_DIGITS_MIN 8

struct position {
	/* Of the labels' text: senders' names are freed and their addresses used again. */
	uint64_t digest;
	size_t index;
};

struct series_set {
	struct names *names;
	struct table *positions;
	struct series *all;
	struct class_count {
		unsigned int total, on_cpu[CPUS_MAX];
	} of[N_CLASSES];
};

struct series_set *series_set_new(void)
{
	struct series_set *set = NEW(struct series_set, 1);

	/* The limits on series bound both. */
	set->names = names_new(SIZE_MAX / 2);
	set->positions = table_new(sizeof(uint64_t), sizeof(struct position), SIZE_MAX);
	return set;
}

void series_set_free(struct series_set *set)
{
	if (!set)
		return;
	names_free(set->names);
	table_free(set->positions);
	free(set->all);
	free(set);
}

size_t series_count(const struct series_set *set)
{
	return table_count(set->positions);
}

struct series *series_all(const struct series_set *set)
{
	return set->all;
}

struct series *series_copy(const struct series_set *set)
{
	struct series *copy = NEW(struct series, series_count(set));

	return set->all ? memcpy(copy, set->all, series_count(set) * sizeof(*copy)) : copy;
}

static bool is_instance_id(const char *unit, const char *word, const char *suffix)
{
	size_t length = strcspn(word, SEPARATORS);
	bool has_digit = strcspn(word, "0123456789") < length;

	if (length >= ID_DIGITS_MIN && strspn(word, "0123456789abcdef") == length)
		return true;
	if (word == unit)
		return false;
	if (word[-1] == '@' && isdigit((unsigned char)*word))
		return true;
	return has_digit && (streq(suffix, ".scope") || after_prefix(unit, "run-"));
}

char *series_unit(const char *unit)
{
	const char *suffix = strrchr(unit, '.');

	for (const char *word = unit; suffix && word < suffix; word += strcspn(word, SEPARATORS) + 1)
		if (is_instance_id(unit, word, suffix))
			return xasprintf("%.*s*%s", (int)(word - unit), unit, suffix);
	return xstrdup(unit);
}

static uint64_t digest_of(const struct series *series)
{
	const char *labels[] = { series->kind, series->cause, series->unit };
	uint64_t digest = (uint64_t)series->cpu << 1 | series->isolated;

	FOREACH (label, labels)
		digest = XXH3_64bits_withSeed(*label ?: "", strlen(*label ?: ""), digest);
	return digest;
}

static const struct position *find_or_add(struct series_set *set, struct series series, bool may_add)
{
	uint64_t digest = digest_of(&series);
	struct position *position = table_find(set->positions, &digest);
	size_t index = series_count(set);

	if (position || !may_add)
		return position;
	series.kind = names_intern(set->names, series.kind);
	series.cause = names_intern(set->names, series.cause);
	series.unit = names_intern(set->names, series.unit);
	set->all = grow(set->all, index, sizeof(series));
	set->all[index] = series;
	set->of[series.class].total++;
	set->of[series.class].on_cpu[series.cpu]++;
	position = table_put(set->positions, &digest);
	position->index = index;
	return position;
}

static bool has_room(const struct series_set *set, const struct series *series, unsigned int on_cpu,
		     unsigned int total)
{
	const struct class_count *count = &set->of[series->class];

	return count->on_cpu[series->cpu] < on_cpu && count->total < total;
}

static size_t place_or_fold(struct series_set *set, struct series series, unsigned int on_cpu,
			    unsigned int total)
{
	const struct position *position = find_or_add(set, series, has_room(set, &series, on_cpu, total));

	series.unit = NAME_OTHER;
	position = position ?: find_or_add(set, series, has_room(set, &series, 2 * on_cpu, 2 * total));
	series.cause = NAME_OTHER;
	return (position ?: find_or_add(set, series, true))->index;
}

size_t series_place(struct series_set *set, unsigned int cpu, bool isolated, const struct sender *sender)
{
	AUTO(string) unit = sender->field[FIELD_UNIT] ? series_unit(sender->field[FIELD_UNIT]) : NULL;
	struct series series = { .cpu = cpu,
				 .isolated = isolated,
				 .class = class_of_kind(kind_find(sender->field[FIELD_KIND])),
				 .kind = sender->field[FIELD_KIND],
				 .cause = sender->field[FIELD_CAUSE],
				 .unit = unit };

	return place_or_fold(set, series, SERIES_PER_CPU_MAX, SERIES_MAX);
}

size_t series_place_workload(struct series_set *set, unsigned int cpu, const struct sender *sender)
{
	const char *pod_name = sender->field[FIELD_POD_NAME];
	AUTO(string) workload = pod_name ? workload_of_pod(pod_name) : NULL;
	struct series series = { .cpu = cpu,
				 .namespace_name = sender->field[FIELD_NAMESPACE],
				 .workload = workload };

	return place_or_fold(set, series, WORKLOADS_PER_CPU_MAX, WORKLOADS_MAX);
}

bool sender_has_workload(const struct sender *sender)
{
	return sender->field[FIELD_POD] && !streq(sender->field[FIELD_POD], NAME_OTHER);
}
