// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/unwinding/user_stacks.h"

#include "common/base/table.h"
#include "daemon/analysis/owner.h"
#include "daemon/core/log.h"
#include "daemon/core/loop.h"
#include "daemon/core/worker.h"
#include "daemon/unwinding/link.h"

/* Far more than a source has copies at once. */
#define ENTRIES_MAX 2048
#define COPIES_PER_ROUND 16
/* Events stop waiting for a round that takes longer, as to read large debug information can. */
#define ROUND_PATIENCE_NS (5 * NSEC_PER_SEC)
/* The process's memory map is read afterwards, so an older copy is not unwound. */
#define COPY_AGE_MAX_NS (10 * NSEC_PER_SEC)
#define RETRY_MS 10000
/* Of one cgroup's path. */
#define OWNER_NAMES 8

struct entry {
	uint64_t ticket;
	/* Until it has been unwound. */
	const struct user_copy *copy;
	char *stack;
};

struct user_stacks {
	struct source *source;
	struct pipeline *pipeline;
	const struct config *config;
	struct table *entries;
	struct timer *retry;
	struct error trouble, logged;
	struct worker *worker;

	/* With the worker while `is_busy`. */
	bool is_busy, wants_link;
	uint64_t round_started_ns;
	struct work work;
	struct unwinder_link link;
	struct entry round[COPIES_PER_ROUND];
	size_t round_size;
	int result;
	struct error error;
};

static void run_round(void *context)
{
	struct user_stacks *stacks = context;

	stacks->result = 0;
	if (!stacks->wants_link)
		link_close(&stacks->link);
	else if (stacks->link.socket < 0)
		stacks->result = link_open(&stacks->link, &stacks->error);
	for (struct entry *entry = stacks->round; entry < stacks->round + stacks->round_size; entry++)
		if (stacks->link.socket >= 0 &&
		    clock_ns(CLOCK_MONOTONIC) - entry->copy->time_ns < COPY_AGE_MAX_NS)
			stacks->result =
				link_unwind(&stacks->link, entry->copy, &entry->stack, &stacks->error);
}

static bool is_wanted(const struct user_stacks *stacks)
{
	return stacks->config->user_stacks.count && !timer_is_running(stacks->retry);
}

static void start_round(struct user_stacks *stacks)
{
	if (stacks->is_busy)
		return;
	stacks->wants_link = is_wanted(stacks);
	TABLE_FOREACH (struct entry, entry, stacks->entries)
		if (entry->copy && stacks->round_size < COPIES_PER_ROUND)
			stacks->round[stacks->round_size++] = *entry;
	if (!stacks->round_size && stacks->wants_link == (stacks->link.socket >= 0))
		return;
	stacks->is_busy = true;
	stacks->round_started_ns = clock_ns(CLOCK_MONOTONIC);
	worker_submit(stacks->worker, &stacks->work);
}

static void follow_wish(void *context)
{
	struct user_stacks *stacks = context;

	stacks->source->ops->copy_user_stacks(stacks->source,
					      is_wanted(stacks) ? stacks->config->user_stack_rate : 0);
	start_round(stacks);
}

static void tell_trouble(struct user_stacks *stacks, const char *trouble)
{
	AUTO(string) message = *trouble ? xasprintf("Hits get no user stacks, as %s.", trouble) : xstrdup("");

	log_once(&stacks->logged, LOG_WARNING, message);
	if (*trouble)
		error_format(&stacks->trouble, "%s", trouble);
	if (*stacks->trouble.text)
		pipeline_suspend_feature(stacks->pipeline, FEATURE_USER_STACKS, stacks->trouble.text,
					 *trouble ? UINT64_MAX : 0);
}

static void after_round(void *context)
{
	struct user_stacks *stacks = context;

	stacks->is_busy = false;
	while (stacks->round_size > 0) {
		const struct entry *done = &stacks->round[--stacks->round_size];

		stacks->source->ops->release_copy(stacks->source, done->ticket, false);
		*(struct entry *)table_find(stacks->entries, &done->ticket) =
			(struct entry){ done->ticket, NULL, done->stack };
	}
	if (stacks->result < 0) {
		tell_trouble(stacks, stacks->error.text);
		timer_start(stacks->retry, RETRY_MS);
		follow_wish(stacks);
		return;
	}
	if (stacks->wants_link && *stacks->logged.text)
		tell_trouble(stacks, "");
	start_round(stacks);
}

struct user_stacks *user_stacks_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline)
{
	struct user_stacks *stacks = NEW(struct user_stacks, 1);

	stacks->source = source;
	stacks->pipeline = pipeline;
	stacks->entries = table_new(sizeof(uint64_t), sizeof(struct entry), ENTRIES_MAX);
	stacks->retry = timer_new(loop, follow_wish, stacks);
	stacks->worker = worker_new(loop, "ipid-unwinding");
	stacks->work = (struct work){ .run = run_round, .done = after_round, .context = stacks };
	stacks->link.socket = -1;
	return stacks;
}

void user_stacks_free(struct user_stacks *stacks)
{
	if (!stacks)
		return;
	worker_free(stacks->worker);
	timer_free(stacks->retry);
	link_close(&stacks->link);
	while (stacks->round_size > 0)
		free(stacks->round[--stacks->round_size].stack);
	TABLE_FOREACH (struct entry, entry, stacks->entries) {
		stacks->source->ops->release_copy(stacks->source, entry->ticket, false);
		free(entry->stack);
	}
	table_free(stacks->entries);
	free(stacks);
}

void user_stacks_set_config(struct user_stacks *stacks, const struct config *config)
{
	stacks->config = config;
	timer_stop(stacks->retry);
	if (stacks->source->ops->copy_user_stacks)
		follow_wish(stacks);
}

static bool is_of_wanted_unit(const struct user_stacks *stacks, struct bytes cgroup)
{
	AUTO(names) names = names_new(OWNER_NAMES);

	return globs_match(&stacks->config->user_stacks, owner_from_bytes(names, cgroup).unit ?: "");
}

static struct entry *add_entry(struct user_stacks *stacks, uint64_t ticket)
{
	struct entry *oldest = table_first(stacks->entries);
	struct bytes cgroup;

	/* One that is still with the worker stays. */
	if (table_is_full(stacks->entries) && !oldest->copy) {
		free(oldest->stack);
		table_remove(stacks->entries, oldest);
	}

	const struct user_copy *copy = stacks->source->ops->find_copy(stacks->source, ticket, &cgroup);
	bool is_refused = copy && !is_of_wanted_unit(stacks, cgroup);
	struct entry *entry = copy && !is_refused ? table_put(stacks->entries, &ticket) : NULL;

	if (!entry) {
		stacks->source->ops->release_copy(stacks->source, ticket, is_refused && cgroup.data);
		return NULL;
	}
	entry->copy = copy;
	start_round(stacks);
	return entry;
}

bool user_stacks_prepare(struct user_stacks *stacks, uint64_t ticket)
{
	const struct entry *entry = table_find(stacks->entries, &ticket) ?: add_entry(stacks, ticket);

	return entry && entry->copy &&
	       clock_ns(CLOCK_MONOTONIC) - stacks->round_started_ns < ROUND_PATIENCE_NS;
}

const char *user_stacks_find(struct user_stacks *stacks, uint64_t ticket)
{
	const struct entry *entry = table_find(stacks->entries, &ticket);

	return entry ? entry->stack : NULL;
}
