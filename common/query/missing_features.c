// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/missing_features.h"

#include "common/base/times.h"
#include "common/db/span_features.h"
#include "common/query/answer.h"
#include "common/query/scan.h"
#include "common/query/scope.h"

#define SELECT_LOSSES "SELECT 1 FROM losses WHERE end_usec > ? AND start_usec < ? AND lost_events"

/* The search for where the filter on one field lacked one feature. */
struct search {
	enum field field;
	period_visitor *visit;
	void *context;
	const struct query *query;
	sqlite3_stmt *losses;
	enum feature feature;
	/* For a filter on the cause: the functions whose hits might have passed it, had they had a stack. */
	struct globs stack_functions;

	/* From the first to the last of the periods that were found. */
	struct period found;
	char reason[sizeof((struct features){ 0 }.missing[0])];
	/* In order, the spans for which only the hits can tell. */
	struct period *varying;
	size_t n_varying;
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

/* The features that can be on, and still leave some hits without a value. */
static bool is_partial(enum feature feature)
{
	return feature == FEATURE_USER_STACKS || feature == FEATURE_POD_NAMES || feature == FEATURE_VM_NAMES;
}

static const char *why_partial(enum feature feature)
{
	if (feature == FEATURE_POD_NAMES)
		return "the kubelet's log folders did not name each pod and container";
	return feature == FEATURE_VM_NAMES ? "some virtual CPUs have no name or number"
					   : "some of them have no user stack";
}

/* Whether the hit is from or on something that has such a name. */
static bool should_have_name(enum field field, const char *const *value)
{
	if (field == FIELD_VM || field == FIELD_VCPU)
		return value[FIELD_VM] || value[FIELD_VCPU];
	if (fields[field].is_of_target)
		return value[FIELD_VICTIM_POD];
	return value[FIELD_POD] && (field != FIELD_CONTAINER_NAME || value[FIELD_CONTAINER]);
}

static bool is_for_hits_to_tell(const struct search *search, const struct span_feature *span)
{
	if (span->state == FEATURE_WAS_ON)
		return true;
	/* Without these, only some hits lack something. */
	if (search->feature == FEATURE_STACKS || search->feature == FEATURE_USER_STACKS ||
	    search->feature == FEATURE_TIMELY_NAMES ||
	    (search->feature == FEATURE_CALLS_WITHOUT_IPI && search->field != FIELD_KIND))
		return true;
	/* Without its feature a kind leaves no hits to go by. */
	return span->state == FEATURE_MAY_HAVE_VARIED && search->field != FIELD_KIND;
}

static void judge_span(void *context, const struct span_feature *span)
{
	struct search *search = context;

	if (span->state == FEATURE_WAS_ON && !is_partial(search->feature))
		return;
	if (!is_for_hits_to_tell(search, span)) {
		report(search, span->from_usec, span->to_usec, span->reason);
		return;
	}
	search->varying = grow(search->varying, search->n_varying, sizeof(*search->varying));
	search->varying[search->n_varying++] = (struct period){ span->from_usec, span->to_usec };
	if (span->reason || span->state == FEATURE_WAS_ON)
		(void)snprintf(search->varying_reason, sizeof(search->varying_reason), "%s",
			       span->reason ?: why_partial(search->feature));
}

static bool may_be_missed(const struct search *search, const struct sender *sender)
{
	const char *const *field = sender->field;

	if (search->feature == FEATURE_POD_NAMES || search->feature == FEATURE_VM_NAMES)
		return !field[search->field] && should_have_name(search->field, field);
	/* Of some kernels, only the event for a queued call names its function. */
	if (search->feature == FEATURE_CALLS_WITHOUT_IPI &&
	    !(streq(field[FIELD_KIND], kinds[KIND_CALL].name) && !streq(field[FIELD_CAUSE], CAUSE_OWN) &&
	      (!field[FIELD_FUNCTION] || streq(field[FIELD_CAUSE], CAUSE_UNKNOWN))))
		return false;
	if (search->field == FIELD_CALLER && context_is_interrupt(field[FIELD_CONTEXT]))
		return false;
	if (search->field != FIELD_CAUSE)
		/* A hit of the kind `other` has no arrival that is traced, so it never has a victim. */
		return !field[search->field] &&
		       (search->field != FIELD_VICTIM || !streq(field[FIELD_KIND], kinds[KIND_OTHER].name));
	if (filter_takes(&search->query->request->filter, FIELD_CAUSE, field[FIELD_CAUSE]))
		return false;
	return search->feature == FEATURE_STACKS
		       ? globs_match(&search->stack_functions, field[FIELD_FUNCTION])
		       : !field[FIELD_FUNCTION];
}

/* A local hit has no stack, and only a preemption is sure to have a task as its sender. */
static bool may_affect_local(const struct search *search, const struct sender *sender)
{
	if (search->feature != FEATURE_TIMELY_NAMES)
		return search->feature == FEATURE_POD_NAMES || search->feature == FEATURE_VM_NAMES;
	return search->field == FIELD_FUNCTION || search->field == FIELD_CAUSE ||
	       search->field == FIELD_VICTIM || streq(sender->field[FIELD_KIND], kinds[KIND_PREEMPT].name);
}

/* A look-up that is late leaves out several names at once, so one filter must not hide what another misses.
 */
static bool can_lack_too(const struct search *search, enum field field)
{
	if (search->feature == FEATURE_POD_NAMES)
		return field != search->field && (fields[field].needs & FEATURE_BIT(FEATURE_POD_NAMES));
	return search->feature == FEATURE_TIMELY_NAMES && field != search->field && !fields[field].value;
}

static bool may_pass_other_filters(const struct search *search, const struct sender *sender)
{
	for (enum field field = 0; field < N_FIELDS; field++) {
		if (can_lack_too(search, field) &&
		    sender->field[field == FIELD_CAUSE ? FIELD_FUNCTION : field] &&
		    !filter_takes(&search->query->request->filter, field, sender->field[field]))
			return false;
	}
	return true;
}

/* The part of the bucket's time, from first to last, that lies in those spans. */
static struct period overlap(const struct search *search, const struct totals *totals)
{
	struct period found = { 0 };
	size_t low = 0, high = search->n_varying;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (search->varying[middle].to_usec <= totals->first_usec)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < search->n_varying && search->varying[low].from_usec <= totals->last_usec; low++)
		widen(&found, MAX(search->varying[low].from_usec, totals->first_usec),
		      MIN(search->varying[low].to_usec, totals->last_usec + 1));
	return found;
}

