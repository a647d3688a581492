// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/waiting.h"

#include <inttypes.h>

#include "common/base/times.h"

static bool is_asked_for(const struct request *request, json_object *item)
{
	struct sender sender;

	for (enum field field = 0; field < N_FIELDS; field++)
		sender.field[field] = json_text(item, fields[field].key);
	return request_wants_cpu(request, (unsigned int)json_number(item, "cpu")) &&
	       (!request->only_isolated || json_flag(item, "isolated")) &&
	       filter_passes(&request->filter, &sender);
}

/* Which of a CPU's kworkers will take an item is not known, so all of them get the priority. */
static char *release_command(uint64_t cpu)
{
	AUTO(string) each = xasprintf("pgrep '^kworker/%" PRIu64 ":' | xargs -n1 chrt", cpu);

	return xasprintf("%s -f -p 99; sleep 1; %s -o -p 0", each, each);
}

void waiting_add(struct query *query)
{
	AUTO(string) text = db_fact(query->db, "waiting");
	AUTO(json) fact = json_tokener_parse(text ?: "{}");
	json_object *list = json_set(query->answer, "waiting", json_new_array());
	uint64_t now_usec = json_number(fact, "time_usec"), omitted = json_number(fact, "omitted");

	if (query->request->has_until &&
	    query->request->until_usec < MIN(now_usec, query->live_usec ?: now_usec))
		return;
	JSON_FOREACH (stored, json_get(fact, "items")) {
		if (!json_object_is_type(stored, json_type_object) || !is_asked_for(query->request, stored))
			continue;

		json_object *item = json_push(list, json_object_get(stored));
		uint64_t since_usec = MIN(json_number(item, "time_usec"), now_usec);
		AUTO(string) release = release_command(json_number(item, "cpu"));

		json_set_number(item, "waited_ns", (now_usec - since_usec) * NSEC_PER_USEC);
		json_set_text(item, "release", release);
	}
	if (omitted)
		json_push_text(query->remarks, "%" PRIu64 " more waiting work items are not listed.",
			       omitted);
}
