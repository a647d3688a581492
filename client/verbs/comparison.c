// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/verbs/comparison.h"

#include <math.h>

#include "common/base/times.h"
#include "common/model/field.h"

/* Rates that are closer than this factor count as the same. */
#define SAME_WITHIN 1.1

static const char *const sides[] = { "before", "after" };
static const char *const measures[] = { "change",     "before_hits",        "after_hits",       "before_rate",
					"after_rate", "before_stolen_rate", "after_stolen_rate" };

static json_object *list_fields(json_object *answer)
{
	json_object *keys = json_new_array();

	JSON_FOREACH (column, json_get(answer, "columns"))
		if (field_has_key(json_object_get_string(column)))
			json_push(keys, json_object_get(column));
	return keys;
}

static void set_rate(json_object *row, const char *side, const char *name, json_object *amount,
		     json_object *answer)
{
	uint64_t observed_usec = json_number(json_get(answer, "coverage"), "observed_usec");
	double rate = json_object_get_double(amount) * (double)USEC_PER_SEC / (double)observed_usec;
	AUTO(string) key = xasprintf("%s_%s", side, name);
	AUTO(string) text = xasprintf("%.6g", rate);

	json_set(row, key, amount ? must(json_object_new_double_s(rate, text)) : NULL);
}

static void set_side(json_object *row, const char *side, json_object *totals, json_object *answer)
{
	AUTO(string) key = xasprintf("%s_hits", side);

	json_set(row, key, json_object_get(json_get(totals, "hits")));
	set_rate(row, side, "rate", json_get(totals, "hits"), answer);
	set_rate(row, side, "stolen_rate", json_get(totals, "stolen_ns"), answer);
}

static double rate_of(const json_object *row, const char *key)
{
	return json_object_get_double(json_get(row, key));
}

static const char *name_change(const json_object *row)
{
	double before = rate_of(row, "before_rate"), after = rate_of(row, "after_rate");

	if (json_number(row, "before_hits") == 0)
		return "new";
	if (json_number(row, "after_hits") == 0)
		return "gone";
	return after > before * SAME_WITHIN ? "grown" : before > after * SAME_WITHIN ? "shrunk" : "same";
}

/* `groups` has the rows by the JSON of their fields. A side that lacks a group has zeros. */
static json_object *find_row(json_object *groups, json_object *keys, json_object *source,
			     json_object *const *answers)
{
	AUTO(json) row = json_new_object();
	AUTO(json) zeros = json_new_object();

	JSON_FOREACH (key, keys) {
		const char *name = json_object_get_string(key);

		json_set(row, name, json_object_get(json_get(source, name)));
	}

	AUTO(string) identity = xstrdup(json_serialize(row));

	if (json_get(groups, identity))
		return json_get(groups, identity);
	FOREACH (measure, measures)
		json_set(row, *measure, NULL);
	json_set_number(zeros, "hits", 0);
	json_set_number(zeros, "stolen_ns", 0);
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
		set_side(row, sides[i], zeros, answers[i]);
	return json_set(groups, identity, TAKE(row));
}

static void describe_sides(json_object *answer, json_object *const *answers)
{
	static const char *const sums[] = { "observed_usec", "lost_events", "untraced_ipis" };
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
}

struct order {
	/* NULL for the size of the change. */
	const char *key;
	int direction;
};

struct ranked {
	json_object *row;
	size_t index;
};

static bool is_text(const char *key)
{
	return streq(key, "change") || (field_has_key(key) && !streq(key, "cpu"));
}

static double size_of_change(const json_object *row)
{
	return fabs(rate_of(row, "after_rate") - rate_of(row, "before_rate"));
}

static int compare_values(const json_object *a, const json_object *b, const struct order *order)
{
	const char *key = order->key;

	if (!key)
		return COMPARE(size_of_change(b), size_of_change(a));
	/* Unknown comes last in either direction. */
	if (!json_get(a, key) || !json_get(b, key))
		return COMPARE(!json_get(a, key), !json_get(b, key));
	return order->direction * (is_text(key) ? strverscmp(json_text(a, key), json_text(b, key))
						: COMPARE(rate_of(a, key), rate_of(b, key)));
}

static int compare_ranked(const void *left, const void *right, void *order)
{
	const struct ranked *a = left, *b = right;

	return compare_values(a->row, b->row, order) ?: COMPARE(a->index, b->index);
}

static void sort_rows(json_object *answer, struct order order)
{
	json_object *rows = json_get(answer, "rows");
	size_t n_rows = json_length(rows);
	struct ranked *ranked = NEW(struct ranked, n_rows);

	for (size_t i = 0; i < n_rows; i++)
		ranked[i] = (struct ranked){ json_object_get(json_object_array_get_idx(rows, i)), i };
	qsort_r(ranked, n_rows, sizeof(*ranked), compare_ranked, &order);
	rows = json_set(answer, "rows", json_new_array());
	for (size_t i = 0; i < n_rows; i++)
		json_push(rows, ranked[i].row);
	free(ranked);
}

json_object *comparison_make(json_object *before, json_object *after)
{
	json_object *const answers[ARRAY_SIZE(sides)] = { before, after };
	json_object *answer = json_new_object();
	AUTO(json) groups = json_new_object();
	json_object *columns = list_fields(before);

	json_set_number(answer, "since_usec", json_number(before, "since_usec"));
	json_set_number(answer, "until_usec", json_number(after, "until_usec"));
	json_set_bool(answer, "truncated", false);
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
		JSON_FOREACH (source, json_get(answers[i], "rows"))
			set_side(find_row(groups, columns, source, answers), sides[i], source, answers[i]);

	json_object *rows = json_set(answer, "rows", json_new_array());

	json_object_object_foreach (groups, identity, row) {
		(void)identity;
		json_set_text(row, "change", name_change(row));
		json_push(rows, json_object_get(row));
	}
	FOREACH (measure, measures)
		json_push_text(columns, "%s", *measure);
	json_set(answer, "columns", columns);
	describe_sides(answer, answers);
	sort_rows(answer, (struct order){ 0 });
	return answer;
}

int comparison_sort(json_object *answer, const char *sort, struct error *error)
{
	const char *key = sort + (*sort == '+' || *sort == '-');
	bool ascends = *sort == '+' || (*sort != '-' && (is_text(key) || streq(key, "cpu")));
	AUTO(string) choices = NULL;

	JSON_FOREACH (column, json_get(answer, "columns")) {
		if (streq(json_object_get_string(column), key)) {
			sort_rows(answer, (struct order){ key, ascends ? 1 : -1 });
			return 0;
		}
		append(&choices, "%s%s", choices ? ", " : "", json_object_get_string(column));
	}
	return fail(error, -EINVAL, "--sort: '%.60s' is not a column of this answer; choose from %s", key,
		    choices);
}