static int judge_bucket(void *context, const struct bucket *bucket)
{
	struct search *search = context;
	struct period period = overlap(search, &bucket->totals);

	if (bucket->class == CLASS_LOCAL && !may_affect_local(search, bucket->sender))
		return 0;
	if (period.from_usec >= period.to_usec || !may_be_missed(search, bucket->sender) ||
	    !may_pass_other_filters(search, bucket->sender))
		return 0;

	/* Lost events explain it too, and the coverage says so already. */
	int r = db_step(search->query->db, db_bind(search->losses, "nn", period.from_usec, period.to_usec),
			search->query->error);

	if (r == 0)
		report(search, period.from_usec, period.to_usec, search->varying_reason);
	return MIN(r, 0);
}

/* Where the span does not tell, the hits do. */
static int judge_by_hits(const struct query *query, struct search *search)
{
	AUTO(statement) losses = db_prepare(query->db, SELECT_LOSSES);
	struct request other_filters = *query->request;
	struct query wider = *query;

	for (enum field field = 0; field < N_FIELDS; field++)
		if (field == search->field || can_lack_too(search, field))
			other_filters.filter.only[field] = other_filters.filter.ignore[field] =
				(struct globs){ 0 };
	wider.request = &other_filters;
	search->query = query;
	search->losses = losses;
	return scan_buckets(&wider, judge_bucket, search);
}

