// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/verbs/comparison.h"

#include <math.h>

#include "common/base/keyed_array.h"
#include "common/base/names.h"
#include "common/base/rows.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/field.h"
#include "common/query/answer.h"

/* Rates that are closer than this factor count as the same. */
#define SAME_WITHIN 1.1

static const char *const sides[] = { "before", "after" };
static const char *const measures[] = { "change",     "before_hits",        "after_hits",       "before_rate",
					"after_rate", "before_stolen_rate", "after_stolen_rate" };

/* Places in `sides`, and in `measures`, where the one for after follows the one for before. */
enum {
	BEFORE,
	AFTER
};
enum {
	CHANGE = 0,
	HITS = 1,
	RATE = 3,
	STOLEN_RATE = 5
};

static bool is_field(const char *key)
{
	return field_has_key(key) || streq(key, "host");
}

static json_object *list_fields(json_object *answer)
{
	json_object *keys = json_new_array();

	JSON_FOREACH (column, json_get(answer, "columns"))
		if (is_field(json_object_get_string(column)))
			json_push(keys, json_object_get(column));
	return keys;
}

/* What one side has of a group. A side that lacks the group has zeros. */
struct amounts {
	uint64_t hits, stolen_ns;
	bool is_untimed;
};

/* How long each side watched one host, or all. Where that is 0, the side knows nothing of it. */
struct watch {
	const char *host;
	uint64_t observed_usec[ARRAY_SIZE(sides)];
	struct period windows[ARRAY_SIZE(sides)];
};

struct group {
	struct amounts sides[ARRAY_SIZE(sides)];
	const struct watch *watch;
	/* Its key: the text of each field, interned. */
	const char *names[];
};

struct comparison {
	/* The keys of the fields. */
	json_object *keys;
	struct watch of_all;
	/* For fleets: a struct watch for each host. */
	struct table *hosts;
	struct names *names;
	struct keyed_array *groups;
	/* The indexes of the groups, sorted. */
	uint32_t *order;
	/* Among the fields and then the measures. A direction of 0 sorts by the size of the change alone. */
	size_t sort_column;
	int direction;
};

/* Of a column: text, a number, or with NULL and NAN neither. */
struct value {
	const char *text;
	double number;
};

static void comparison_free(void *data)
{
	struct comparison *comparison = data;

	json_object_put(comparison->keys);
	names_free(comparison->names);
	table_free(comparison->hosts);
	keyed_array_free(comparison->groups);
	free(comparison->order);
	free(comparison);
}

static const char *field_key(const struct comparison *comparison, size_t index)
{
	return json_object_get_string(json_object_array_get_idx(comparison->keys, index));
}

static struct watch *find_watch(struct comparison *comparison, json_object *of_host)
{
	const char *host = names_intern(comparison->names, json_text(of_host, "host"));

	return host ? must(table_put(comparison->hosts, &host)) : &comparison->of_all;
}

static void add_watches(struct comparison *comparison, size_t side, json_object *coverage)
{
	json_object *hosts = json_get(coverage, "hosts");

	comparison->of_all.observed_usec[side] = json_number(coverage, "observed_usec");
	for (size_t i = 0; i < rows_count(hosts); i++) {
		AUTO(json) entry = rows_get(hosts, i);
		struct watch *watch = find_watch(comparison, entry);

		if (json_number(entry, "observed_usec") == 0)
			continue;
		watch->observed_usec[side] = json_number(entry, "observed_usec");
		watch->windows[side] =
			(struct period){ json_number(entry, "since_usec"), json_number(entry, "until_usec") };
	}
}

