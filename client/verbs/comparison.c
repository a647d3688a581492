// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/verbs/comparison.h"

#include <math.h>

#include "common/base/keyed_array.h"
#include "common/base/names.h"
#include "common/base/rows.h"
#include "common/base/times.h"
#include "common/model/field.h"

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

static json_object *list_fields(json_object *answer)
{
	json_object *keys = json_new_array();

	JSON_FOREACH (column, json_get(answer, "columns"))
		if (field_has_key(json_object_get_string(column)))
			json_push(keys, json_object_get(column));
	return keys;
}

/* What one side has of a group. A side that lacks the group has zeros. */
struct amounts {
	uint64_t hits, stolen_ns;
	bool is_untimed;
};

struct group {
	struct amounts sides[ARRAY_SIZE(sides)];
	/* Its key: the text of each field, interned. */
	const char *names[];
};

struct comparison {
	/* The keys of the fields. */
	json_object *keys;
	uint64_t observed_usec[ARRAY_SIZE(sides)];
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
	keyed_array_free(comparison->groups);
	free(comparison->order);
	free(comparison);
}

static const char *field_key(const struct comparison *comparison, size_t index)
{
	return json_object_get_string(json_object_array_get_idx(comparison->keys, index));
}

static void add_side(struct comparison *comparison, size_t side, json_object *answer)
{
	json_object *rows = json_get(answer, "rows");
	size_t n_fields = json_length(comparison->keys);
	AUTO(memory) memory = NEW(const char *, n_fields);
	const char **names = memory;

	comparison->observed_usec[side] = json_number(json_get(answer, "coverage"), "observed_usec");
	for (size_t index = 0; index < rows_count(rows); index++) {
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < n_fields; i++)
			names[i] = names_intern(comparison->names, json_text(row, field_key(comparison, i)));

		struct group *group = keyed_array_put(comparison->groups, names);

		group->sides[side] =
			(struct amounts){ json_number(row, "hits"), json_number(row, "stolen_ns"),
					  !json_get(row, "stolen_ns") };
	}
}

static double per_second(const struct comparison *comparison, size_t side, uint64_t amount)
{
	return (double)amount * (double)USEC_PER_SEC / (double)comparison->observed_usec[side];
}

static double hit_rate(const struct comparison *comparison, const struct group *group, size_t side)
{
	return per_second(comparison, side, group->sides[side].hits);
}

static double stolen_rate(const struct comparison *comparison, const struct group *group, size_t side)
{
	return group->sides[side].is_untimed ? NAN
					     : per_second(comparison, side, group->sides[side].stolen_ns);
}

static bool is_same(const struct comparison *comparison, const struct group *group)
{
	double before = hit_rate(comparison, group, BEFORE), after = hit_rate(comparison, group, AFTER);
	size_t shorter =
		comparison->observed_usec[BEFORE] < comparison->observed_usec[AFTER] ? BEFORE : AFTER;

	if (before == 0 || after == 0)
		return false;
	/* Equal counts are one piece of work, such as a program's start, however long the sides are. */
	if (group->sides[BEFORE].hits == group->sides[AFTER].hits)
		return true;
	/* A steady sender has one hit more or less, depending on where the window's edges fall. */
	if (fabs(after - before) < per_second(comparison, shorter, 1))
		return true;
	return MAX(before, after) <= MIN(before, after) * SAME_WITHIN;
}

static const char *name_change(const struct comparison *comparison, const struct group *group)
{
	if (group->sides[BEFORE].hits == 0)
		return "new";
	if (group->sides[AFTER].hits == 0)
		return "gone";
	if (is_same(comparison, group))
		return "same";
	return hit_rate(comparison, group, AFTER) > hit_rate(comparison, group, BEFORE) ? "grown" : "shrunk";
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

		FOREACH (field, fields)
			if (streq(field->key, key))
				json_set(row, key,
					 field_to_json((enum field)(field - fields), group->names[i]));
	}
	json_set_text(row, measures[CHANGE], name_change(comparison, group));
	for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
		json_set_number(row, measures[HITS + side], group->sides[side].hits);
	for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
		set_rate(row, measures[RATE + side], hit_rate(comparison, group, side));
	for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
		set_rate(row, measures[STOLEN_RATE + side], stolen_rate(comparison, group, side));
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
	static const char *const left_out[] = { "ignored_hits", "own_start_hits" };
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

/* strverscmp() puts the numbers of CPUs in order too. */
static struct value sort_value(const struct comparison *comparison, const struct group *group)
{
	size_t n_fields = json_length(comparison->keys);

	if (comparison->sort_column < n_fields)
		return (struct value){ .text = group->names[comparison->sort_column], .number = NAN };

	size_t measure = comparison->sort_column - n_fields;

	if (measure >= STOLEN_RATE)
		return (struct value){ .number = stolen_rate(comparison, group, measure - STOLEN_RATE) };
	if (measure >= RATE)
		return (struct value){ .number = hit_rate(comparison, group, measure - RATE) };
	if (measure >= HITS)
		return (struct value){ .number = (double)group->sides[measure - HITS].hits };
	return (struct value){ .text = name_change(comparison, group), .number = NAN };
}

static int compare_values(struct value a, struct value b, int direction)
{
	bool a_is_unknown = !a.text && isnan(a.number), b_is_unknown = !b.text && isnan(b.number);

	/* Unknown comes last in either direction. */
	if (a_is_unknown || b_is_unknown)
		return COMPARE(a_is_unknown, b_is_unknown);
	return direction * (a.text && b.text ? strverscmp(a.text, b.text) : COMPARE(a.number, b.number));
}

static double size_of_change(const struct comparison *comparison, const struct group *group)
{
	return fabs(hit_rate(comparison, group, AFTER) - hit_rate(comparison, group, BEFORE));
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
		order = COMPARE(size_of_change(comparison, b), size_of_change(comparison, a));
	return order ?: COMPARE(a, b);
}

static int choose_sort(struct comparison *comparison, json_object *columns, const char *sort,
		       struct error *error)
{
	const char *key = sort + (*sort == '+' || *sort == '-');
	bool ascends = *sort == '+' || (*sort != '-' && (streq(key, "change") || field_has_key(key)));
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

int comparison_make(json_object *before, json_object *after, const char *sort, json_object **ret,
		    struct error *error)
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
	return 0;
}