/* The features without which the filter on this field can miss hits. */
static unsigned int needs_of(const struct query *query, enum field field)
{
	const struct filter *filter = &query->request->filter;
	const struct globs *globs = &filter->only[field];

	/* A filter that takes unknown values misses nothing. */
	if (field == FIELD_CAUSE ? !globs->count && !filter->ignore[field].count
				 : filter_takes(filter, field, NULL))
		return 0;

	if (field == FIELD_IRQ)
		return query->with_local ? FEATURE_BIT(FEATURE_IRQS) : 0;

	/* A field with a fixed set of values is never looked up. */
	unsigned int needs =
		fields[field].needs | (fields[field].value ? 0 : FEATURE_BIT(FEATURE_TIMELY_NAMES));

	if (field == FIELD_CAUSE) {
		struct local_causes local = scope_find_local_causes(query);

		/* What the field itself needs is for the causes of sent hits. */
		if (local.count && local.count == globs->count)
			needs &= ~fields[field].needs;
		needs |= local.features;
	}
	FOREACH (kind, kinds)
		if (field == FIELD_KIND && globs_match(globs, kind->name) &&
		    (query->with_local || !feature_is_local(kind->feature)))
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

static void find_stack_functions(const struct query *query, struct globs *functions)
{
	AUTO(string) text = db_fact(query->db, "causes");
	AUTO(json) catalogue = text ? json_tokener_parse(text) : NULL;

	if (!json_object_is_type(catalogue, json_type_object))
		return;
	json_object_object_foreach (catalogue, id, cause)
		if (filter_takes(&query->request->filter, FIELD_CAUSE, id))
			JSON_FOREACH (function, json_get(cause, "stack_functions"))
				globs_add_one(functions, json_object_get_string(function) ?: "");
}

static int search_feature(const struct query *query, struct search *search)
{
	int r = read_spans(query, search->feature, judge_span, search);

	if (r == 0 && search->n_varying) {
		if (search->feature == FEATURE_STACKS)
			find_stack_functions(query, &search->stack_functions);
		r = judge_by_hits(query, search);
	}
	globs_clear(&search->stack_functions);
	free(TAKE(search->varying));
	search->n_varying = 0;
	search->varying_reason[0] = '\0';
	return r;
}

static int search_field(const struct query *query, struct search *search)
{
	unsigned int needs = needs_of(query, search->field);
	int r = 0;

	for (search->feature = 0; r == 0 && search->feature < N_FEATURES; search->feature++)
		if (needs & FEATURE_BIT(search->feature))
			r = search_feature(query, search);
	return r;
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

static void blank_column(struct query *query, const char *key)
{
	JSON_FOREACH (row, json_get(query->answer, "rows"))
		if (json_get(row, key))
			json_set(row, key, NULL);
	if (query->packed)
		packed_rows_blank(query->packed, key);
}

/* A capture without send events cannot tell which hits were IPIs. */
static int mark_missing_sends(struct query *query)
{
	bool has_calls;
	int r = feature_was_on(query, FEATURE_CALLS_WITHOUT_IPI, &has_calls);

	answer_mark_incomplete(query->answer,
			       has_calls ? "Reschedules, and irq_work that a CPU sent itself, are missing."
					 : "The capture has no event of IPIs, so they are all missing.");
	blank_column(query, "ipi");
	blank_column(query, "ipis");
	/* The interrupts of local hits are known all the same. */
	if (!query->with_local)
		blank_column(query, "interrupts");
	return r;
}

static void note_state(void *states, const struct span_feature *span)
{
	*(unsigned int *)states |= 1U << span->state;
}

int missing_features_add_notes(struct query *query)
{
	unsigned int states = 0;
	int r = query->from_capture ? read_spans(query, FEATURE_SENDS, note_state, &states) : 0;

	if (r == 0 && states & 1U << FEATURE_WAS_OFF)
		r = mark_missing_sends(query);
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