static void add_side(struct comparison *comparison, size_t side, json_object *answer)
{
	json_object *rows = json_get(answer, "rows");
	size_t n_fields = json_length(comparison->keys);
	AUTO(memory) memory = NEW(const char *, n_fields);
	const char **names = memory;

	add_watches(comparison, side, json_get(answer, "coverage"));
	for (size_t index = 0; index < rows_count(rows); index++) {
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < n_fields; i++)
			names[i] = names_intern(comparison->names, json_text(row, field_key(comparison, i)));

		struct group *group = keyed_array_put(comparison->groups, names);

		group->watch = find_watch(comparison, row);
		group->sides[side] =
			(struct amounts){ json_number(row, "hits"), json_number(row, "stolen_ns"),
					  !json_get(row, "stolen_ns") };
	}
}

static double per_second(const struct group *group, size_t side, uint64_t amount)
{
	uint64_t observed_usec = group->watch->observed_usec[side];

	return observed_usec ? (double)amount * (double)USEC_PER_SEC / (double)observed_usec : NAN;
}

static double hit_rate(const struct group *group, size_t side)
{
	return per_second(group, side, group->sides[side].hits);
}

static double stolen_rate(const struct group *group, size_t side)
{
	return group->sides[side].is_untimed ? NAN : per_second(group, side, group->sides[side].stolen_ns);
}

static bool is_same(const struct group *group)
{
	double before = hit_rate(group, BEFORE), after = hit_rate(group, AFTER);
	size_t shorter =
		group->watch->observed_usec[BEFORE] < group->watch->observed_usec[AFTER] ? BEFORE : AFTER;

	if (before == 0 || after == 0)
		return false;
	/* Equal counts are one piece of work, such as a program's start, however long the sides are. */
	if (group->sides[BEFORE].hits == group->sides[AFTER].hits)
		return true;
	/* A steady sender has one hit more or less, depending on where the window's edges fall. */
	if (fabs(after - before) < per_second(group, shorter, 1))
		return true;
	return MAX(before, after) <= MIN(before, after) * SAME_WITHIN;
}

static bool is_on_both_sides(const struct watch *watch)
{
	return watch->observed_usec[BEFORE] && watch->observed_usec[AFTER];
}

static const char *name_change(const struct group *group)
{
	if (!is_on_both_sides(group->watch))
		return "unknown";
	if (group->sides[BEFORE].hits == 0)
		return "new";
	if (group->sides[AFTER].hits == 0)
		return "gone";
	if (is_same(group))
		return "same";
	return hit_rate(group, AFTER) > hit_rate(group, BEFORE) ? "grown" : "shrunk";
}

static void set_rate(json_object *row, const char *key, double rate)
{
	json_set(row, key, isnan(rate) ? NULL : json_new_rate(rate));
}

static json_object *make_row(const void *data, size_t index)
{
	const struct comparison *comparison = data;
	const struct group *group = keyed_array_at(comparison->groups, comparison->order[index]);
	json_object *row = json_new_object();

	for (size_t i = 0; i < json_length(comparison->keys); i++) {
		const char *key = field_key(comparison, i);

		if (streq(key, "host"))
			json_set_text(row, key, group->names[i]);
		FOREACH (field, fields)
			if (streq(field->key, key))
				json_set(row, key,
					 field_to_json((enum field)(field - fields), group->names[i]));
	}
	json_set_text(row, measures[CHANGE], name_change(group));
	for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
		json_set_known(row, measures[HITS + side],
			       group->sides[side].hits || group->watch->observed_usec[side],
			       group->sides[side].hits);
	for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
		set_rate(row, measures[RATE + side], hit_rate(group, side));
	for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
		set_rate(row, measures[STOLEN_RATE + side], stolen_rate(group, side));
	return row;
}

/* As in the coverage of one side, a 0 has to be certain. */
static void add_known_sum(json_object *coverage, json_object *const *answers, const char *key)
{
	json_object *before = json_get(answers[BEFORE], "coverage"),
		    *after = json_get(answers[AFTER], "coverage");
	uint64_t sum = json_number(before, key) + json_number(after, key);

	json_set_known(coverage, key, sum || (json_get(before, key) && json_get(after, key)), sum);
}

