// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/task_lookups.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "daemon/core/loop.h"
#include "daemon/core/worker.h"

/* Past it a hint is ignored, and a task that is needed takes the place of the oldest. */
#define LOOKUPS_MAX 1024
#define TASKS_PER_ROUND 32
/* A round that takes longer is stuck behind a lock, and events stop waiting for it. */
#define ROUND_PATIENCE_NS (2 * NSEC_PER_SEC)
/* An answer serves only events from before it was read, and none waits longer than this. */
#define KEEP_MS 10000

struct answer {
	uint32_t tid;
	/* When the reading began; 0 before the first. */
	uint64_t read_ns;
	bool found;
	struct task_facts facts;
};

struct entry {
	struct answer answer;
	enum need {
		NEED_NONE,
		NEED_LATER,
		/* The next event waits for it. */
		NEED_NOW,
	} need;
};

struct task_lookups {
	task_reader *reader;
	struct table *entries;
	struct timer *expiry;
	struct worker *worker;

	/* With the worker while `round_size` is not 0. */
	struct work work;
	struct answer round[TASKS_PER_ROUND];
	size_t round_size;
	uint64_t round_started_ns;
};

static void read_round(void *context)
{
	struct task_lookups *lookups = context;

	for (struct answer *answer = lookups->round; answer < lookups->round + lookups->round_size;
	     answer++) {
		answer->read_ns = clock_ns(CLOCK_MONOTONIC);
		answer->found = lookups->reader(answer->tid, &answer->facts);
	}
}

static void add_to_round(struct task_lookups *lookups, enum need need)
{
	TABLE_FOREACH (struct entry, entry, lookups->entries)
		if (entry->need == need && lookups->round_size < TASKS_PER_ROUND)
			lookups->round[lookups->round_size++] = (struct answer){ .tid = entry->answer.tid };
}

static void start_round(struct task_lookups *lookups)
{
	add_to_round(lookups, NEED_NOW);
	add_to_round(lookups, NEED_LATER);
	if (lookups->round_size == 0) {
		timer_start(lookups->expiry, KEEP_MS);
		return;
	}
	timer_stop(lookups->expiry);
	lookups->round_started_ns = clock_ns(CLOCK_MONOTONIC);
	worker_submit(lookups->worker, &lookups->work);
}

static void after_round(void *context)
{
	struct task_lookups *lookups = context;

	while (lookups->round_size > 0) {
		const struct answer *answer = &lookups->round[--lookups->round_size];
		struct entry *entry = table_find(lookups->entries, &answer->tid);

		if (entry)
			*entry = (struct entry){ .answer = *answer };
	}
	start_round(lookups);
}

static void forget_answers(void *context)
{
	table_clear(((struct task_lookups *)context)->entries);
}

struct task_lookups *task_lookups_new(uv_loop_t *loop, const char *thread_name, task_reader *reader)
{
	struct task_lookups *lookups = NEW(struct task_lookups, 1);

	lookups->entries = table_new(sizeof(uint32_t), sizeof(struct entry), LOOKUPS_MAX);
	lookups->expiry = timer_new(loop, forget_answers, lookups);
	lookups->worker = worker_new(loop, thread_name);
	lookups->reader = reader;
	lookups->work = (struct work){ .run = read_round, .done = after_round, .context = lookups };
	return lookups;
}

void task_lookups_free(struct task_lookups *lookups)
{
	if (!lookups)
		return;
	worker_free(lookups->worker);
	timer_free(lookups->expiry);
	table_free(lookups->entries);
	free(lookups);
}

static void want(struct task_lookups *lookups, struct entry *entry, enum need need)
{
	entry->need = MAX(entry->need, need);
	if (lookups->round_size == 0)
		start_round(lookups);
}

enum lookup task_lookups_prepare(struct task_lookups *lookups, uint32_t tid, uint64_t since_ns)
{
	struct entry *entry = table_put_evicting(lookups->entries, &tid);

	if (entry->answer.read_ns > since_ns)
		return LOOKUP_DONE;
	want(lookups, entry, NEED_NOW);
	return clock_ns(CLOCK_MONOTONIC) - lookups->round_started_ns < ROUND_PATIENCE_NS ? LOOKUP_RUNNING
											 : LOOKUP_OVERDUE;
}

void task_lookups_expect(struct task_lookups *lookups, uint32_t tid, uint64_t since_ns)
{
	struct entry *entry = table_put(lookups->entries, &tid);

	if (entry && entry->answer.read_ns <= since_ns)
		want(lookups, entry, NEED_LATER);
}

bool task_lookups_describe(struct task_lookups *lookups, uint32_t tid, struct task_facts *facts)
{
	const struct entry *entry = table_find(lookups->entries, &tid);

	if (!entry || !entry->answer.found)
		return false;
	*facts = entry->answer.facts;
	return true;
}
