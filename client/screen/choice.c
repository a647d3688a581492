// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/choice.h"

#include "client/backend/request.h"
#include "common/base/names.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/column.h"

#define SCREEN_ROWS_MAX 500

int choice_from_options(const struct cli_options *options, json_object **ret, struct error *error)
{
	AUTO(json) choice = NULL;
	int r = request_build(options, wall_clock_usec(), &choice, error);

	if (r < 0)
		return r;
	json_object_object_del(choice, "since_usec");
	json_object_object_del(choice, "until_usec");
	if (options->since)
		json_set_text(choice, "since", options->since);
	if (options->until)
		json_set_text(choice, "until", options->until);
	if (!options->has_limit)
		json_set_number(choice, "limit", SCREEN_ROWS_MAX);
	*ret = choice_copy(choice);
	return 0;
}

void choice_start(json_object *choice, const struct cli_options *options, bool is_noise)
{
	json_set_bool(choice, "all", true);
	if (!is_noise)
		return;
	json_set_bool(choice, "noise", true);
	/* The limit would hide CPUs, however noisy. */
	if (!options->has_limit)
		json_object_object_del(choice, "limit");
}

bool choice_is_noise(json_object *choice)
{
	return json_flag(choice, "noise");
}

json_object *choice_of_senders(json_object *noise, const char *cpu)
{
	json_object *choice = choice_copy(noise);

	json_object_object_del(choice, "noise");
	json_set_text(choice, "cpu", cpu);
	json_set_text(choice, "sort", "stolen_ns");
	json_set_number(choice, "limit", SCREEN_ROWS_MAX);
	return choice;
}

json_object *choice_copy(json_object *choice)
{
	json_object *copy = NULL;

	return must(json_object_deep_copy(choice, &copy, NULL) < 0 ? NULL : copy);
}

/* A text, or a list of them joined with commas. NULL for none. */
static char *joined(json_object *value)
{
	char *text = NULL;

	if (json_object_is_type(value, json_type_string))
		return xstrdup(json_object_get_string(value));
	JSON_FOREACH (item, value)
		append(&text, "%s%s", text ? "," : "", json_object_get_string(item));
	return text;
}

char *choice_describe(json_object *choice)
{
	char *text = xstrdup(json_flag(choice, "isolated") ? "--isolated" : "");

	for (const struct option_info *option = option_table; option->name; option++) {
		AUTO(string) key = option_key(option->name);
		AUTO(string) value = joined(json_get(choice, key));

		if (value)
			append(&text, "%s--%s %s", *text ? " " : "", option->name, value);
	}
	if (!json_flag(choice, "all"))
		append(&text, "%swithout --all", *text ? ", " : "");
	return text;
}

bool choice_has_filter(json_object *choice)
{
	for (const struct option_info *option = option_table; option->name; option++) {
		AUTO(string) key = option_key(option->name);

		if (option->group == TAKES_FILTERS && json_get(choice, key))
			return true;
	}
	return false;
}

bool choice_has_same_window(json_object *choice, json_object *other)
{
	return streq(json_text(choice, "since"), json_text(other, "since")) &&
	       streq(json_text(choice, "until"), json_text(other, "until"));
}

/* Goes through the command line's parser, for the same forms and the same errors. */
static int set_option(json_object *choice, const char *name, const char *value, struct error *error)
{
	AUTO(string) word = xasprintf("--%s", name);
	AUTO(cli_options) options = cli_options_new();
	const struct option_info *option;
	AUTO(json) parsed = NULL;
	int r;

	if (!*value) {
		json_object_object_del(choice, name);
		return 0;
	}
	if ((r = option_find(word, &option, error)) < 0 ||
	    (r = option_set(options, option, value, error)) < 0 ||
	    (r = choice_from_options(options, &parsed, error)) < 0)
		return r;
	json_set(choice, name, json_object_get(json_get(parsed, name)));
	return 0;
}

int choice_set_filter(json_object *choice, const char *text, struct error *error)
{
	AUTO(string) copy = xstrdup(text);
	char *value = copy;
	const char *name = text_trim(strsep(&value, "="));
	enum field field;

	if (value)
		return field_parse(name, &field, error)
			       ?: set_option(choice, fields[field].key, value, error);
	if (*name) {
		AUTO(string) glob = xasprintf("*%s*", name);

		return set_option(choice, "comm", glob, error);
	}
	FOREACH (each, fields) {
		AUTO(string) opposite = xasprintf(IGNORE_KEY_PREFIX "%s", each->key);

		json_object_object_del(choice, each->key);
		json_object_object_del(choice, opposite);
	}
	return 0;
}

/* An answer can be sorted only by a field that it is grouped by. */
static void drop_sort_by_field(json_object *choice)
{
	FOREACH (field, fields)
		if (streq(field->key, choice_sort_key(choice)))
			json_object_object_del(choice, "sort");
}

