// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Both sources come in time order and are merged. Where both have a hit, the recorder's counts, as it has
 * any late news. Within one nanosecond stored hits come first, as their ids are lower.
 */
#include "common/query/single_hits.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/senders.h"

/* The columns from here on are the measures, in their order. */
#define FIRST_MEASURE 11
#define PATTERN_CACHE_MAX 4096

/* A pattern of the recorder, with the query's own names. */
struct known_pattern {
	const struct hit_pattern *pattern;
	struct sender sender;
	const char *stack, *user_stack;
	enum filter_verdict verdict;
};

struct merge {
	struct query *query;
	const struct single_range *range;
	single_visitor *visit;
	void *context;
	struct senders *senders;
	struct table *patterns;
	struct recording_reader *reader;
	/* The recorded hits of the next nanosecond that has any. */
	const struct recorded_hit *group;
	size_t n_group;
	/* Latest first, they are given before the stored hits of their nanosecond. */
	bool group_is_given;
};

static sqlite3_stmt *select_where(const struct query *query, const char *condition)
{
	AUTO(string) sql = xstrdup("SELECT time_ns, id, cpu, sender, sender_cpu, pid, tid, stack, ipi, "
				   "ifnull(interrupt, ipi), user_stack");

	FOREACH (measure, measure_info)
		append(&sql, ", %s", measure->stored & IN_SINGLE_HITS ? measure->column : "NULL");
	append(&sql, " FROM events WHERE %sisolated >= ?1 AND %s", query->with_local ? "" : "NOT local AND ",
	       condition);
	return db_prepare(query->db, sql);
}

static sqlite3_stmt *select_range(struct query *query, const struct single_range *range,
				  const struct recording_range *times)
{
	uint64_t isolated = query->request->only_isolated;

	if (range->order == ORDER_AS_STORED)
		return db_bind(select_where(query, "id > ?2 AND id <= ?3 ORDER BY id"), "nnn", isolated,
			       range->after.id, range->last.id);
	if (range->order == ORDER_LATEST_FIRST)
		return db_bind(
			select_where(query, "time_ns >= ?2 AND time_ns < ?3 ORDER BY time_ns DESC, id DESC"),
			"nnn", isolated, times->since_ns, times->until_ns);
	return db_bind(select_where(query, "time_ns >= ?2 AND time_ns < ?3 AND (time_ns >= ?4 OR " SQL_HIT_END
					   " >= ?4) ORDER BY time_ns, id"),
		       "nnnn", isolated, times->since_ns, times->until_ns, times->reaching_ns);
}

static struct single_hit read_hit(sqlite3_stmt *row, const struct sender *sender)
{
	struct single_hit hit = {
		.place = { db_number(row, 0), db_number(row, 1) },
		.cpu = (unsigned int)db_number(row, 2),
		.sender = *sender,
		.sender_cpu = (unsigned int)db_number(row, 4),
		.pid = (uint32_t)db_number(row, 5),
		.tid = (uint32_t)db_number(row, 6),
		.stack.id = db_number(row, 7),
		.ipi = db_number(row, 8),
		.interrupt = db_number(row, 9),
		.user_stack.id = db_number(row, 10),
	};

	for (int measure = 0; measure < N_MEASURES; measure++)
		if (!db_is_null(row, FIRST_MEASURE + measure)) {
			hit.measured |= MEASURE_BIT(measure);
			hit.ns[measure] = db_number(row, FIRST_MEASURE + measure);
		}
	return hit;
}

static enum filter_verdict judge_ids(const struct request *request, const struct single_hit *hit)
{
	const uint32_t ids[N_ID_KEYS] = { [SINGLE_PID] = hit->pid, [SINGLE_TID] = hit->tid };
	enum filter_verdict verdict = FILTER_PASSES;

	for (enum single_key key = 0; key < N_ID_KEYS; key++) {
		if (request->only_ids[key].count && !ids_have(&request->only_ids[key], ids[key]))
			return FILTER_REFUSES;
		if (ids_have(&request->ignored_ids[key], ids[key]))
			verdict = FILTER_IGNORES;
	}
	return verdict;
}

static int offer(const struct merge *merge, const struct single_hit *hit, enum filter_verdict verdict)
{
	const struct single_range *range = merge->range;

	if (range->order == ORDER_BY_TIME && hit->place.time_ns == range->after.time_ns &&
	    hit->place.id <= range->after.id)
		return 0;
	if (!range->as_buckets && hit->ns[MEASURE_STOLEN] < merge->query->request->min_stolen_ns)
		return 0;

	enum filter_verdict by_ids =
		range->as_buckets ? FILTER_PASSES : judge_ids(merge->query->request, hit);

	if (by_ids == FILTER_REFUSES && verdict != FILTER_REFUSES && !hit->sender.field[FIELD_COMM] &&
	    !hit->sender.field[FIELD_CONTEXT] && !hit->tid)
		by_ids = verdict = FILTER_LACKS_SENDER;
	if (range->counts_refused && verdict == FILTER_PASSES && by_ids == FILTER_REFUSES)
		merge->query->processless_hits +=
			merge->query->request->only_ids[SINGLE_PID].count && hit->tid && !hit->pid;
	if (by_ids == FILTER_REFUSES || verdict == FILTER_PASSES)
		verdict = by_ids;
	if (range->counts_refused)
		query_count_refused(merge->query, verdict, 1);
	return verdict == FILTER_PASSES ? merge->visit(merge->context, hit) : 0;
}

