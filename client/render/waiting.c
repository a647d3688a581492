// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/waiting.h"

#include "client/render/paragraphs.h"
#include "client/render/task_text.h"
#include "common/base/times.h"

static void print_item(json_object *item)
{
	AUTO(string) sender = task_text_origin(item);
	const char *label = "Work", *verdict = "whether it hangs is not known";

	if (json_flag(item, "sender_hangs")) {
		label = "Hangs";
		verdict = "it hangs until this has run";
	} else if (json_get(item, "sender_hangs")) {
		verdict = "it does not wait for this";
	}
	printf("  %-*s%s for %s, from %s: %s\n", PARAGRAPH_LABEL_WIDTH - 2, label,
	       json_text(item, "function") ?: "unknown work",
	       format_duration(json_number(item, "waited_ns")).text, sender, verdict);
}

static bool is_on_same_cpu(json_object *a, json_object *b)
{
	return json_number(a, "cpu") == json_number(b, "cpu") &&
	       streq(json_text(a, "host"), json_text(b, "host"));
}

static void print_cpu(json_object *items, json_object *first)
{
	const char *unit = json_text(first, "victim_unit");

	printf("Still waiting on CPU %" PRIu64, json_number(first, "cpu"));
	if (json_get(first, "host"))
		printf(" of %s", json_text(first, "host"));
	printf(", behind %s", json_text(first, "victim") ?: "its task");
	if (unit)
		printf(" (%s)", unit);
	putchar('\n');
	JSON_FOREACH (item, items)
		if (is_on_same_cpu(item, first))
			print_item(item);
	paragraph_print_prose(
		"Release",
		"Let that task sleep once, or run this as root. It takes the CPU from the task for "
		"as long as the work needs, unless the task has priority 99 or a deadline.");
	printf("%*s%s\n\n", PARAGRAPH_LABEL_WIDTH, "", json_text(first, "release") ?: "-");
}

static bool is_first_on_its_cpu(json_object *items, json_object *item)
{
	JSON_FOREACH (other, items)
		if (is_on_same_cpu(other, item))
			return other == item;
	return false;
}

void waiting_print(json_object *answer)
{
	json_object *items = json_get(answer, "waiting");

	JSON_FOREACH (item, items)
		if (is_first_on_its_cpu(items, item))
			print_cpu(items, item);
}
