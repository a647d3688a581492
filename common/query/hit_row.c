// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/hit_row.h"

#include "common/base/table.h"
#include "common/base/times.h"

/* Distinct ones in an answer of the daemon. A page in time order holds fewer. */
#define STACKS_MAX 16384

struct known_stack {
	struct stack_ref stack;
	/* Interned, with NULL after the last. NULL if the database lacks the stack. */
	const char **frames;
};

struct hit_stacks {
	struct query *query;
	struct table *known;
	int result;
};

struct hit_stacks *hit_stacks_new(struct query *query)
{
	struct hit_stacks *stacks = NEW(struct hit_stacks, 1);

	stacks->query = query;
	stacks->known = table_new(sizeof(struct stack_ref), sizeof(struct known_stack),
				  query->live_usec ? STACKS_MAX : SIZE_MAX);
	return stacks;
}

void hit_stacks_free(struct hit_stacks *stacks)
{
	TABLE_FOREACH (struct known_stack, known, stacks->known)
		free(known->frames);
	table_free(stacks->known);
	free(stacks);
}

int hit_stacks_result(const struct hit_stacks *stacks)
{
	return stacks->result;
}

static int read_frames(struct query *query, struct known_stack *known)
{
	AUTO(json) list = NULL;
	int r = stack_read(query, known->stack, &list);

	if (!list)
		return r;
	known->frames = NEW(const char *, json_length(list) + 1);
	for (size_t i = 0; i < json_length(list); i++)
		known->frames[i] = names_intern(query->names,
						json_object_get_string(json_object_array_get_idx(list, i)));
	return 0;
}

static json_object *list_frames(struct hit_stacks *stacks, struct stack_ref stack)
{
	if (!stack_is_known(stack) || stacks->result < 0)
		return NULL;

	struct known_stack *known = table_put(stacks->known, &stack);

	if (!known)
		stacks->result =
			fail(stacks->query->error, -E2BIG,
			     "the hits to list have more than %d stacks; filter, or shorten the window",
			     STACKS_MAX);
	else if (!known->frames)
		stacks->result = read_frames(stacks->query, known);
	if (!known || !known->frames)
		return NULL;

	json_object *list = json_new_array();

	for (const char *const *frame = known->frames; *frame; frame++)
		json_push(list, must(json_object_new_string(*frame)));
	return list;
}

json_object *hit_row_cell(const void *source, const char *key)
{
	const struct hit_row *row = source;
	const struct single_hit *hit = &row->hit;
	const struct number_cell numbers[] = {
		{ "time_usec", true, hit->place.time_ns / NSEC_PER_USEC },
		{ "time_ns", true, hit->place.time_ns },
		{ "cpu", true, hit->cpu },
		{ "sender_cpu", hit->sender_cpu != CPU_UNKNOWN, hit->sender_cpu },
		{ "pid", hit->pid, hit->pid },
		{ "tid", hit->tid, hit->tid },
		{ "ipi", true, hit->ipi },
		{ 0 },
	};
	json_object *cell = pick_cell(key, numbers, &hit->sender);

	for (enum measure measure = 0; !cell && measure < N_MEASURES; measure++)
		if (single_hit_has(hit, measure) && streq(key, measure_info[measure].column))
			cell = must(json_object_new_uint64(hit->ns[measure]));
	if (streq(key, "user_stack"))
		return list_frames(row->stacks, hit->user_stack);
	return streq(key, "stack") ? list_frames(row->stacks, hit->stack) : cell;
}

/* Scripts count CSV columns, so those that came after the first release go after all of its own. */
void hit_row_add_columns(struct listing *listing)
{
	static const char *const details[] = { "sender_cpu", "pid",       "tid",        "ipi",
					       "delay_ns",   "stolen_ns", "osnoise_ns", "stack" };

	listing_add_column(listing, "time_usec");
	listing_add_column(listing, "cpu");
	for (size_t i = 0; i < N_FIRST_FIELDS; i++)
		listing_add_column(listing, fields[i].key);
	FOREACH (key, details)
		listing_add_column(listing, *key);
	for (size_t i = N_FIRST_FIELDS; i < N_FIELDS; i++)
		listing_add_column(listing, fields[i].key);
	for (size_t i = N_FIRST_MEASURES; i < N_MEASURES; i++)
		if (measure_info[i].stored & IN_SINGLE_HITS)
			listing_add_column(listing, measure_info[i].column);
	listing_add_column(listing, "user_stack");
}
