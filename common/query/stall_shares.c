// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A hit that lies inside the stall counts with its own time. One that crosses an edge counts with the part
 * inside, less the hits that are nested in that part. The slack is for a stall whose time is a little off, so
 * it serves last, and only for what is still unexplained.
 */
#include "common/query/stall_shares.h"

#include <stdlib.h>

#include "common/base/table.h"

struct interval {
	uint64_t from_ns, to_ns;
};

struct suspect {
	struct {
		const char *cause, *culprit;
	} key;
	uint64_t share_ns;
	const struct hit_share *longest;
};

static bool is_kind(const struct single_hit *hit, enum kind kind)
{
	return streq(hit->sender.field[FIELD_KIND], kinds[kind].name);
}

static uint64_t length_of(const struct single_hit *hit)
{
	return single_hit_end_ns(hit) - single_hit_start_ns(hit);
}

static uint64_t overlap(const struct single_hit *hit, struct interval interval)
{
	uint64_t from_ns = MAX(single_hit_start_ns(hit), interval.from_ns),
		 to_ns = MIN(single_hit_end_ns(hit), interval.to_ns);

	return to_ns - MIN(from_ns, to_ns);
}

bool stall_may_involve(const struct stall_times *stall, const struct single_hit *hit)
{
	/* Of such a work item only the queueing is known, and it can wait for any time. */
	if (is_kind(hit, KIND_WORK) && !single_hit_has(hit, MEASURE_STOLEN))
		return false;
	return single_hit_start_ns(hit) < stall->to_ns &&
	       (single_hit_end_ns(hit) > stall->from_ns || single_hit_start_ns(hit) >= stall->from_ns);
}

static bool is_kworker_turn(const struct single_hit *hit)
{
	return is_kind(hit, KIND_PREEMPT) && after_prefix(hit->sender.field[FIELD_COMM] ?: "", "kworker/");
}

static bool has_kworker_turn(const struct hit_share *hits, size_t n_hits)
{
	for (size_t i = 0; i < n_hits; i++)
		if (is_kworker_turn(&hits[i].hit))
			return true;
	return false;
}

static struct interval span_of(const struct single_hit *hit)
{
	return (struct interval){ single_hit_start_ns(hit), single_hit_end_ns(hit) };
}

static bool is_inside(const struct single_hit *inner, const struct single_hit *outer)
{
	return overlap(inner, span_of(outer)) == length_of(inner);
}

/* What the rest of its span has no room for. */
static uint64_t least_within(const struct single_hit *hit, struct interval interval)
{
	uint64_t stolen_ns = hit->ns[MEASURE_STOLEN];

	return stolen_ns - MIN(stolen_ns, length_of(hit) - overlap(hit, interval));
}

/*
 * A work item can sleep between its start and its end. So it has no more of an interval than the kworkers'
 * turns leave after their own time and that of the items which they ran meanwhile.
 */
static uint64_t most_awake(const struct single_hit *work, struct interval interval,
			   const struct hit_share *hits, size_t n_hits)
{
	struct interval span = span_of(work),
			both = { MAX(span.from_ns, interval.from_ns), MIN(span.to_ns, interval.to_ns) };
	uint64_t turns_ns = 0, taken_ns = 0;

	for (size_t i = 0; i < n_hits; i++) {
		const struct single_hit *other = &hits[i].hit;

		if (is_kworker_turn(other))
			turns_ns += overlap(other, both);
		if (other != work && (is_kworker_turn(other) || is_kind(other, KIND_WORK)) &&
		    is_inside(other, work))
			taken_ns += least_within(other, both);
	}
	return MAX(turns_ns - MIN(turns_ns, taken_ns), least_within(work, interval));
}

static void drop_sleeping_work(struct interval interval, struct hit_share *hits, size_t *n_hits)
{
	AUTO(memory) memory = NEW(bool, *n_hits);
	bool *is_asleep = memory;
	size_t n_kept = 0;

	for (size_t i = 0; i < *n_hits; i++) {
		const struct single_hit *hit = &hits[i].hit;

		is_asleep[i] = is_kind(hit, KIND_WORK) && overlap(hit, interval) < length_of(hit) &&
			       !most_awake(hit, interval, hits, *n_hits);
	}
	for (size_t i = 0; i < *n_hits; i++)
		if (!is_asleep[i])
			hits[n_kept++] = hits[i];
	*n_hits = n_kept;
}

static int compare_lengths(const void *left, const void *right)
{
	const struct single_hit *a = &((const struct hit_share *)left)->hit,
				*b = &((const struct hit_share *)right)->hit;

	return COMPARE(length_of(a), length_of(b)) ?: COMPARE(a->place.time_ns, b->place.time_ns) ?: COMPARE(a->place.id, b->place.id);
}

/* An outer hit comes before those that are nested in it. */
static int compare_starts(const void *left, const void *right)
{
	const struct single_hit *a = &((const struct hit_share *)left)->hit,
				*b = &((const struct hit_share *)right)->hit;

	return COMPARE(single_hit_start_ns(a), single_hit_start_ns(b)) ?: COMPARE(length_of(b), length_of(a)) ?: COMPARE(a->place.id, b->place.id);
}

