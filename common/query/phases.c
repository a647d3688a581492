// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/phases.h"

#define SELECT_SPANS(features)                                                                               \
	"SELECT start_usec, watched, isolated, noise, " features                                             \
	" FROM coverage WHERE end_usec > ? AND start_usec < ? ORDER BY start_usec"

enum {
	SELECTED_START,
	SELECTED_WATCHED,
	SELECTED_ISOLATED,
	SELECTED_NOISE,
	SELECTED_FEATURES,
};

static void read_features(const struct query *query, const char *text, struct phase *phase)
{
	AUTO(json) features = json_tokener_parse(text ?: "{}");

	for (enum feature feature = 0; feature < N_FEATURES; feature++) {
		json_object *entry = json_get(features, feature_info[feature].name);
		const char *reason = json_text(entry, "reason");

		if (feature == FEATURE_FAULTS)
			phase->has_faults = json_flag(entry, "available");
		if (!(LOCAL_FEATURES & FEATURE_BIT(feature)) || json_flag(entry, "available"))
			continue;
		phase->features_off |= FEATURE_BIT(feature);
		if (reason && !phase->cause)
			phase->cause = names_intern_bytes(query->names, reason, feature_cause_length(reason));
	}
}

static int read_phase(const struct query *query, sqlite3_stmt *span, struct phase *phase)
{
	struct cpuset watched, isolated;

	*phase = (struct phase){ .from_usec = db_number(span, SELECTED_START) };
	if (cpuset_parse(db_text(span, SELECTED_WATCHED) ?: "", CPUS_MAX, &watched, query->error) < 0 ||
	    cpuset_parse(db_text(span, SELECTED_ISOLATED) ?: "", CPUS_MAX, &isolated, query->error) < 0 ||
	    cpuset_parse(db_text(span, SELECTED_NOISE) ?: "", CPUS_MAX, &phase->recorded, query->error) < 0)
		return fail_within(query->error, -EBADMSG, "the coverage table is damaged");
	if (db_is_null(span, SELECTED_NOISE)) {
		phase->features_off = LOCAL_FEATURES;
		phase->cause = "an earlier release of ipid wrote that history";
	} else {
		read_features(query, db_text(span, SELECTED_FEATURES), phase);
		phase->has_kernel_counts = !query->from_capture;
	}
	phase->watched = request_asked_cpus(query->request, &watched, &isolated);
	cpuset_intersect(&phase->watched, &watched);
	cpuset_intersect(&phase->recorded, &phase->watched);
	if (phase->features_off == LOCAL_FEATURES)
		phase->recorded = (struct cpuset){ 0 };
	return 0;
}

static bool are_alike(const struct phase *a, const struct phase *b)
{
	return cpuset_equal(&a->watched, &b->watched) && cpuset_equal(&a->recorded, &b->recorded) &&
	       a->has_kernel_counts == b->has_kernel_counts && a->features_off == b->features_off &&
	       a->has_faults == b->has_faults && a->cause == b->cause;
}

int phases_visit(const struct query *query, phase_visitor *visit, void *context)
{
	bool is_format1 = db_query_number(query->db, "PRAGMA user_version") == 1;
	AUTO(statement) spans = db_prepare(
		query->db, is_format1 ? SELECT_SPANS("NULL")
				      : SELECT_SPANS("(SELECT text FROM names WHERE id = features)"));
	uint64_t since = query->window.since_usec, until = query->window.until_usec;
	struct phase current = { 0 }, next;
	bool is_first = true;
	int r;

	/* An empty window still is about the CPUs of its moment. */
	db_bind(spans, "nn", since - (since == until && since > 0), until);
	while ((r = db_step(query->db, spans, query->error)) > 0) {
		if ((r = read_phase(query, spans, &next)) < 0)
			return r;
		if (!is_first && are_alike(&current, &next))
			continue;
		next.from_usec = is_first ? since : MAX(since, next.from_usec);
		current.to_usec = next.from_usec;
		if (!is_first && (r = visit(context, &current)) < 0)
			return r;
		current = next;
		is_first = false;
	}
	current.to_usec = until;
	return r < 0 || is_first ? r : visit(context, &current);
}
