// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/explain.h"

#include <stdlib.h>

#include "common/base/times.h"
#include "common/query/coverage.h"
#include "common/query/hit_row.h"
#include "common/query/local_coverage.h"
#include "common/query/stall_state.h"

/* In all stalls of one call. */
#define STALL_HITS_MAX 100000
/* Of one stall. The bytes keep a page and one more row within a reply. */
#define LISTED_HITS_MAX 100
#define LISTED_BYTES_MAX ((size_t)150 * 1024)
#define NOTES_MAX 8
/* A work item is found by the time at which it was queued, and can wait long to run. */
#define LONGEST_WAIT_USEC USEC_PER_HOUR
/* A guest stays out for no longer than this after a hit that has an `exit_ns`. */
#define EXIT_REACH_USEC (USEC_PER_SEC / 10)
/* A sender is named only for this part of a stall or more; the second if hits may be missing. */
#define BLAME_DIVISOR 10
#define DOUBTFUL_BLAME_DIVISOR 2

struct stall {
	struct asked_stall asked;
	struct stall_state state;
	struct hit_share *hits;
	size_t n_hits;
	uint64_t explained_ns;
	/* The longest exit of a guest that may reach into the stall, though its hit does not. */
	uint64_t near_exit_ns;
	struct stall_blame blame;
	/* While hits are gathered: the latest end of this stall and those that start before it on its CPU. */
	uint64_t reach_ns;
	struct hit_stacks *stacks;
};

/* Stalls that one pass over the single hits serves, in the order of compare_places(). */
struct pass {
	struct query *query;
	struct stall **stalls;
	size_t count, n_hits;
};

static int compare_times(const void *left, const void *right)
{
	return COMPARE((*(struct stall *const *)left)->asked.times.from_ns,
		       (*(struct stall *const *)right)->asked.times.from_ns);
}

static int compare_places(const void *left, const void *right)
{
	return COMPARE((*(struct stall *const *)left)->asked.cpu, (*(struct stall *const *)right)->asked.cpu)
		       ?: compare_times(left, right);
}

/* The part of a guest's exit that is outside its hit. It is not kept on which side that lies. */
static uint64_t exit_overhang_ns(const struct single_hit *hit)
{
	uint64_t exit_ns = hit->ns[MEASURE_EXIT], own_ns = single_hit_end_ns(hit) - single_hit_start_ns(hit);

	return MIN(exit_ns - MIN(exit_ns, own_ns), single_hit_start_ns(hit));
}

