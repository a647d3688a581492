// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/missing_features.h"

#include "common/base/times.h"
#include "common/db/span_features.h"
#include "common/query/answer.h"
#include "common/query/scan.h"

#define SELECT_LOSSES "SELECT 1 FROM losses WHERE end_usec > ? AND start_usec < ? AND lost_events"

/* The search for where the filter on one field lacked one feature. */
struct search {
	enum field field;
	period_visitor *visit;
	void *context;
	const struct query *query;
	sqlite3_stmt *losses;

	/* From the first to the last of the periods that were found. */
	struct period found;
	char reason[sizeof((struct features){ 0 }.missing[0])];
	/* The same for the spans in which the feature may have come and gone. */
	struct period varying;
	char varying_reason[sizeof((struct features){ 0 }.missing[0])];
};

static void widen(struct period *period, uint64_t from_usec, uint64_t to_usec)
{
	period->from_usec = period->to_usec ? MIN(period->from_usec, from_usec) : from_usec;
	period->to_usec = MAX(period->to_usec, to_usec);
}

static void report(struct search *search, uint64_t from_usec, uint64_t to_usec, const char *reason)
{
	if (!*search->reason)
		(void)snprintf(search->reason, sizeof(search->reason), "%s", reason ?: "");
	widen(&search->found, from_usec, to_usec);
	if (search->visit)
		search->visit(search->context, from_usec, to_usec);
}

static void judge_span(void *context, const struct span_feature *span)
{
	struct search *search = context;

	if (span->state == FEATURE_WAS_ON)
		return;
	/* Without its feature a kind leaves no hits to go by. */
	if (span->state != FEATURE_MAY_HAVE_VARIED || search->field == FIELD_KIND) {
		report(search, span->from_usec, span->to_usec, span->reason);
		return;
	}
	widen(&search->varying, span->from_usec, span->to_usec);
	if (span->reason)
		(void)snprintf(search->varying_reason, sizeof(search->varying_reason), "%s", span->reason);
}

/* A hit of the kind `other` has no arrival that is traced, so it lacks the same fields with any features. */
static int judge_bucket(void *context, const struct bucket *bucket)
{
	struct search *search = context;
	const char *const *field = bucket->sender->field;
	uint64_t from_usec = MAX(search->varying.from_usec, bucket->totals.first_usec);
	uint64_t to_usec = MIN(search->varying.to_usec, bucket->totals.last_usec + 1);

	if (field[search->field] || from_usec >= to_usec || streq(field[FIELD_KIND], kinds[KIND_OTHER].name))
		return 0;

	/* Lost events explain it too, and the coverage says so already. */
	int r = db_step(search->query->db, db_bind(search->losses, "nn", from_usec, to_usec),
			search->query->error);

	if (r == 0)
		report(search, from_usec, to_usec, search->varying_reason);
	return MIN(r, 0);
}

/* Where the span does not tell, the hits do: the filter can miss only those whose value is unknown. */
static int judge_by_hits(const struct query *query, struct search *search)
{
	AUTO(statement) losses = db_prepare(query->db, SELECT_LOSSES);
	struct request other_filters = *query->request;
	struct query wider = *query;

	other_filters.filter.only[search->field] = (struct globs){ 0 };
	wider.request = &other_filters;
	search->query = query;
	search->losses = losses;
	return scan_buckets(&wider, judge_bucket, search);
}

/* The features without which the filter on this field can miss hits. */
static unsigned int needs_of(const struct query *query, enum field field)
{
	const struct globs *globs = &query->request->filter.only[field];

	/* A filter that takes unknown values misses nothing. */
	if (!globs->count || globs_match(globs, NULL))
		return 0;

	unsigned int needs = fields[field].needs;

	FOREACH (kind, kinds)
		if (field == FIELD_KIND && globs_match(globs, kind->name))
			needs |= FEATURE_BIT(kind->feature);
	/* Every answer from such a capture says so, whatever its filters. */
	return query->from_capture ? needs & ~FEATURE_BIT(FEATURE_SENDS) : needs;
}

static int read_spans(const struct query *query, enum feature feature, span_feature_visitor *visit,
		      void *context)
{
	return span_features_read(query->db, feature, query->window.since_usec, query->window.until_usec,
				  visit, context, query->error);
}

