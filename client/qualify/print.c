// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/qualify/print.h"

#include "client/doctor/doctor.h"
#include "client/export/export.h"
#include "client/render/bar.h"
#include "client/render/render.h"
#include "client/stalls/print.h"
#include "common/machine/host_facts.h"

#define GAPS_PRINTED 3
#define BAR_WIDTH 40

static char *explained_cell(json_object *row)
{
	uint64_t gaps_ns = json_number(row, "gaps_ns");

	return xstrdup(gaps_ns ? format_share(json_number(row, "explained_ns"), gaps_ns).text : "-");
}

static char *mostly_cell(json_object *row)
{
	if (!json_get(row, "cause"))
		return xstrdup("-");
	return xasprintf("%s: %s", json_text(row, "culprit") ?: "-", json_text(row, "cause"));
}

static struct view_column *add_column(struct view *view, const char *key, const char *heading,
				      enum column_type type)
{
	struct view_column *column = view_add(view, key);

	column->heading = heading;
	column->type = type;
	return column;
}

void view_add_qualified_cpus(struct view *view)
{
	add_column(view, "cpu", "CPU", COLUMN_ID);
	add_column(view, "gaps", "GAPS", COLUMN_COUNT);
	add_column(view, "gaps_ns", "TOTAL", COLUMN_NS);
	add_column(view, "max_ns", "LONGEST", COLUMN_NS);
	add_column(view, "explained_ns", "EXPLAINED", COLUMN_COUNT)->cell = explained_cell;
	add_column(view, "culprit", "MOSTLY BY", COLUMN_TEXT)->cell = mostly_cell;
}

static void print_host(json_object *answer)
{
	AUTO(json) facts = json_new_object();

	for (const struct host_fact *fact = host_facts; fact->key; fact++)
		if (json_get(json_get(answer, "host_facts"), fact->key))
			json_set_text(facts, fact->label,
				      json_text(json_get(answer, "host_facts"), fact->key));
	table_print_facts(facts);
}

static void print_histogram(json_object *bins)
{
	uint64_t highest = 0;

	JSON_FOREACH (bin, bins)
		highest = MAX(highest, json_number(bin, "count"));
	printf("%7s %7s %9s\n", "FROM", "TO", "GAPS");
	JSON_FOREACH (bin, bins) {
		AUTO(string) bar = bar_text(json_number(bin, "count"), highest, BAR_WIDTH);

		printf("%7s %7s %9" PRIu64 "%s%s\n", format_duration(json_number(bin, "from")).text,
		       format_duration(json_number(bin, "to")).text, json_number(bin, "count"),
		       *bar ? "  " : "", bar);
	}
}

static void print_part(json_object *answer, const char *key, const char *meaning)
{
	uint64_t ns = json_number(answer, key);

	if (ns)
		printf("%7s %4s  %s\n", format_duration(ns).text,
		       format_share(ns, json_number(answer, "gaps_ns")).text, meaning);
}

static void print_gaps(json_object *answer)
{
	json_object *worst = json_get(answer, "worst");

	putchar('\n');
	print_histogram(json_get(answer, "histogram"));
	putchar('\n');
	stall_print_causes(answer, "GAPS");
	putchar('\n');
	print_part(answer, "explained_ns", "explained by the hits above");
	print_part(answer, "unexplained_ns", "not explained: " UNEXPLAINED_GAPS_MEAN);
	print_part(answer, "unknown_ns", "unknown: not examined, or hits were missing");
	for (size_t i = 0; i < MIN(json_length(worst), GAPS_PRINTED); i++) {
		puts(i ? "" : "\nThe longest gaps:");
		stall_print(json_object_array_get_idx(worst, i), true);
	}
}

void qualify_print(json_object *answer)
{
	AUTO(string) coverage = export_coverage(answer);
	struct view view = { 0 };

	printf("%s\n\n", json_text(answer, "summary"));
	print_host(answer);
	putchar('\n');
	view_add_qualified_cpus(&view);
	table_print_rows(&view, json_get(answer, "rows"));
	if (json_number(answer, "gaps"))
		print_gaps(answer);
	puts("\nThe set-up, from ipictl doctor:");
	doctor_print(json_get(answer, "doctor"), render_terminal_width());
	puts(coverage);
}
