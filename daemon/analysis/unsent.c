// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/unsent.h"

/* So that excuses which are never used cannot hide many hits. */
#define EXCUSES_MAX 64
#define SEARCH_MAX 256
/* The runs of functions, among the interrupts by their vectors. */
#define CALLS VECTOR_NONE

struct account {
	/* Since the latest interrupt. */
	uint64_t sends;
	uint64_t excuses, excused_until_ns;
};

struct cpu_state {
	struct account of[N_VECTORS];
	uint64_t latest_hit_ns;
};

struct unsent {
	const struct basics *basics;
	struct new_hits *new_hits;
	struct wakeups *wakeups;
	const char *reschedule;
	struct cpu_state *cpus;
	uint64_t total;
	bool has_sends;
};

struct unsent *unsent_new(const struct basics *basics, struct new_hits *new_hits, struct wakeups *wakeups)
{
	struct unsent *unsent = NEW(struct unsent, 1);

	*unsent = (struct unsent){ .basics = basics,
				   .new_hits = new_hits,
				   .wakeups = wakeups,
				   .reschedule = names_pin(basics->names, FUNCTION_RESCHEDULE),
				   .cpus = NEW(struct cpu_state, basics->n_cpus) };
	return unsent;
}

void unsent_free(struct unsent *unsent)
{
	free(unsent->cpus);
	free(unsent);
}

void unsent_note_send(struct unsent *unsent, unsigned int cpu, enum vector vector)
{
	unsent->cpus[cpu].of[vector].sends++;
	unsent->has_sends = true;
}

static void excuse(struct account *account, uint64_t count, uint64_t until_ns)
{
	account->excuses = MIN(account->excuses + count, EXCUSES_MAX);
	account->excused_until_ns = MAX(account->excused_until_ns, until_ns);
}

void unsent_excuse_call(struct unsent *unsent, unsigned int cpu, uint64_t until_ns)
{
	excuse(&unsent->cpus[cpu].of[CALLS], 1, until_ns);
}

void unsent_excuse_all(struct unsent *unsent, uint64_t until_ns)
{
	for (unsigned int cpu = 0; cpu < unsent->basics->n_cpus; cpu++)
		FOREACH (account, unsent->cpus[cpu].of)
			excuse(account, EXCUSES_MAX, until_ns);
}

static bool lacks_excuse(struct unsent *unsent, enum vector vector, const struct event *entry)
{
	struct account *account = &unsent->cpus[entry->cpu].of[vector];

	if (entry->time_ns > account->excused_until_ns)
		account->excuses = 0;
	if (account->excuses == 0)
		return is_watched(unsent->basics, entry->cpu) && entry->detail != ARRIVAL_MAY_BE_COUNTED;
	account->excuses--;
	return false;
}

bool unsent_is_interrupt(struct unsent *unsent, const struct event *entry)
{
	struct account *account = &unsent->cpus[entry->cpu].of[entry->vector];
	uint64_t sends = account->sends;

	/* It could be for any of them. */
	if (entry->vector == VECTOR_ANY_IPI && unsent->has_sends)
		return false;
	account->sends = 0;
	if (sends > 1)
		excuse(account, sends - 1, entry->time_ns + HOLD_NS);
	return sends == 0 && lacks_excuse(unsent, entry->vector, entry);
}

bool unsent_is_call(struct unsent *unsent, const struct event *entry)
{
	return lacks_excuse(unsent, CALLS, entry);
}

static enum kind kind_of(enum vector vector)
{
	switch (vector) {
	case VECTOR_RESCHEDULE:
		return KIND_RESCHED;
	case VECTOR_IRQ_WORK:
		return KIND_IRQ_WORK;
	case VECTOR_ANY_IPI:
		return KIND_OTHER;
	default:
		return KIND_CALL;
	}
}

struct pending *unsent_add(struct unsent *unsent, const struct event *entry)
{
	const struct event no_send = { .time_ns = entry->time_ns,
				       .cpu = entry->cpu,
				       .context_basis = CONTEXT_AND_CPU_NOT_KNOWN };
	struct pending *pending = new_hits_add(
		unsent->new_hits, &no_send, &(struct origin){ 0 }, entry->cpu, kind_of(entry->vector),
		entry->vector == VECTOR_RESCHEDULE ? unsent->reschedule : NULL);

	pending->is_unsent = true;
	pending->vector = entry->vector ?: VECTOR_CALL;
	unsent->cpus[entry->cpu].latest_hit_ns = entry->time_ns;
	unsent->total++;
	return pending;
}

void unsent_name_call(struct unsent *unsent, struct pending *pending, const struct event *entry)
{
	pending->function = entry->function;
	new_hits_set_function(unsent->new_hits, pending,
			      functions_find(unsent->basics->functions, entry->function).name);
}

/* Where a search starts; NULL if nothing has just arrived at this CPU without a send. */
static struct pending *latest_hit(const struct unsent *unsent, unsigned int cpu, uint64_t now_ns)
{
	uint64_t latest_ns = unsent->cpus[cpu].latest_hit_ns;

	return latest_ns && latest_ns + SKEW_MAX_NS >= now_ns
		       ? TAILQ_LAST(&new_hits_queue(unsent->new_hits)->hits, pending_list)
		       : NULL;
}

struct pending *unsent_find_early(const struct unsent *unsent, const struct pending *sent)
{
	struct pending *early = latest_hit(unsent, sent->hit.cpu, sent->hit.time_ns);

	for (size_t n = 0; early && early->hit.time_ns + SKEW_MAX_NS >= sent->hit.time_ns && n < SEARCH_MAX;
	     early = TAILQ_PREV(early, pending_list, by_age), n++)
		if (early->is_unsent && early->hit.cpu == sent->hit.cpu && early->vector == sent->vector &&
		    (!early->function || !sent->function || early->function == sent->function))
			return early;
	return NULL;
}

void unsent_await_send(struct unsent *unsent, const struct pending *pending)
{
	unsent->cpus[pending->hit.cpu].latest_hit_ns = pending->send_ns;
}

struct pending *unsent_find_early_ipi(const struct unsent *unsent, const struct pending *sent,
				      uint64_t send_ns)
{
	struct pending *early = latest_hit(unsent, sent->hit.cpu, send_ns);

	for (size_t n = 0; early && n < SEARCH_MAX; early = TAILQ_PREV(early, pending_list, by_age), n++)
		if (early->has_arrived_first && !early->is_unsent &&
		    early->send_ns + SKEW_MAX_NS >= send_ns && early->hit.cpu == sent->hit.cpu &&
		    early->vector == sent->vector)
			return early;
	return NULL;
}

void unsent_take_back(struct unsent *unsent, struct pending *pending)
{
	wakeups_give_up(unsent->wakeups, pending);
	new_hits_take_back(unsent->new_hits, pending);
	unsent->total--;
}

uint64_t unsent_total(const struct unsent *unsent)
{
	return unsent->total;
}