static int search_field(const struct query *query, struct search *search)
{
	unsigned int needs = needs_of(query, search->field);
	int r = 0;

	for (enum feature feature = 0; r == 0 && feature < N_FEATURES; feature++)
		if (needs & FEATURE_BIT(feature))
			r = read_spans(query, feature, judge_span, search);
	return r == 0 && search->varying.to_usec ? judge_by_hits(query, search) : r;
}

int missing_features_find(struct query *query, period_visitor *visit, void *context)
{
	int r = 0;

	for (enum field field = 0; r == 0 && field < N_FIELDS; field++)
		r = search_field(query,
				 &(struct search){ .field = field, .visit = visit, .context = context });
	return r;
}

static void add_note(const struct query *query, const struct search *search)
{
	const char *reason =
		*search->reason ? search->reason : "the records do not show that ipid could see it then";
	AUTO(string) note = xasprintf("The filter on %s can miss hits", fields[search->field].key);

	if (!query->from_capture)
		append(&note, " between %s and %s", format_time(search->found.from_usec, false).text,
		       format_time(search->found.to_usec + USEC_PER_SEC - 1, false).text);
	append(&note, ", as %s.", names_intern(query->names, reason));
	answer_mark_incomplete(query->answer, note);
}

/* A capture without send events cannot tell which hits were IPIs. */
static void mark_missing_sends(struct query *query)
{
	static const char *const keys[] = { "ipi", "ipis" };

	answer_mark_incomplete(query->answer,
			       "Reschedules, and irq_work that a CPU sent itself, are missing.");
	JSON_FOREACH (row, json_get(query->answer, "rows"))
		FOREACH (key, keys)
			if (json_get(row, *key))
				json_set(row, *key, NULL);
	FOREACH (key, keys)
		if (query->packed)
			packed_rows_blank(query->packed, *key);
}

static void note_state(void *states, const struct span_feature *span)
{
	*(unsigned int *)states |= 1U << span->state;
}

int missing_features_add_notes(struct query *query)
{
	unsigned int states = 0;
	int r = query->from_capture ? read_spans(query, FEATURE_SENDS, note_state, &states) : 0;

	if (states & 1U << FEATURE_WAS_OFF)
		mark_missing_sends(query);
	for (enum field field = 0; r == 0 && field < N_FIELDS; field++) {
		struct search search = { .field = field };

		r = search_field(query, &search);
		if (search.found.to_usec)
			add_note(query, &search);
	}
	return r;
}

static void note_if_on(void *was_on, const struct span_feature *span)
{
	*(bool *)was_on |= span->state == FEATURE_WAS_ON || span->ended_on;
}

int feature_was_on(struct query *query, enum feature feature, bool *ret)
{
	*ret = false;
	return read_spans(query, feature, note_if_on, ret);
}

/* As in judge_bucket(): with the feature, every hit that has a traced arrival has a victim. */
void cost_evidence_add(struct cost_evidence *evidence, const struct bucket *bucket)
{
	const char *const *field = bucket->sender->field;

	if (bucket->totals.has_cost)
		evidence->some_timed = true;
	else if (!field[FIELD_VICTIM] && !streq(field[FIELD_KIND], kinds[KIND_OTHER].name))
		widen(&evidence->untimed, bucket->totals.first_usec, bucket->totals.last_usec + 1);
}

int missing_features_remark_on_cost(struct query *query, const struct cost_evidence *evidence)
{
	unsigned int states = 0;
	int r = read_spans(query, FEATURE_COST, note_state, &states);
	bool was_on = states & 1U << FEATURE_WAS_ON;
	bool was_off = states & (1U << FEATURE_WAS_OFF | 1U << FEATURE_WAS_ABSENT);
	bool may_have_varied = states & 1U << FEATURE_MAY_HAVE_VARIED;

	was_on |= may_have_varied && evidence->some_timed;
	if (r == 0 && may_have_varied && evidence->untimed.to_usec) {
		AUTO(statement) losses = db_prepare(query->db, SELECT_LOSSES);

		/* Lost events explain it too, and the coverage says so already. */
		r = db_step(query->db,
			    db_bind(losses, "nn", evidence->untimed.from_usec, evidence->untimed.to_usec),
			    query->error);
		was_off |= r == 0;
	}
	if (was_on && was_off)
		json_push_text(
			query->remarks,
			"Stolen time was measured in only a part of this window, so it may be too low.");
	return MIN(r, 0);
}