int choice_set_grouping(json_object *choice, const char *text, struct error *error)
{
	int r = set_option(choice, "by", text, error);

	if (r == 0)
		drop_sort_by_field(choice);
	return r;
}

int choice_set_window(json_object *choice, const char *text, struct error *error)
{
	int r = set_option(choice, "since", text, error);

	if (r == 0)
		json_object_object_del(choice, "until");
	return r;
}

/* `steps` ends with NULL. After the last step, and after a value that is none of them, comes the first. */
static const char *step_after(const char *const *steps, const char *current)
{
	for (const char *const *step = steps; *step; step++)
		if (streq(*step, current) && step[1])
			return step[1];
	return steps[0];
}

static const char *sort_of(json_object *choice)
{
	return json_text(choice, "sort") ?: choice_is_noise(choice) ? "cpu" : "hits";
}

const char *choice_sort_key(json_object *choice)
{
	const char *sort = sort_of(choice);

	return sort + (*sort == '+' || *sort == '-');
}

bool choice_sorts_upwards(json_object *choice)
{
	const char *sort = sort_of(choice);
	const struct column *column = column_find(sort);

	return column ? column->type != COLUMN_COUNT && column->type != COLUMN_NS : *sort == '+';
}

void choice_next_sort(json_object *choice)
{
	static const char *const steps[] = { "hits", "ipis", "stolen_ns", "max_ns", "-last_usec", NULL };
	static const char *const of_noise[] = { "cpu", "stolen_ns", "max_ns", "interrupts", NULL };

	json_set_text(choice, "sort",
		      step_after(choice_is_noise(choice) ? of_noise : steps, sort_of(choice)));
}

void choice_reverse_sort(json_object *choice)
{
	AUTO(string) sort =
		xasprintf("%c%s", choice_sorts_upwards(choice) ? '-' : '+', choice_sort_key(choice));

	json_set_text(choice, "sort", sort);
}

void choice_next_grouping(json_object *choice)
{
	static const char *const steps[] = {
		"", "comm,unit", "unit", "cause", "function", "cpu,victim", NULL
	};
	AUTO(string) current = joined(json_get(choice, "by"));
	struct error impossible;

	(void)choice_set_grouping(choice, step_after(steps, current ?: ""), &impossible);
}

void choice_next_window(json_object *choice)
{
	static const char *const steps[] = { "", "10min", "1min", "7d", "1d", NULL };
	struct error impossible;

	(void)choice_set_window(choice, step_after(steps, json_text(choice, "since") ?: ""), &impossible);
}

static void toggle(json_object *choice, const char *key)
{
	if (json_flag(choice, key))
		json_object_object_del(choice, key);
	else
		json_set_bool(choice, key, true);
}

void choice_toggle_isolated(json_object *choice)
{
	toggle(choice, "isolated");
}

void choice_toggle_local(json_object *choice)
{
	toggle(choice, "all");
}

static void pin_window(json_object *request, json_object *answer)
{
	json_set_number(request, "since_usec", json_number(answer, "since_usec"));
	json_set_number(request, "until_usec", json_number(answer, "until_usec"));
}

int choice_request(json_object *choice, json_object *pinned, json_object **ret, struct error *error)
{
	AUTO(json) request = choice_copy(choice);
	int r = request_set_window(request, json_text(choice, "since"), json_text(choice, "until"),
				   wall_clock_usec(), error);

	if (r < 0)
		return r;
	json_object_object_del(request, "since");
	json_object_object_del(request, "until");
	json_object_object_del(request, "noise");
	if (pinned)
		pin_window(request, pinned);
	*ret = TAKE(request);
	return 0;
}

void request_pin_hits(json_object *request, json_object *answer)
{
	json_object_object_del(request, "by");
	json_object_object_del(request, "sort");
	json_object_object_del(request, "limit");
	pin_window(request, answer);
}

/* Lists of globs are split at commas and blanks, and have no escape, so those are written as sets. */
static char *glob_for(const char *name)
{
	char *glob = xstrdup("");

	if (!name || streq(name, NAME_OTHER)) {
		append(&glob, "%s", name ?: "-");
		return glob;
	}
	for (const char *c = name; *c; c++)
		if (*c == ',')
			append(&glob, "[![:space:]!-+.-~-]");
		else if (*c == ' ')
			append(&glob, "[[:blank:]]");
		else
			append(&glob, strchr("*?[", *c) || streq(name, "-") ? "[%c]" : "%c", *c);
	return glob;
}

void request_narrow_to_row(json_object *request, json_object *row)
{
	FOREACH (field, fields)
		if (json_object_object_get_ex(row, field->key, NULL)) {
			AUTO(string) glob = glob_for(json_text(row, field->key));

			json_set_text(request, field->key, glob);
		}
}
