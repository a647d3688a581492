// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/stalls/summary.h"

#include "common/base/names.h"
#include "common/query/stall_shares.h"

#define CULPRITS_MAX 1000

struct stall_summary {
	/* The rows of `causes`, each under its cause and culprit. */
	json_object *causes;
	json_object *states;
	uint64_t explained_ns;
};

struct stall_summary *stall_summary_new(void)
{
	static const char *const states[] = { "interrupted", "quiet", "not-kept", "not-watched", "lost" };
	struct stall_summary *summary = NEW(struct stall_summary, 1);

	summary->causes = json_new_object();
	summary->states = json_new_object();
	FOREACH (state, states)
		json_set_number(summary->states, *state, 0);
	return summary;
}

void stall_summary_free(struct stall_summary *summary)
{
	if (!summary)
		return;
	json_object_put(summary->causes);
	json_object_put(summary->states);
	free(summary);
}

static const char *culprit_of(json_object *hit)
{
	struct sender sender = { 0 };

	for (enum field field = 0; field < N_FIELDS; field++)
		sender.field[field] = json_text(hit, fields[field].key);
	return stall_culprit(&sender, json_get(hit, "tid"));
}

static void increase(json_object *object, const char *key, uint64_t amount)
{
	json_set_number(object, key, json_number(object, key) + amount);
}

/* Returns the key of the hit's row, to be freed. Names are escaped, so none holds a newline. */
static char *find_cause(struct stall_summary *summary, json_object *hit)
{
	bool is_full = json_object_object_length(summary->causes) >= CULPRITS_MAX;
	const char *cause = json_text(hit, "cause") ?: "", *culprit = culprit_of(hit),
		   *unit = json_text(hit, "unit");
	char *key = xasprintf("%s\n%s\n%s", cause, culprit ?: "", unit ?: "");

	if (is_full && !json_get(summary->causes, key)) {
		culprit = NAME_OTHER;
		unit = NULL;
		key[strlen(cause)] = '\0';
	}
	if (json_get(summary->causes, key))
		return key;

	json_object *row = json_set(summary->causes, key, json_new_object());

	json_set_text(row, "cause", json_text(hit, "cause"));
	json_set_text(row, "culprit", culprit);
	json_set_text(row, "unit", unit);
	json_set_number(row, "stalls", 0);
	json_set_number(row, "hits", 0);
	return key;
}

static void add_hits(struct stall_summary *summary, json_object *shares, json_object *hit, uint64_t count,
		     uint64_t ns)
{
	AUTO(string) key = find_cause(summary, hit);

	increase(json_get(summary->causes, key), "hits", count);
	increase(shares, key, ns);
}

static bool is_suspect(json_object *cause, json_object *row)
{
	return json_get(row, "suspect") &&
	       streq(json_text(cause, "cause"), json_text(row, "suspect_cause")) &&
	       streq(json_text(cause, "culprit"), json_text(row, "suspect"));
}

void stall_summary_add(struct stall_summary *summary, json_object *row)
{
	AUTO(json) shares = json_new_object();
	AUTO(json) omitted = json_new_object();
	json_object *leader = NULL;
	uint64_t most_ns = 0;

	increase(summary->states, json_text(row, "state") ?: "lost", 1);
	summary->explained_ns += json_number(row, "explained_ns");
	/* One with a share of 0 was only near the stall. */
	JSON_FOREACH (hit, json_get(row, "interruptions"))
		if (!json_get(hit, "share_ns") || json_number(hit, "share_ns"))
			add_hits(summary, shares, hit, 1, json_number(hit, "share_ns"));
	json_set_text(omitted, "function", NAME_OTHER);
	if (json_number(row, "omitted_ns"))
		add_hits(summary, shares, omitted, json_number(row, "omitted_hits"),
			 json_number(row, "omitted_ns"));
	json_object_object_foreach (shares, key, share) {
		json_object *cause = json_get(summary->causes, key);
		uint64_t ns = json_object_get_uint64(share);

		increase(cause, "stolen_ns", ns);
		json_set_number(cause, "max_ns", MAX(json_number(cause, "max_ns"), ns));
		/* Tasks of one name can be in several units. */
		if (is_suspect(cause, row) && (!leader || ns > most_ns)) {
			leader = cause;
			most_ns = ns;
		}
	}
	if (leader)
		increase(leader, "stalls", 1);
}

static int by_falling_time(const void *a, const void *b)
{
	return COMPARE(json_number(*(json_object *const *)b, "stolen_ns"),
		       json_number(*(json_object *const *)a, "stolen_ns"));
}

void stall_summary_record(const struct stall_summary *summary, json_object *answer)
{
	json_object *causes = json_set(answer, "causes", json_new_array());

	json_object_object_foreach (summary->causes, key, row) {
		(void)key;
		json_push(causes, json_object_get(row));
	}
	json_object_array_sort(causes, by_falling_time);
	json_set(answer, "states", json_object_get(summary->states));
	json_set_number(answer, "explained_ns", summary->explained_ns);
}
