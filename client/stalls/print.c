// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/stalls/print.h"

#include "client/render/table.h"
#include "client/render/task_text.h"
#include "common/base/text.h"
#include "common/model/user_stack.h"

struct label format_share(uint64_t part, uint64_t whole)
{
	double percent = 100 * (double)part / (double)MAX(whole, 1);
	struct label label;

	if (part && percent < 1)
		return (struct label){ "<1%" };
	if (part < whole && percent > 99)
		return (struct label){ ">99%" };
	(void)snprintf(label.text, sizeof(label.text), "%.0f%%", percent);
	return label;
}

struct label stall_state_label(const char *state)
{
	struct label label;

	(void)snprintf(label.text, sizeof(label.text), "%s", streq(state, "lost") ? "events lost" : state ?: "unknown");
	for (char *dash; (dash = strchr(label.text, '-'));)
		*dash = ' ';
	return label;
}

static char *sender_text(json_object *hit)
{
	char *text = NULL;

	if (json_get(hit, "irq") && !json_get(hit, "tid"))
		return xasprintf("IRQ %" PRIu64, json_number(hit, "irq"));
	append(&text, "%s", json_text(hit, "comm") ?: "-");
	if (json_get(hit, "tid"))
		append(&text, " (tid %" PRIu64 ")", json_number(hit, "tid"));

	AUTO(string) owner = task_text_owner(hit);

	if (!streq(owner, "-"))
		append(&text, " in %s", owner);
	if (json_get(hit, "via"))
		append(&text, ", via %s", json_text(hit, "via"));

	AUTO(string) calls = user_stack_summary(json_get(hit, "user_stack"));

	if (calls)
		append(&text, ": %s", calls);
	return text;
}

static void print_heading(json_object *row, bool with_time)
{
	if (with_time)
		printf("%s: ", format_time(json_number(row, "time_usec"), true).text);
	if (json_get(row, "took_ns"))
		printf("%s", format_duration(json_number(row, "took_ns")).text);
	else
		printf("%s", with_time ? "a stall" : "A stall");
	printf(" on CPU %" PRIu64, json_number(row, "cpu"));
	if (json_get(row, "victim"))
		printf(", in %s", json_text(row, "victim"));
	if (json_get(row, "vm") && json_get(row, "vcpu"))
		printf(" (vCPU %" PRIu64 " of %s)", json_number(row, "vcpu"), json_text(row, "vm"));
	else if (json_get(row, "victim_pod_name"))
		printf(" (%s/%s)", json_text(row, "victim_namespace") ?: "-",
		       json_text(row, "victim_pod_name"));
	else if (json_get(row, "victim_unit"))
		printf(" (%s)", json_text(row, "victim_unit"));
	if (json_get(row, "exit_ns"))
		printf("; the guest was out for %s", format_duration(json_number(row, "exit_ns")).text);
	putchar('\n');
}

static uint64_t percent_of(uint64_t part, uint64_t whole)
{
	return (uint64_t)(100 * (double)part / (double)whole + 0.5);
}

/* The columns that every line starts with. Rounding the running sum makes the shares add up to 100%. */
static void print_amount(const char *offset, bool is_known, uint64_t before_ns, uint64_t ns, uint64_t took_ns)
{
	printf("  %7s %7s", offset, is_known ? format_duration(ns).text : "-");
	if (!took_ns)
		return;

	uint64_t percent = percent_of(before_ns + ns, took_ns) - percent_of(before_ns, took_ns);

	if (!is_known || (ns && !percent))
		printf(" %4s", is_known ? "<1%" : "-");
	else
		printf(" %3" PRIu64 "%%", percent);
}

static int widest(json_object *hits, const char *key)
{
	size_t width = 1;

	JSON_FOREACH (hit, hits)
		width = MAX(width, strlen(json_text(hit, key) ?: ""));
	return (int)width;
}

static void print_interruptions(json_object *row)
{
	json_object *hits = json_get(row, "interruptions");
	int function_width = widest(hits, "function"), cause_width = widest(hits, "cause");
	uint64_t sum_ns = 0;

	JSON_FOREACH (hit, hits) {
		int64_t offset_ns = json_object_get_int64(json_get(hit, "offset_ns"));
		AUTO(string) offset = xasprintf("%c%s", offset_ns < 0 ? '-' : '+',
						format_duration((uint64_t)llabs(offset_ns)).text);
		AUTO(string) sender = sender_text(hit);
		uint64_t share_ns = json_number(hit, "share_ns"), stolen_ns = json_number(hit, "stolen_ns");

		print_amount(offset, json_get(hit, "stolen_ns"), sum_ns, share_ns,
			     json_number(row, "took_ns"));
		sum_ns += share_ns;
		printf("  %-*s  %-*s  %s", function_width, json_text(hit, "function") ?: "-", cause_width,
		       json_text(hit, "cause") ?: "-", sender);
		if (share_ns < stolen_ns)
			printf("; %s %s outside the stall", share_ns ? "another" : "its",
			       format_duration(stolen_ns - share_ns).text);
		putchar('\n');
	}
	if (json_number(row, "omitted_hits")) {
		print_amount("", true, sum_ns, json_number(row, "omitted_ns"), json_number(row, "took_ns"));
		printf("  %" PRIu64 " smaller hit%s, not listed\n", json_number(row, "omitted_hits"),
		       plural(json_number(row, "omitted_hits")));
	}
}

void stall_print(json_object *row, bool with_time)
{
	uint64_t took_ns = json_number(row, "took_ns"), explained_ns = json_number(row, "explained_ns");
	bool is_complete = json_flag(row, "complete");

	print_heading(row, with_time);
	print_interruptions(row);
	if (took_ns > explained_ns) {
		print_amount("", true, explained_ns, took_ns - explained_ns, took_ns);
		puts(is_complete ? "  not explained: " NOT_EXPLAINED_MEANS : "  not explained");
	}
	if (!is_complete)
		printf("  Incomplete (%s): %s\n", stall_state_label(json_text(row, "state")).text,
		       json_text(row, "note") ?: "hits may be missing.");
	else if (streq(json_text(row, "state"), "quiet") && !took_ns)
		puts("  Quiet: nothing interrupted that moment, and its record is complete. Give --took to "
		     "look "
		     "at all of the stall.");
	else if (streq(json_text(row, "state"), "quiet"))
		puts("  Quiet: nothing interrupted it, and the record of that moment is complete.");
}

void stall_print_causes(json_object *answer, const char *heading)
{
	struct view view = { .if_empty = "no interruption in any of them" };

	*view_add(&view, "stalls") =
		(struct view_column){ .key = "stalls", .heading = heading, .type = COLUMN_COUNT };
	view_add(&view, "hits");
	view_add(&view, "stolen_ns");
	view_add(&view, "max_ns");
	view_add(&view, "cause");
	view_add(&view, "culprit");
	view_add(&view, "unit");
	table_print_rows(&view, json_get(answer, "causes"));
}

char *stall_states_text(json_object *answer)
{
	char *text = xstrdup("");

	json_object_object_foreach (json_get(answer, "states"), state, count)
		if (json_object_get_uint64(count))
			append(&text, "%s%" PRIu64 " %s%s", *text ? ", " : "", json_object_get_uint64(count),
			       streq(state, "lost") ? "with " : "", stall_state_label(state).text);
	return text;
}