static void describe_sides(json_object *answer, json_object *const *answers)
{
	static const char *const sums[] = { "observed_usec", "lost_events", "untraced_ipis" };
	static const char *const local_sums[] = { "other_interruptions", "untraced_interrupts" };
	static const char *const left_out[] = { "ignored_hits", "own_start_hits", "possible_copies" };
	static const char *const edges[] = { "since_usec", "until_usec", "coverage" };
	json_object *coverage = json_set(answer, "coverage", json_new_object());
	json_object *notes = json_new_array();

	json_set_bool(coverage, "complete", true);
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		json_object *own = json_get(answers[i], "coverage");
		json_object *side = json_set(answer, sides[i], json_new_object());

		FOREACH (key, edges)
			json_set(side, *key, json_object_get(json_get(answers[i], *key)));
		json_set_bool(coverage, "complete",
			      json_flag(coverage, "complete") && json_flag(own, "complete"));
		FOREACH (key, sums)
			json_set_number(coverage, *key, json_number(coverage, *key) + json_number(own, *key));
		JSON_FOREACH (note, json_get(own, "notes"))
			json_push_text(notes, "%s: %s", i ? "After" : "Before", json_object_get_string(note));
	}
	json_set(coverage, "notes", notes);
	FOREACH (key, left_out)
		if (json_get(json_get(answers[BEFORE], "coverage"), *key) ||
		    json_get(json_get(answers[AFTER], "coverage"), *key))
			add_known_sum(coverage, answers, *key);
	FOREACH (key, local_sums)
		add_known_sum(coverage, answers, *key);
}

static void add_note(json_object *coverage, size_t n_hosts, const char *first, const char *text)
{
	AUTO(string) more = n_hosts > 1 ? xasprintf(" and %zu more", n_hosts - 1) : NULL;
	json_object *own = json_get(coverage, "comparison_notes")
				   ?: json_set(coverage, "comparison_notes", json_new_array());

	if (n_hosts == 0)
		return;
	json_push_text(own, "%s%s: %s", first, more ?: "", text);
	json_push_text(json_get(coverage, "notes"), "%s%s: %s", first, more ?: "", text);
}

/* What shows only when the hosts of two fleets are set side by side. */
static void compare_hosts(const struct comparison *comparison, json_object *coverage, bool are_apart)
{
	size_t n_lone = 0, n_overlapping = 0;
	const char *lone = NULL, *overlapping = NULL;

	TABLE_FOREACH (struct watch, watch, comparison->hosts)
		if (!watch->observed_usec[BEFORE] != !watch->observed_usec[AFTER]) {
			lone = lone ?: watch->host;
			n_lone++;
		} else if (are_apart && watch->windows[AFTER].from_usec < watch->windows[BEFORE].to_usec) {
			overlapping = overlapping ?: watch->host;
			n_overlapping++;
		}
	add_note(coverage, n_lone, lone, "Watched on only one side, so a change can be one of hosts.");
	add_note(coverage, n_overlapping, overlapping,
		 "A stored step reaches into both windows, and its hits count on both sides.");
	json_set_number(coverage, "one_sided_hosts", n_lone);
}

/* strverscmp() puts the numbers of CPUs in order too. */
static struct value sort_value(const struct comparison *comparison, const struct group *group)
{
	size_t n_fields = json_length(comparison->keys);

	if (comparison->sort_column < n_fields)
		return (struct value){ .text = group->names[comparison->sort_column], .number = NAN };

	size_t measure = comparison->sort_column - n_fields;

	if (measure >= STOLEN_RATE)
		return (struct value){ .number = stolen_rate(group, measure - STOLEN_RATE) };
	if (measure >= RATE)
		return (struct value){ .number = hit_rate(group, measure - RATE) };
	if (measure >= HITS)
		return (struct value){ .number = (double)group->sides[measure - HITS].hits };
	return (struct value){ .text = name_change(group), .number = NAN };
}

