// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/user_callers.h"

#include "common/base/table.h"
#include "common/base/text.h"
#include "common/model/user_stack.h"
#include "common/query/listing.h"
#include "common/query/missing_features.h"
#include "common/query/single_hits.h"

#define LISTED_MAX 8

struct caller_key {
	const char *cause, *name;
};

struct caller {
	struct caller_key key;
	uint64_t hits;
	struct stack_ref commonest;
	uint64_t commonest_hits;
	/* Of the same cause. */
	struct caller *next;
};

struct stack_count {
	struct stack_key {
		struct caller_key caller;
		struct stack_ref stack;
	} key;
	uint64_t hits;
};

struct of_cause {
	const char *cause;
	struct caller *first;
	/* Those that a program sent itself, and those with a caller. */
	uint64_t own_hits, named_hits;
};

struct user_callers {
	struct query *query;
	struct table *causes, *callers, *stacks;
};

struct user_callers *user_callers_new(struct query *query)
{
	struct user_callers *callers = NEW(struct user_callers, 1);

	*callers = (struct user_callers){
		query, table_new(sizeof(const char *), sizeof(struct of_cause), QUERY_ROWS_MAX),
		table_new(sizeof(struct caller_key), sizeof(struct caller), QUERY_ROWS_MAX),
		table_new(sizeof(struct stack_key), sizeof(struct stack_count), QUERY_ROWS_MAX)
	};
	return callers;
}

void user_callers_free(struct user_callers *callers)
{
	table_free(callers->causes);
	table_free(callers->callers);
	table_free(callers->stacks);
	free(callers);
}

/* Kernel threads are in the root cgroup, and few programs are. */
static bool is_sent_by_program(const struct bucket *bucket)
{
	const char *const *field = bucket->sender->field;

	return bucket->class == CLASS_SENT && bucket->totals.pid && !field[FIELD_VIA] &&
	       !context_is_interrupt(field[FIELD_CONTEXT]) && !streq(field[FIELD_CGROUP], "/");
}

int user_callers_add_bucket(struct user_callers *callers, const char *cause, const struct bucket *bucket)
{
	const char *name = bucket->sender->field[FIELD_CALLER];
	bool is_named = name && !streq(name, NAME_OTHER);

	if (!is_named && !is_sent_by_program(bucket))
		return 0;

	struct of_cause *all = table_put(callers->causes, &cause);
	struct caller *caller =
		is_named ? table_put(callers->callers, &(struct caller_key){ cause, name }) : NULL;

	if (!all || (is_named && !caller))
		return fail(callers->query->error, -E2BIG,
			    "there are more than %d callers; filter, or shorten the window", QUERY_ROWS_MAX);
	all->own_hits += bucket->totals.hits;
	if (!caller)
		return 0;
	if (!caller->hits) {
		caller->next = all->first;
		all->first = caller;
	}
	caller->hits += bucket->totals.hits;
	all->named_hits += bucket->totals.hits;
	return 0;
}

void user_callers_add_hit(struct user_callers *callers, const char *cause, const struct single_hit *hit)
{
	const struct stack_key key = { { cause, hit->sender.field[FIELD_CALLER] }, hit->user_stack };
	struct caller *caller =
		stack_is_known(hit->user_stack) ? table_find(callers->callers, &key.caller) : NULL;
	struct stack_count *count = caller ? table_put(callers->stacks, &key) : NULL;

	if (count && ++count->hits > caller->commonest_hits) {
		caller->commonest = hit->user_stack;
		caller->commonest_hits = count->hits;
	}
}

static int compare_callers(const struct caller *a, const struct caller *b)
{
	return COMPARE(b->hits, a->hits) ?: strcmp(a->key.name, b->key.name);
}

static const struct caller *next_largest(const struct of_cause *all, const struct caller *after)
{
	const struct caller *largest = NULL;

	for (const struct caller *caller = all->first; caller; caller = caller->next)
		if ((!after || compare_callers(after, caller) < 0) &&
		    (!largest || compare_callers(caller, largest) < 0))
			largest = caller;
	return largest;
}

static int list_callers(struct query *query, const struct of_cause *all, json_object *row)
{
	json_object *list = json_set(row, "callers", json_new_array()), *frames;
	uint64_t unlisted = all->named_hits;
	AUTO(string) note = NULL;

	for (const struct caller *caller = NULL;
	     json_length(list) < LISTED_MAX && (caller = next_largest(all, caller));) {
		json_object *one = json_push(list, json_new_object());
		int r = stack_read(query, caller->commonest, &frames);

		if (r < 0)
			return r;

		AUTO(string) calls =
			streq(json_object_get_string(
				      json_length(frames) ? json_object_array_get_idx(frames, 0) : NULL),
			      NAME_OTHER)
				? NULL
				: user_stack_summary(frames);

		json_set_text(one, "caller", caller->key.name);
		json_set_number(one, "hits", caller->hits);
		json_set_text(one, "calls", calls ?: caller->key.name);
		json_set(one, "user_stack", frames);
		unlisted -= caller->hits;
	}
	if (unlisted)
		append(&note, "Other callers have %" PRIu64 " hit%s.", unlisted, plural(unlisted));
	if (all->named_hits < all->own_hits)
		append(&note, "%sThis is a sample: %" PRIu64 " of %" PRIu64 " hits have a caller.",
		       note ? " " : "", all->named_hits, all->own_hits);
	json_set_text(row, "callers_note", note);
	json_set_bool(row, "sampled", all->named_hits < all->own_hits);
	return 0;
}

static int explain_absence(struct query *query, const struct sender *first, json_object *row)
{
	const char *unit = first->field[FIELD_UNIT];
	AUTO(string) note = NULL;
	bool was_on;
	int r = feature_was_on(query, FEATURE_USER_STACKS, &was_on);

	if (was_on)
		note = xstrdup("None is known: UserStacks= left these senders out, or their stacks could not "
			       "be unwound, or have no function outside the runtime.");
	else
		note = xasprintf(
			"To see which function sends these, set UserStacks=%s in /etc/ipid/ipid.conf and run "
			"`systemctl reload ipid`. It needs the BPF source.",
			unit && strstr(unit, ".service") && !strpbrk(unit, "*?[") ? unit : "yes");
	json_set_text(row, "callers_note", note);
	return r;
}

int user_callers_describe(struct user_callers *callers, const char *cause, const struct sender *first,
			  json_object *row)
{
	const struct of_cause *all = table_find(callers->causes, &cause);

	if (all && all->first)
		return list_callers(callers->query, all, row);
	return all && !callers->query->from_capture && !streq(cause, CAUSE_OWN)
		       ? explain_absence(callers->query, first, row)
		       : 0;
}
