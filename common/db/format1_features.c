// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The file has only the status of its last commit. That holds for all of a capture. In a live file:
 *
 * - What depends on the kernel cannot change within a span. The status tells it for the last span. For an
 *   earlier one, a hit that could not have been recorded without a feature proves that it was on.
 * - Cost= can change with a restart, which does not end a span. So it is never known for a whole span.
 */
#include "common/db/format1_features.h"

#include "common/model/feature.h"

/* For each feature, the senders that prove it. */
static const struct proof {
	enum feature feature;
	const char *condition;
} proofs[] = {
	{ FEATURE_OWNERS, "cgroup != 0 AND cgroup IS NOT (SELECT id FROM names WHERE text = '[other]')" },
	{ FEATURE_WORK, "kind = (SELECT id FROM names WHERE text = 'work')"
			" OR (via != 0 AND via IS NOT (SELECT id FROM names WHERE text = '[other]'))" },
};

/* 1 or 0. Only buckets that start in the span count, so that all spans together take one scan. */
static int is_proven(sqlite3 *db, const struct proof *proof, uint64_t start_usec, uint64_t end_usec,
		     struct error *error)
{
	AUTO(string) sql = xasprintf("SELECT 1 FROM buckets WHERE span_usec IN tiers AND start_usec >= ?1"
				     " AND start_usec < ?2 AND first_usec < ?2"
				     " AND EXISTS (SELECT 1 FROM senders WHERE id = sender AND (%s))",
				     proof->condition);
	AUTO(statement) hits = db_prepare(db, sql);

	return db_step(db, db_bind(hits, "nn", start_usec, end_usec), error);
}

static void set_available(json_object *features, enum feature feature)
{
	json_set_bool(json_set(features, feature_info[feature].name, json_new_object()), "available", true);
}

static void mark_cost_as_varying(json_object *features)
{
	FOREACH (info, feature_info) {
		json_object *entry = json_get(features, info->name);

		if (!info->costs_target || feature_is_local((enum feature)(info - feature_info)))
			continue;
		if (!json_object_is_type(entry, json_type_object))
			entry = json_set(features, info->name, json_new_object());
		json_set_bool(entry, "may_vary", true);
	}
}

static json_object *features_of_last_status(sqlite3 *db)
{
	AUTO(string) text = db_fact(db, "status");
	AUTO(json) status = json_tokener_parse(text ?: "{}");
	json_object *features = json_get(status, "features");

	return json_object_is_type(features, json_type_object) ? json_object_get(features) : NULL;
}

int format1_features(sqlite3 *db, uint64_t start_usec, uint64_t end_usec, unsigned int wanted, char **ret,
		     struct error *error)
{
	AUTO(string) source = db_fact(db, "source");
	bool is_capture = streq(source, "capture");
	bool is_last = start_usec == db_query_number(db, "SELECT max(start_usec) FROM coverage");
	AUTO(json) features = is_capture || is_last ? features_of_last_status(db) : NULL;

	if (!features) {
		features = json_new_object();
		/* A daemon that cannot see sends does not start. */
		if (!is_capture)
			set_available(features, FEATURE_SENDS);
		FOREACH (proof, proofs) {
			if (!(wanted & FEATURE_BIT(proof->feature)))
				continue;

			int r = is_proven(db, proof, start_usec, end_usec, error);

			if (r < 0)
				return r;
			if (r > 0)
				set_available(features, proof->feature);
		}
	}
	/* That release waited for every name, however long it took. */
	set_available(features, FEATURE_TIMELY_NAMES);
	if (!is_capture)
		mark_cost_as_varying(features);
	*ret = xstrdup(json_serialize(features));
	return 0;
}
