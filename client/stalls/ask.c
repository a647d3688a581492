// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/stalls/ask.h"

#include "common/model/field.h"
#include "common/model/measure.h"

/* Fewer than Explain takes, so that each call is soon answered. */
#define STALLS_IN_A_CALL 200

static void restore_null(json_object *hit, const char *key)
{
	if (!json_get(hit, key))
		json_set(hit, key, NULL);
}

/* The bus leaves unknown values out. With them back, a row has the same keys from every source. */
static void restore_nulls(json_object *hit)
{
	static const char *const details[] = { "pid", "tid", "stack", "user_stack", "share_ns" };

	FOREACH (key, details)
		restore_null(hit, *key);
	for (size_t i = 0; i < N_FIELDS; i++)
		restore_null(hit, fields[i].key);
	FOREACH (measure, measure_info)
		if (measure->stored & IN_SINGLE_HITS)
			restore_null(hit, measure->column);
}

static void join(json_object *answer, json_object *part)
{
	JSON_FOREACH (row, json_get(part, "rows"))
		json_push(json_get(answer, "rows"), json_object_get(row));
	json_set_number(answer, "since_usec",
			MIN(json_number(answer, "since_usec"), json_number(part, "since_usec")));
	json_set_number(answer, "until_usec",
			MAX(json_number(answer, "until_usec"), json_number(part, "until_usec")));
	if (json_flag(json_get(answer, "coverage"), "complete"))
		json_set(answer, "coverage", json_object_get(json_get(part, "coverage")));
}

static json_object *list_stalls(const struct stall *stalls, size_t count)
{
	json_object *list = json_new_array();

	for (const struct stall *stall = stalls; stall < stalls + count; stall++)
		if (stall->cpu == STALL_NO_CPU)
			json_push_text(list, "%" PRIu64 " %" PRIu64 " -", stall->at_ns, stall->took_ns);
		else
			json_push_text(list, "%" PRIu64 " %" PRIu64 " %u", stall->at_ns, stall->took_ns,
				       stall->cpu);
	return list;
}

int stalls_ask(struct backend *backend, json_object *request, const struct stall *stalls, size_t count,
	       json_object **answer, struct error *error)
{
	for (size_t done = 0, step = STALLS_IN_A_CALL; done < count;) {
		AUTO(json) call = json_copy(request);
		AUTO(json) part = NULL;
		struct error refusal;

		step = MIN(step, count - done);
		json_set(call, "stalls", list_stalls(stalls + done, step));

		int r = backend_ask(backend, "Explain", call, &part, &refusal);

		/* Together they hold too many hits, or are on too many CPUs. */
		if (r == -E2BIG && step > 1) {
			step /= 2;
			continue;
		}
		if (r < 0)
			return fail(error, r, "%s", refusal.text);
		JSON_FOREACH (row, json_get(part, "rows"))
			JSON_FOREACH (hit, json_get(row, "interruptions"))
				restore_nulls(hit);
		if (*answer)
			join(*answer, part);
		else
			*answer = TAKE(part);
		done += step;
	}
	return 0;
}
