// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/view.h"

#include <assert.h>

#include "client/render/task_text.h"
#include "common/base/times.h"
#include "common/model/single_keys.h"
#include "common/model/user_stack.h"
#include "common/query/answer.h"

struct view_column *view_add(struct view *view, const char *key)
{
	/* A newer daemon can send a column that this program does not know. */
	const struct column *known = column_find(key);

	assert(view->n_columns < VIEW_COLUMNS_MAX);
	view->columns[view->n_columns] = (struct view_column){
		.key = key,
		.heading = known ? known->heading : key,
		.type = known ? known->type : COLUMN_TEXT,
	};
	return &view->columns[view->n_columns++];
}

struct view_column *view_insert(struct view *view, size_t index, const char *key)
{
	struct view_column column = *view_add(view, key);

	memmove(&view->columns[index + 1], &view->columns[index],
		(view->n_columns - 1 - index) * sizeof(column));
	view->columns[index] = column;
	return &view->columns[index];
}

struct view_column *view_add_sender(struct view *view)
{
	struct view_column *column = view_add(view, "comm");

	column->heading = "COMM (PID)";
	column->cell = task_text_sender;
	return column;
}

void view_add_stream(struct view *view, const struct cli_options *options,
		     const struct stream_column *columns, size_t n_columns)
{
	const struct column *order = column_find(cli_options_sort_key(options));

	for (const struct stream_column *each = columns; each < columns + n_columns; each++) {
		struct view_column *column =
			streq(each->key, "comm") ? view_add_sender(view) : view_add(view, each->key);

		column->width = each->width;
		if (streq(each->key, "unit"))
			column->cell = task_text_owner;
		if (each->cell)
			column->cell = each->cell;
		if (order && streq(order->key, each->key))
			order = NULL;
	}
	if (order)
		view_add(view, order->key);
}

bool view_shows_field(const struct cli_options *options, const char *key)
{
	/* Unless they were asked for, the unit's column has them. */
	if (streq(key, "namespace") || streq(key, "pod_name"))
		return cli_options_group_by(options, key);
	if (streq(key, "host"))
		return true;
	/* The function of a sent hit implies its kind, so the default table saves the room. */
	return field_has_key(key) &&
	       (!streq(key, "kind") || options->all || cli_options_group_by(options, key));
}

static char *frames_text(json_object *frames)
{
	char *text = NULL;

	JSON_FOREACH (frame, frames) {
		AUTO(string) name = user_frame_name(json_object_get_string(frame) ?: "");

		append(&text, "%s%s", text ? " < " : "", name);
	}
	return text ?: xstrdup("-");
}

static char *kernel_frames(json_object *row)
{
	return frames_text(json_get(row, "stack"));
}

static char *user_frames(json_object *row)
{
	return frames_text(json_get(row, "user_stack"));
}

static char *worst_host_text(json_object *row)
{
	return xasprintf("%s (%s)", json_text(row, "worst_host"), json_text(row, "worst_host_hits"));
}

void view_add_groups(struct view *view, const struct cli_options *options, json_object *answer)
{
	const struct column *order = column_find(cli_options_sort_key(options));

	if (answer_has_column(answer, "host"))
		view_add(view, "host");
	if (!options->by || cli_options_group_by(options, "cpu"))
		view_add(view, "cpu");
	view_add(view, "hits");
	view_add(view, "ipis");
	if (answer_has_local(answer) || streq(cli_options_sort_key(options), "interrupts"))
		view_add(view, "interrupts");
	view_add(view, "stolen_ns");
	view_add(view, "max_ns");
	if (order && order->type == COLUMN_TIME)
		view_add(view, order->key);
	JSON_FOREACH (column, json_get(answer, "columns")) {
		const char *key = json_object_get_string(column);

		if (streq(key, "comm"))
			view_add_sender(view);
		else if (streq(key, "unit") && !options->by)
			view_add(view, key)->cell = task_text_owner;
		else if (streq(key, "stack") || streq(key, "user_stack"))
			view_add(view, key)->cell = streq(key, "stack") ? kernel_frames : user_frames;
		else if (single_key_find(key) < N_ID_KEYS ? cli_options_group_by(options, key)
							  : !streq(key, "cpu") && !streq(key, "host") &&
								    view_shows_field(options, key))
			view_add(view, key);
	}
	if (answer_has_column(answer, "hosts")) {
		view_add(view, "hosts");
		view_add(view, "worst_host")->cell = worst_host_text;
	}
}

static char *list_text(json_object *list)
{
	char *text = NULL;

	JSON_FOREACH (item, list)
		append(&text, "%s%s", text ? "," : "", json_object_get_string(item));
	return text ?: xstrdup("-");
}

static char *value_text(enum column_type type, json_object *value)
{
	if (!value)
		return xstrdup("-");
	switch (type) {
	case COLUMN_NS:
		return xstrdup(format_duration(json_object_get_uint64(value)).text);
	case COLUMN_TIME:
		return xstrdup(format_time(json_object_get_uint64(value), true).text);
	case COLUMN_BOOL:
		return xstrdup(json_object_get_boolean(value) ? "yes" : "no");
	case COLUMN_LIST:
		return list_text(value);
	default:
		return xstrdup(json_object_get_string(value));
	}
}

char *view_cell_text(const struct view_column *column, json_object *row)
{
	return column->cell ? column->cell(row) : value_text(column->type, json_get(row, column->key));
}

bool view_is_number(const struct view_column *column)
{
	return column->type == COLUMN_ID || column->type == COLUMN_COUNT || column->type == COLUMN_NS;
}