static int offer_hit(void *context, const struct single_hit *hit)
{
	struct pass *pass = context;
	uint64_t overhang_ns = exit_overhang_ns(hit);
	uint64_t from_ns = single_hit_start_ns(hit) - overhang_ns,
		 to_ns = single_hit_end_ns(hit) + overhang_ns;
	size_t low = 0, high = pass->count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct stall *stall = pass->stalls[middle];

		if ((COMPARE(stall->asked.cpu, hit->cpu) ?: COMPARE(stall->reach_ns, from_ns)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < pass->count; low++) {
		struct stall *stall = pass->stalls[low];

		if (stall->asked.cpu != hit->cpu || stall->asked.times.from_ns > to_ns)
			break;
		if (overhang_ns && from_ns < stall->asked.times.to_ns && to_ns > stall->asked.times.from_ns)
			stall->near_exit_ns = MAX(stall->near_exit_ns, hit->ns[MEASURE_EXIT]);
		if (!stall_may_involve(&stall->asked.times, hit))
			continue;
		if (pass->n_hits++ == STALL_HITS_MAX)
			return fail(pass->query->error, -E2BIG,
				    "these stalls hold more than %d hits; ask about fewer or shorter ones",
				    STALL_HITS_MAX);
		stall->hits = grow(stall->hits, stall->n_hits, sizeof(*stall->hits));
		stall->hits[stall->n_hits++] = (struct hit_share){ .hit = *hit };
	}
	return 0;
}

/* Makes `part` a query about the stalls' CPUs, from the first of them to the last. */
static void enclose(struct stall *const *stalls, size_t count, struct query *part, struct request *request)
{
	*request = (struct request){ .has_cpus = true };
	part->request = request;
	part->window = (struct window){ .since_usec = UINT64_MAX };
	for (size_t i = 0; i < count; i++) {
		const struct asked_stall *asked = &stalls[i]->asked;

		cpuset_add(&request->cpus, asked->cpu);
		part->window.since_usec = MIN(part->window.since_usec, asked->times.from_ns / NSEC_PER_USEC);
		part->window.until_usec = MAX(part->window.until_usec,
					      (asked->times.to_ns + NSEC_PER_USEC - 1) / NSEC_PER_USEC);
	}
}

static int run_pass(struct pass *pass)
{
	struct query part = *pass->query;
	struct request request;

	enclose(pass->stalls, pass->count, &part, &request);
	qsort(pass->stalls, pass->count, sizeof(void *), compare_places);
	for (size_t i = 0; i < pass->count; i++) {
		struct stall *stall = pass->stalls[i];
		bool follows = i > 0 && pass->stalls[i - 1]->asked.cpu == stall->asked.cpu;

		stall->reach_ns = MAX(stall->asked.times.to_ns, follows ? pass->stalls[i - 1]->reach_ns : 0);
	}

	part.window.since_usec -= MIN(part.window.since_usec, EXIT_REACH_USEC);
	part.window.until_usec += EXIT_REACH_USEC;

	struct single_range range = { .reaching_ns = part.window.since_usec * NSEC_PER_USEC };

	part.window.since_usec -= MIN(part.window.since_usec, LONGEST_WAIT_USEC);
	return scan_single_hits(&part, &range, offer_hit, pass);
}

/* Stalls share a pass unless that would read more than separate ones. */
static int gather_hits(struct query *query, struct stall *const *stalls, size_t count)
{
	AUTO(memory) memory = NEW(void *, count);
	struct stall **sorted = memcpy(memory, stalls, count * sizeof(void *));
	struct pass pass = { .query = query, .stalls = sorted };
	int r = 0;

	qsort(sorted, count, sizeof(void *), compare_times);
	for (size_t next = 1; r == 0 && next <= count; next++) {
		if (next < count &&
		    sorted[next]->asked.times.from_ns - sorted[next - 1]->asked.times.from_ns <=
			    LONGEST_WAIT_USEC * NSEC_PER_USEC)
			continue;
		pass.count = (size_t)(sorted + next - pass.stalls);
		r = run_pass(&pass);
		pass.stalls = sorted + next;
	}
	return r;
}

static int compare_shares(const void *left, const void *right)
{
	const struct hit_share *a = *(const struct hit_share *const *)left,
			       *b = *(const struct hit_share *const *)right;

	return COMPARE(b->share_ns, a->share_ns) ?: COMPARE(a, b);
}

static json_object *describe_hit(const struct stall *stall, const struct hit_share *share)
{
	struct hit_row row = { share->hit, stall->stacks };
	json_object *object = json_new_object();
	struct listing listing = { 0 };

	hit_row_add_columns(&listing);
	for (size_t i = 0; i < listing.n_columns; i++)
		json_set(object, listing.columns[i], hit_row_cell(&row, listing.columns[i]));
	json_set(object, "offset_ns",
		 must(json_object_new_int64(
			 (int64_t)(single_hit_start_ns(&share->hit) - stall->asked.times.at_ns))));
	json_set_known(object, "share_ns", single_hit_has(&share->hit, MEASURE_STOLEN), share->share_ns);
	return object;
}

/* Those with the largest shares, in the order of their starts. */
static void list_hits(const struct stall *stall, json_object *row)
{
	AUTO(memory) ranking = NEW(void *, stall->n_hits);
	AUTO(memory) objects = NEW(void *, stall->n_hits);
	const struct hit_share **ranked = ranking;
	json_object **listed = objects, *list = json_set(row, "interruptions", json_new_array());
	uint64_t omitted_ns = stall->explained_ns;
	size_t n_listed = 0;

	for (size_t i = 0; i < stall->n_hits; i++)
		ranked[i] = &stall->hits[i];
	qsort(ranked, stall->n_hits, sizeof(void *), compare_shares);
	for (size_t bytes = 0; n_listed < MIN(stall->n_hits, LISTED_HITS_MAX) && bytes < LISTED_BYTES_MAX;
	     n_listed++) {
		bytes += page_bytes_of(listed[ranked[n_listed] - stall->hits] =
					       describe_hit(stall, ranked[n_listed]));
		omitted_ns -= ranked[n_listed]->share_ns;
	}
	for (size_t i = 0; i < stall->n_hits; i++)
		if (listed[i])
			json_push(list, listed[i]);
	json_set_number(row, "omitted_hits", stall->n_hits - n_listed);
	json_set_number(row, "omitted_ns", omitted_ns);
}

static bool is_blame_sound(const struct stall *stall)
{
	uint64_t took_ns = stall->asked.times.took_ns;

	if (stall->state.defect)
		return took_ns && stall->blame.share_ns >= took_ns / DOUBTFUL_BLAME_DIVISOR;
	return stall->blame.share_ns >= took_ns / BLAME_DIVISOR;
}

static const char *find_text(const struct stall *stall, const char *key)
{
	const struct single_hit *hit = stall->blame.hit;

	if (streq(key, "state"))
		return stall->state.defect ?: stall->n_hits ? "interrupted" : "quiet";
	if (streq(key, "note"))
		return stall->state.note;
	/* Where hits are missing, the largest of the rest is no lead. */
	if (!hit || (stall->state.defect && !is_blame_sound(stall)))
		return NULL;
	if (streq(key, "suspect_cause"))
		return hit->sender.field[FIELD_CAUSE];
	if (streq(key, "suspect"))
		return stall->blame.culprit;
	if (!is_blame_sound(stall))
		return NULL;
	if (streq(key, "cause"))
		return hit->sender.field[FIELD_CAUSE];
	return streq(key, "culprit") ? stall->blame.culprit : NULL;
}

/* Of the longest exit that a hit with a share was in. 0 if any of them has none, as that could be longer. */
static uint64_t longest_exit_ns(const struct stall *stall)
{
	uint64_t exit_ns = 0;

	for (const struct hit_share *each = stall->hits; each < stall->hits + stall->n_hits; each++) {
		if (!each->share_ns)
			continue;
		if (!single_hit_has(&each->hit, MEASURE_EXIT))
			return 0;
		exit_ns = MAX(exit_ns, each->hit.ns[MEASURE_EXIT]);
	}
	return exit_ns;
}

static json_object *stall_cell(const void *source, const char *key)
{
	const struct stall *stall = source;
	const struct stall_times *times = &stall->asked.times;
	uint64_t exit_ns = streq(key, "exit_ns") ? longest_exit_ns(stall) : 0;
	const struct number_cell numbers[] = {
		{ "time_usec", true, times->at_ns / NSEC_PER_USEC },
		{ "time_ns", true, times->at_ns },
		{ "cpu", true, stall->asked.cpu },
		{ "took_ns", times->took_ns, times->took_ns },
		{ "explained_ns", true, stall->explained_ns },
		{ "exit_ns", exit_ns, exit_ns },
		{ "complete", true, !stall->state.defect },
		{ 0 },
	};
	const char *text = find_text(stall, key);

	for (enum field field = 0; stall->blame.hit && field < N_FIELDS; field++)
		if (fields[field].is_of_target && streq(key, fields[field].key))
			return field_to_json(field, stall->blame.hit->sender.field[field]);
	if (streq(key, "interruptions") || after_prefix(key, "omitted_")) {
		AUTO(json) listed = json_new_object();

		list_hits(stall, listed);
		return object_cell(listed, key);
	}
	return text ? must(json_object_new_string(text)) : pick_cell(key, numbers, NULL);
}

static bool is_listed(json_object *texts, const char *text)
{
	JSON_FOREACH (item, texts)
		if (streq(json_object_get_string(item), text))
			return true;
	return false;
}

/* The counts are of all the time from the first stall to the last. `complete` and the notes are of the
 * stalls. */
static int add_coverage(struct query *query, struct stall *const *stalls, size_t count)
{
	struct query whole = *query;
	struct request request;
	int r;

	enclose(stalls, count, &whole, &request);
	query->window = whole.window;
	json_set_number(query->answer, "since_usec", whole.window.since_usec);
	json_set_number(query->answer, "until_usec", whole.window.until_usec);
	json_set_bool(query->answer, "truncated", false);
	if ((r = coverage_add(&whole)) < 0 || (r = local_coverage_add(&whole)) < 0)
		return r;

	json_object *coverage = json_get(query->answer, "coverage"),
		    *notes = json_set(coverage, "notes", json_new_array());

	for (size_t i = 0; i < count && json_length(notes) < NOTES_MAX; i++)
		if (stalls[i]->state.defect && !is_listed(notes, stalls[i]->state.note))
			json_push_text(notes, "%s", stalls[i]->state.note);
	json_set_bool(coverage, "complete", !json_length(notes));
	return 0;
}

static void want_stored(struct recording *recording, const struct asked_stall *stall)
{
	if (!recording_is_whole(recording, stall->cpu, stall->times.from_ns))
		return;
	recording->wanted = grow(recording->wanted, recording->n_wanted, sizeof(*recording->wanted));
	recording->wanted[recording->n_wanted++] =
		(struct cpu_period){ stall->cpu, stall->times.from_ns, stall->times.to_ns };
}

/* The hits on other virtual CPUs are their stalls. Returns false if the one that is asked about may not have
 * been here. */
static bool keep_to_vcpu(const struct filter *filter, struct stall *stall)
{
	bool has_own = false;
	size_t n_before = stall->n_hits;

	stall->n_hits = 0;
	for (const struct hit_share *each = stall->hits; each < stall->hits + n_before; each++) {
		const struct sender *sender = &each->hit.sender;
		bool is_own = filter_passes(filter, sender);

		has_own |= is_own;
		if (is_own || (!sender->field[FIELD_VM] && !sender->field[FIELD_VCPU]))
			stall->hits[stall->n_hits++] = *each;
	}
	return has_own || (!n_before && !stall->asked.may_be_elsewhere);
}

static struct stall_state doubt_quiet(struct query *query, uint64_t exit_ns)
{
	AUTO(string) note = xasprintf(
		"No hit had the CPU then, but the guest was out for %s around one nearby, and may have been "
		"out at that moment. --within %" PRIu64 "us shows that hit.",
		format_duration(exit_ns).text, exit_ns / NSEC_PER_USEC + 1);

	return (struct stall_state){ "not-kept", names_intern(query->names, note) };
}

static int answer_stalls(struct query *query, struct stall **stalls, size_t count)
{
	static const char *const columns[] = { "time_usec",      "cpu",           "took_ns",
					       "explained_ns",   "complete",      "state",
					       "cause",          "culprit",       "victim",
					       "victim_unit",    "note",          "time_ns",
					       "omitted_hits",   "omitted_ns",    "suspect_cause",
					       "suspect",        "interruptions", "vm",
					       "vcpu",           "exit_ns",       "victim_namespace",
					       "victim_pod_name" };
	struct listing listing = { .rows = (void **)stalls, .n_rows = count, .cell = stall_cell };
	AUTO(stall_judge) judge = stall_judge_new(query);
	int r = gather_hits(query, stalls, count);

	for (size_t i = 0; r == 0 && i < count; i++) {
		struct stall *stall = stalls[i];

		if (request_names_vcpus(query->request) && !keep_to_vcpu(&query->request->filter, stall)) {
			stall->n_hits = 0;
			stall->state = (struct stall_state){
				"not-watched",
				"No hit shows that virtual CPU on this CPU at that moment: it may have been "
				"halted, or elsewhere. --cpu alone asks about the CPU."
			};
			continue;
		}
		stall->explained_ns = stall_share_out(&stall->asked.times, stall->hits, &stall->n_hits);
		stall->blame = stall_blame(stall->hits, stall->n_hits);
		r = stall_judge_state(judge, &stall->asked, &stall->state);
		if (!stall->state.defect && !stall->n_hits && stall->near_exit_ns)
			stall->state = doubt_quiet(query, stall->near_exit_ns);
		if (!streq(stall->state.defect, "not-watched") || stall->n_hits)
			want_stored(query->recording, &stall->asked);
	}
	FOREACH (key, columns)
		listing_add_column(&listing, *key);
	if (r < 0 || (r = add_coverage(query, stalls, count)) < 0)
		return r;
	return listing_answer(query, &listing);
}

int query_explain(struct query *query)
{
	AUTO(hit_stacks) stacks = hit_stacks_new(query);
	struct asked_stall *asked;
	size_t count;
	int r = stall_request_read(query, &asked, &count);
	struct stall **stalls = NEW(struct stall *, count);

	for (size_t i = 0; i < count; i++)
		*(stalls[i] = NEW(struct stall, 1)) = (struct stall){ .asked = asked[i], .stacks = stacks };
	if (r == 0)
		r = answer_stalls(query, stalls, count) ?: hit_stacks_result(stacks);
	for (size_t i = 0; i < count; i++) {
		free(stalls[i]->hits);
		free(stalls[i]);
	}
	free(stalls);
	free(asked);
	return r;
}
