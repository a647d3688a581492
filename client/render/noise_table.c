// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/noise_table.h"

#include "client/render/task_text.h"
#include "common/base/rows.h"
#include "common/query/answer.h"

static json_object *hits_of(json_object *row, enum kind kind)
{
	return json_get(json_get(json_get(row, "kinds"), kinds[kind].name), "hits");
}

static char *ipi_text(json_object *row)
{
	static const enum kind of_ipis[] = { KIND_CALL, KIND_RESCHED, KIND_IRQ_WORK, KIND_OTHER };
	uint64_t sum = 0;
	bool known = false;

	FOREACH (kind, of_ipis) {
		sum += json_object_get_uint64(hits_of(row, *kind));
		known |= hits_of(row, *kind) != NULL;
	}
	return known ? xasprintf("%" PRIu64, sum) : xstrdup("-");
}

#define KIND_COLUMNS(X) X(WORK) X(TICK) X(TIMER) X(IRQ) X(SOFTIRQ) X(NMI) X(PREEMPT) X(FAULT)
#define X(constant)                                                                                          \
	static char *text_of_##constant(json_object *row)                                                    \
	{                                                                                                    \
		return xstrdup(json_object_get_string(hits_of(row, KIND_##constant)) ?: "-");                \
	}
KIND_COLUMNS(X)
#undef X

static const struct {
	enum kind kind;
	const char *heading;
	char *(*cell)(json_object *row);
} kind_columns[] = {
#define X(constant) { KIND_##constant, #constant, text_of_##constant },
	KIND_COLUMNS(X)
#undef X
};

_Static_assert(ARRAY_SIZE(kind_columns) + 4 == N_KINDS,
	       "each kind has a column, or is one of the four in IPI");

static void add_task(struct view *view)
{
	struct view_column *column = view_add(view, "victim");

	column->heading = "TASK";
	column->cell = task_text_victim;
}

/* A task where there is one, and else what ran. */
static char *mostly_text(json_object *row)
{
	json_object *sender = json_get(row, "mostly");
	const char *name = json_text(sender, "comm");

	if (!sender)
		return xstrdup("-");
	if (!name || *name == '[')
		name = json_text(sender, "function") ?: name;

	char *text = xstrdup(name ?: "unknown");
	AUTO(string) owner = task_text_owner(sender);

	if (!streq(owner, "-") && !streq(owner, name))
		append(&text, " (%s)", owner);
	append(&text, ": %s", json_text(sender, "cause") ?: CAUSE_UNKNOWN);
	return text;
}

static bool has_any(json_object *answer, enum kind kind)
{
	json_object *rows = json_get(answer, "rows");

	for (size_t i = 0; i < rows_count(rows); i++) {
		AUTO(json) row = rows_get(rows, i);

		if (json_object_get_uint64(hits_of(row, kind)))
			return true;
	}
	return false;
}

static void add_column(struct view *view, const char *key, const char *heading, enum column_type type,
		       char *(*cell)(json_object *row))
{
	*view_add(view, key) =
		(struct view_column){ .key = key, .heading = heading, .type = type, .cell = cell };
}

/*
 * The daemon's own comparison with the kernel is what counts, as the edges of the two counts differ slightly.
 * But it comes a moment late, so a row that is short by over 1% speaks for itself.
 */
static bool is_short_of_kernel(json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage"), *rows = json_get(answer, "rows");

	for (size_t i = 0; i < rows_count(rows); i++) {
		AUTO(json) row = rows_get(rows, i);
		uint64_t counted = json_number(row, "kernel_interrupts");

		if (json_number(row, "interrupts") < counted - counted / 100)
			return true;
	}
	return json_number(coverage, "untraced_interrupts") || json_number(coverage, "untraced_ipis");
}

bool noise_agrees_with_kernel(json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage");

	return json_flag(coverage, "complete") && json_get(coverage, "untraced_interrupts") &&
	       !json_flag(answer, "truncated") && !is_short_of_kernel(answer);
}

void view_add_noise(struct view *view, json_object *answer)
{
	bool is_by_host = answer_has_column(answer, "worst_cpu");

	if (answer_has_column(answer, "host"))
		view_add(view, "host");
	view_add(view, is_by_host ? "cpus" : "cpu");
	if (!is_by_host)
		add_task(view);
	view_add(view, "interrupts");
	if (is_short_of_kernel(answer))
		view_add(view, "kernel_interrupts");
	view_add(view, "stolen_ns");
	view_add(view, "max_ns");
	add_column(view, "kinds", "IPI", COLUMN_COUNT, ipi_text);
	FOREACH (column, kind_columns)
		if ((column->kind != KIND_NMI && column->kind != KIND_FAULT) || has_any(answer, column->kind))
			add_column(view, "kinds", column->heading, COLUMN_COUNT, column->cell);
	if (is_by_host) {
		view_add(view, "worst_cpu");
		add_task(view);
	}
	add_column(view, "mostly", "MOSTLY", COLUMN_TEXT, mostly_text);
}
