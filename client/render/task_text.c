// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/task_text.h"

#include "common/base/names.h"

char *task_text_sender(json_object *row)
{
	const char *comm = json_text(row, "comm") ?: "-";

	if (json_get(row, "pid"))
		return xasprintf("%s (%" PRIu64 ")", comm, json_number(row, "pid"));
	if (json_get(row, "tid"))
		return xasprintf("%s (tid %" PRIu64 ")", comm, json_number(row, "tid"));
	return xstrdup(comm);
}

/* Senders that were folded together have [other] in every field, and once says it. */
static bool tells_more(json_object *sender, const char *key)
{
	return json_get(sender, key) &&
	       !(streq(json_text(sender, key), NAME_OTHER) && streq(json_text(sender, "comm"), NAME_OTHER));
}

char *task_text_owner(json_object *row)
{
	if (json_get(row, "pod_name") && !streq(json_text(row, "pod_name"), NAME_OTHER))
		return xasprintf("%s/%s", json_text(row, "namespace") ?: "-", json_text(row, "pod_name"));
	return xstrdup(json_text(row, "unit") ?: "-");
}

char *task_text_victim(json_object *row)
{
	const char *victim = json_text(row, "victim") ?: "-", *vm = json_text(row, "vm");

	return vm && !streq(vm, victim) ? xasprintf("%s (%s)", victim, vm) : xstrdup(victim);
}

char *task_text_origin(json_object *sender)
{
	AUTO(string) owner = task_text_owner(sender);
	char *text = task_text_sender(sender);
	bool has_pod_name = tells_more(sender, "pod_name");

	if (has_pod_name || tells_more(sender, "unit"))
		append(&text, " in %s", owner);
	else if (tells_more(sender, "namespace"))
		append(&text, " in namespace %s", json_text(sender, "namespace"));
	if (!has_pod_name && tells_more(sender, "pod"))
		append(&text, ", pod %s", json_text(sender, "pod"));
	if (tells_more(sender, "via"))
		append(&text, ", via %s", json_text(sender, "via"));
	/* Container tools take an ID's first 12 digits. */
	if (tells_more(sender, "container_name"))
		append(&text, ", container %s", json_text(sender, "container_name"));
	else if (tells_more(sender, "container"))
		append(&text, ", container %.12s", json_text(sender, "container"));
	return text;
}