static int compare_values(struct value a, struct value b, int direction)
{
	bool a_is_unknown = !a.text && isnan(a.number), b_is_unknown = !b.text && isnan(b.number);

	/* Unknown comes last in either direction. */
	if (a_is_unknown || b_is_unknown)
		return COMPARE(a_is_unknown, b_is_unknown);
	return direction * (a.text && b.text ? strverscmp(a.text, b.text) : COMPARE(a.number, b.number));
}

static double size_of_change(const struct group *group)
{
	if (!is_on_both_sides(group->watch))
		return -1;
	return fabs(hit_rate(group, AFTER) - hit_rate(group, BEFORE));
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct comparison *comparison = context;
	const struct group *a = keyed_array_at(comparison->groups, *(const uint32_t *)left);
	const struct group *b = keyed_array_at(comparison->groups, *(const uint32_t *)right);
	int order = 0;

	if (comparison->direction)
		order = compare_values(sort_value(comparison, a), sort_value(comparison, b),
				       comparison->direction);
	if (order == 0)
		order = COMPARE(size_of_change(b), size_of_change(a));
	return order ?: COMPARE(a, b);
}

static int choose_sort(struct comparison *comparison, json_object *columns, const char *sort,
		       struct error *error)
{
	const char *key = sort + (*sort == '+' || *sort == '-');
	bool ascends = *sort == '+' || (*sort != '-' && (streq(key, "change") || is_field(key)));
	AUTO(string) choices = NULL;

	comparison->direction = ascends ? 1 : -1;
	JSON_FOREACH (column, columns) {
		if (streq(json_object_get_string(column), key))
			return 0;
		comparison->sort_column++;
		append(&choices, "%s%s", choices ? ", " : "", json_object_get_string(column));
	}
	return fail(error, -EINVAL, "--sort: '%.60s' is not a column of this answer; choose from %s", key,
		    choices);
}

/* The rows own the comparison. */
static json_object *list_groups(struct comparison *comparison, json_object *const *answers)
{
	comparison->names = names_new(SIZE_MAX / 2);
	comparison->hosts = table_new(sizeof(const char *), sizeof(struct watch), INT32_MAX);
	comparison->groups = keyed_array_new(sizeof(struct group),
					     json_length(comparison->keys) * sizeof(const char *), INT32_MAX);
	for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
		add_side(comparison, side, answers[side]);

	size_t count = keyed_array_count(comparison->groups);

	comparison->order = NEW(uint32_t, count);
	for (uint32_t i = 0; i < count; i++)
		comparison->order[i] = i;
	qsort_r(comparison->order, count, sizeof(*comparison->order), compare_groups, comparison);
	return rows_new_lazy((struct row_source){ comparison, count, make_row, comparison_free, NULL });
}

int comparison_make(json_object *before, json_object *after, bool are_apart, const char *sort,
		    json_object **ret, struct error *error)
{
	json_object *const answers[ARRAY_SIZE(sides)] = { before, after };
	struct comparison *comparison = NEW(struct comparison, 1);
	AUTO(json) columns = list_fields(before);

	FOREACH (measure, measures)
		json_push_text(columns, "%s", *measure);

	int r = sort ? choose_sort(comparison, columns, sort, error) : 0;

	if (r < 0) {
		comparison_free(comparison);
		return r;
	}
	comparison->keys = list_fields(before);

	json_object *answer = *ret = json_new_object();

	json_set_number(answer, "since_usec", json_number(before, "since_usec"));
	json_set_number(answer, "until_usec", json_number(after, "until_usec"));
	json_set_bool(answer, "truncated", false);
	json_set(answer, "rows", list_groups(comparison, answers));
	json_set(answer, "columns", TAKE(columns));
	describe_sides(answer, answers);
	if (answer_is_of_fleet(before) && answer_is_of_fleet(after))
		compare_hosts(comparison, json_get(answer, "coverage"), are_apart);
	return 0;
}