static const struct known_pattern *find_pattern(const struct merge *merge, const struct hit_pattern *pattern)
{
	struct known_pattern *known = table_find(merge->patterns, &pattern);
	struct query *query = merge->query;

	if (known)
		return known;
	known = table_put_evicting(merge->patterns, &pattern);
	for (size_t i = 0; i < N_FIELDS; i++)
		known->sender.field[i] = names_intern(query->names, pattern->sender.field[i]);
	known->stack = names_intern(query->names, pattern->stack);
	known->user_stack = names_intern(query->names, pattern->user_stack);
	known->verdict = filter_judge(&query->request->filter, &known->sender);
	return known;
}

static int give_group(struct merge *merge)
{
	bool backwards = merge->range->order == ORDER_LATEST_FIRST;
	int r = 0;

	for (size_t i = 0; r == 0 && !merge->group_is_given && i < merge->n_group; i++) {
		const struct recorded_hit *recorded = &merge->group[backwards ? merge->n_group - 1 - i : i];
		const struct known_pattern *known = find_pattern(merge, recorded->pattern);
		struct single_hit hit = recorded->hit;

		hit.sender = known->sender;
		hit.stack.text = known->stack;
		hit.user_stack.text = known->user_stack;
		r = offer(merge, &hit, known->verdict);
	}
	merge->group_is_given = true;
	return r;
}

static void read_group(struct merge *merge)
{
	merge->n_group = recording_read(merge->reader, &merge->group);
	merge->group_is_given = false;
}

/* Gives the recorded hits that come before a stored one of this time. */
static int catch_up(struct merge *merge, uint64_t time_ns)
{
	bool backwards = merge->range->order == ORDER_LATEST_FIRST;

	for (; merge->n_group; read_group(merge)) {
		int order = COMPARE(merge->group->hit.place.time_ns, time_ns) * (backwards ? -1 : 1);

		if (order >= 0)
			return order == 0 && backwards ? give_group(merge) : 0;

		int r = give_group(merge);

		if (r != 0)
			return r;
	}
	return 0;
}

static bool is_recorded(const struct merge *merge, const struct single_hit *stored)
{
	for (const struct recorded_hit *recorded = merge->group; recorded < merge->group + merge->n_group;
	     recorded++)
		if (recorded->hit.place.time_ns == stored->place.time_ns &&
		    recorded->hit.cpu == stored->cpu &&
		    streq(recorded->hit.sender.field[FIELD_KIND], stored->sender.field[FIELD_KIND]))
			return true;
	return false;
}

static int take_stored(struct merge *merge, sqlite3_stmt *row)
{
	const struct sender *sender;
	int r;

	if (!request_wants_cpu(merge->query->request, (unsigned int)db_number(row, 2)))
		return 0;
	if ((r = senders_find(merge->senders, db_number(row, 3), &sender)) < 0 ||
	    (r == 0 && !merge->range->counts_refused))
		return r;

	struct single_hit hit = read_hit(row, sender);

	if ((r = catch_up(merge, hit.place.time_ns)) != 0 || is_recorded(merge, &hit))
		return r;
	return offer(merge, &hit, senders_verdict(merge->senders));
}

int scan_single_hits(struct query *query, const struct single_range *range, single_visitor *visit,
		     void *context)
{
	const struct recording_range times = {
		.since_ns = MAX(query->window.since_usec * NSEC_PER_USEC, range->after.time_ns),
		.until_ns = query->window.until_usec * NSEC_PER_USEC,
		.reaching_ns = range->reaching_ns,
		.cpus = query->request->has_cpus ? &query->request->cpus : NULL,
		.only_sent = !query->with_local,
		.only_isolated = query->request->only_isolated,
		.latest_first = range->order == ORDER_LATEST_FIRST,
	};
	AUTO(recording_reader) reader =
		recording_reader_new(range->order == ORDER_AS_STORED ? NULL : query->recording, &times);
	AUTO(table) patterns = table_new(sizeof(void *), sizeof(struct known_pattern), PATTERN_CACHE_MAX);
	AUTO(senders) senders = senders_new(query);
	AUTO(statement) rows = select_range(query, range, &times);
	struct merge merge = { query, range, visit, context, senders, patterns, .reader = reader };
	int r;

	read_group(&merge);
	while ((r = db_step(query->db, rows, query->error)) > 0)
		if ((r = take_stored(&merge, rows)) != 0)
			return r;
	for (; r == 0 && merge.n_group; read_group(&merge))
		r = give_group(&merge);
	return r;
}

json_object *stack_split(const char *text)
{
	json_object *frames = text ? json_new_array() : NULL;

	while (text && *text) {
		size_t length = strcspn(text, ";");

		json_push_text(frames, "%.*s", (int)length, text);
		text += length + (text[length] == ';');
	}
	return frames;
}

int stack_read_text(struct query *query, struct stack_ref stack, const char **ret)
{
	*ret = stack.text;
	if (!stack.id)
		return 0;

	AUTO(statement) row = db_prepare(query->db, "SELECT text FROM names WHERE id = ?");
	int r = db_step(query->db, db_bind(row, "n", stack.id), query->error);

	*ret = r > 0 ? names_intern(query->names, db_text(row, 0)) : NULL;
	return MIN(r, 0);
}

int stack_read(struct query *query, struct stack_ref stack, json_object **ret)
{
	const char *text;
	int r = stack_read_text(query, stack, &text);

	*ret = stack_split(text);
	return r;
}