/* Fills in each hit's own time within the interval. The shortest hit comes first, and so the innermost. */
static void measure_within(struct interval interval, const struct hit_share *hits, size_t n_hits,
			   uint64_t *own_ns)
{
	/* On an idle CPU a kworker's turn is no hit. */
	bool has_turns = has_kworker_turn(hits, n_hits);

	for (size_t i = 0; i < n_hits; i++) {
		const struct single_hit *hit = &hits[i].hit;
		uint64_t ns = overlap(hit, interval);
		bool crosses_edge = ns && ns < length_of(hit);

		for (size_t inner = 0; crosses_edge && inner < i; inner++)
			if (is_inside(&hits[inner].hit, hit))
				ns -= MIN(ns, own_ns[inner]);
		if (crosses_edge && has_turns && is_kind(hit, KIND_WORK))
			ns = MIN(ns, most_awake(hit, interval, hits, n_hits));
		own_ns[i] = MIN(ns, hit->ns[MEASURE_STOLEN]);
	}
}

static uint64_t grant(struct hit_share *hit, uint64_t wanted_ns, uint64_t room_ns)
{
	uint64_t more_ns = MIN(wanted_ns - MIN(wanted_ns, hit->share_ns), room_ns);

	hit->share_ns += more_ns;
	return more_ns;
}

static uint64_t share_known_length(const struct stall_times *stall, struct hit_share *hits, size_t n_hits)
{
	struct interval exact = { stall->at_ns, stall->at_ns + stall->took_ns };
	AUTO(memory) memory = NEW(uint64_t, n_hits);
	uint64_t *own_ns = memory, sum_ns = 0;

	measure_within(exact, hits, n_hits, own_ns);
	for (size_t i = 0; i < n_hits; i++)
		sum_ns += grant(&hits[i], own_ns[i], stall->took_ns - sum_ns);

	bool any_inside = sum_ns > 0;

	measure_within((struct interval){ stall->from_ns, stall->to_ns }, hits, n_hits, own_ns);
	for (size_t i = n_hits; i-- > 0;)
		if (!any_inside || overlap(&hits[i].hit, exact))
			sum_ns += grant(&hits[i], own_ns[i], stall->took_ns - sum_ns);
	return sum_ns;
}

uint64_t stall_share_out(const struct stall_times *stall, struct hit_share *hits, size_t *n_hits)
{
	uint64_t sum_ns = 0;

	drop_sleeping_work((struct interval){ stall->from_ns, stall->to_ns }, hits, n_hits);
	if (!*n_hits)
		return 0;
	qsort(hits, *n_hits, sizeof(*hits), compare_lengths);
	if (stall->took_ns)
		sum_ns = share_known_length(stall, hits, *n_hits);
	else
		for (size_t i = 0; i < *n_hits; i++)
			sum_ns += grant(&hits[i], hits[i].hit.ns[MEASURE_STOLEN], UINT64_MAX);
	qsort(hits, *n_hits, sizeof(*hits), compare_starts);
	return sum_ns;
}

const char *stall_culprit(const struct sender *sender, bool has_tid)
{
	const char *const *field = sender->field;

	/* [hardirq] and the like name no one. */
	if (field[FIELD_COMM] && (has_tid || field[FIELD_COMM][0] != '['))
		return field[FIELD_COMM];
	if (kind_is_local(field[FIELD_KIND]))
		return field[FIELD_FUNCTION];
	return field[FIELD_VIA] ?: field[FIELD_FUNCTION];
}

/* A kworker takes the CPU only to run work, so its turn is the fault of whoever queued the longest item in
 * it. */
static const struct hit_share *find_reason(const struct hit_share *turn, const struct hit_share *end)
{
	const struct hit_share *reason = turn;

	if (!is_kworker_turn(&turn->hit))
		return turn;
	for (const struct hit_share *inner = turn + 1;
	     inner < end && single_hit_start_ns(&inner->hit) < single_hit_end_ns(&turn->hit); inner++)
		if (is_kind(&inner->hit, KIND_WORK) &&
		    inner->share_ns > (reason == turn ? 0 : reason->share_ns))
			reason = inner;
	return reason;
}

struct stall_blame stall_blame(const struct hit_share *hits, size_t n_hits)
{
	AUTO(table) suspects = table_new(sizeof((struct suspect){ 0 }.key), sizeof(struct suspect), SIZE_MAX);
	struct stall_blame blame = { 0 };

	for (const struct hit_share *share = hits; share < hits + n_hits; share++) {
		const struct hit_share *reason = find_reason(share, hits + n_hits);
		const struct sender *sender = &reason->hit.sender;
		struct suspect *suspect = table_put(
			suspects, &(struct suspect){ .key = { sender->field[FIELD_CAUSE],
							      stall_culprit(sender, reason->hit.tid) } });

		suspect->share_ns += share->share_ns;
		if (!suspect->longest || reason->share_ns > suspect->longest->share_ns)
			suspect->longest = reason;
		if (suspect->share_ns > blame.share_ns)
			blame = (struct stall_blame){ &suspect->longest->hit, suspect->key.culprit,
						      suspect->share_ns };
	}
	return blame;
}
