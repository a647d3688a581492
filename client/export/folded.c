// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Folded stacks, for flame graphs: "unit;comm;outermost;...;innermost;function hits". User frames come before
 * the kernel's.
 *
 * Invariant: the weights add up to the counted hits. All hits start on a line without a stack, and a hit
 * that was kept singly only moves from there to the line of its stack. A local hit has none.
 */
#include "client/export/export.h"
#include "common/base/rows.h"
#include "common/model/user_stack.h"
#include "common/query/answer.h"

#define STACK_LINES_MAX 200000

struct folding {
	/* Hits by line. */
	json_object *bare, *stacked;
	uint64_t sent_hits, stacked_hits;
};

/* Names come with control characters escaped in this same way. */
static void add_frame(char **line, const char *name)
{
	append(line, "%s%s", *line ? ";" : "", !name ? "[unknown]" : *name ? "" : "[empty]");
	while (name && *name) {
		size_t plain = strcspn(name, "; ");

		append(line, "%.*s", (int)plain, name);
		name += plain;
		if (*name)
			append(line, "\\x%02x", *name++);
	}
}

static char *make_line(json_object *row, json_object *user_stack, json_object *stack)
{
	char *line = NULL;

	add_frame(&line, json_text(row, "unit"));
	add_frame(&line, json_text(row, "comm"));
	for (size_t i = json_length(user_stack); i-- > 0;) {
		AUTO(string) name = user_frame_name(
			json_object_get_string(json_object_array_get_idx(user_stack, i)) ?: "");

		add_frame(&line, name);
	}
	for (size_t i = json_length(stack); i-- > 0;)
		add_frame(&line, json_object_get_string(json_object_array_get_idx(stack, i)));
	add_frame(&line, json_text(row, "function"));
	return line;
}

static void move_hit(struct folding *folding, json_object *row)
{
	AUTO(string) from = make_line(row, NULL, NULL);
	AUTO(string) to = make_line(row, json_get(row, "user_stack"), json_get(row, "stack"));
	uint64_t left = json_number(folding->bare, from), moved = json_number(folding->stacked, to);

	/* None is left where the hit was counted as [other]. */
	if (!left || (!moved && json_object_object_length(folding->stacked) == STACK_LINES_MAX))
		return;
	json_set_number(folding->bare, from, left - 1);
	json_set_number(folding->stacked, to, moved + 1);
	folding->stacked_hits++;
}

static int add_page(void *folding, json_object *page)
{
	JSON_FOREACH (row, json_get(page, "rows"))
		if (json_length(json_get(row, "stack")) || json_length(json_get(row, "user_stack")))
			move_hit(folding, row);
	return 0;
}

static void print_lines(struct exporter *exporter, json_object *lines)
{
	json_object_object_foreach (lines, line, hits)
		if (json_object_get_uint64(hits))
			export_print(exporter, "%s %" PRIu64 "\n", line, json_object_get_uint64(hits));
}

/* The format has no place for these. */
static void tell_coverage(const struct folding *folding, json_object *totals)
{
	AUTO(string) line = export_coverage(totals);

	if (folding->stacked_hits < folding->sent_hits)
		append(&line,
		       " %" PRIu64 " of %" PRIu64
		       " %shits were not kept singly with a stack, and stand directly under their sender.",
		       folding->sent_hits - folding->stacked_hits, folding->sent_hits,
		       answer_has_local(totals) ? "sent " : "");
	(void)fprintf(stderr, "ipictl: %s\n", line);
}

int export_folded(struct exporter *exporter)
{
	static const char *const by[] = { "unit", "comm", "function", "kind", NULL };
	AUTO(json) totals = NULL;
	AUTO(json) bare = json_new_object();
	AUTO(json) stacked = json_new_object();
	struct folding folding = { .bare = bare, .stacked = stacked };
	int r = export_ask(exporter, &(struct question){ .method = "Top", .by = by, .is_lazy = true },
			   &totals);

	if (r < 0)
		return r;
	for (size_t i = 0; i < rows_count(json_get(totals, "rows")); i++) {
		AUTO(json) row = rows_get(json_get(totals, "rows"), i);
		AUTO(string) line = make_line(row, NULL, NULL);

		json_set_number(bare, line, json_number(bare, line) + json_number(row, "hits"));
		if (!kind_is_local(json_text(row, "kind")))
			folding.sent_hits += json_number(row, "hits");
	}
	if ((r = export_hits(exporter, add_page, &folding)) < 0)
		return r;
	print_lines(exporter, stacked);
	print_lines(exporter, bare);
	if (fflush(exporter->out) == 0 && !ferror(exporter->out))
		tell_coverage(&folding, totals);
	return 0;
}
