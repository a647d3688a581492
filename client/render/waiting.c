// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/waiting.h"

#include "client/render/paragraphs.h"
#include "client/render/table.h"
#include "common/base/cpuset.h"
#include "common/base/times.h"

static void print_item(json_object *item)
{
	AUTO(string) sender = table_sender_origin(item);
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

static void print_cpu(json_object *items, json_object *first)
{
	uint64_t cpu = json_number(first, "cpu");
	const char *unit = json_text(first, "victim_unit");

	printf("Still waiting on CPU %" PRIu64 ", behind %s", cpu, json_text(first, "victim") ?: "its task");
	if (unit)
		printf(" (%s)", unit);
	putchar('\n');
	JSON_FOREACH (item, items)
		if (json_number(item, "cpu") == cpu)
			print_item(item);
	paragraph_print_prose(
		"Release",
		"Let that task sleep once, or run this as root. It takes the CPU from the task for "
		"as long as the work needs, unless the task has priority 99 or a deadline.");
	printf("%*s%s\n\n", PARAGRAPH_LABEL_WIDTH, "", json_text(first, "release") ?: "-");
}

void waiting_print(json_object *answer)
{
	json_object *items = json_get(answer, "waiting");
	struct cpuset printed = { 0 };

	JSON_FOREACH (item, items) {
		uint64_t cpu = json_number(item, "cpu");

		if (cpu >= CPUS_MAX || cpuset_has(&printed, (unsigned int)cpu))
			continue;
		cpuset_add(&printed, (unsigned int)cpu);
		print_cpu(items, item);
	}
}
