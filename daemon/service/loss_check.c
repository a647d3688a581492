// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/loss_check.h"

#include "common/base/times.h"
#include "common/machine/interrupts.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/host/interrupt_counts.h"

/* No IPI is on its way for longer, even to an emulated CPU. */
#define FLIGHT_MAX_NS (500 * NSEC_PER_MSEC)
#define LOG_INTERVAL_NS (60 * NSEC_PER_SEC)

struct account {
	/* At the previous comparison: whether the CPU was watched, and whether its events of this class were.
	 */
	bool has_reading, is_traced;
	/* The second is as a daemon that starts afresh would have read it. */
	uint32_t reading, handed_reading;
	/* What events tell of: IPIs that were sent, or other interrupts that began. */
	uint64_t seen;
	/* Interrupts counted less those seen. Below zero while IPIs are on their way, and when two merge. */
	int64_t balance;
	/* What was seen since `expired_ns`. */
	uint64_t recently_seen;
	/* The excess at the previous comparison. */
	uint64_t doubt;
	uint64_t lost;
	/* Not yet in the journal. */
	uint64_t unlogged_lost, unlogged_untraced;
};

struct loss_check {
	struct source *source;
	struct pipeline *pipeline;
	struct cpuset possible;
	unsigned int n_cpus;
	/* For each class, by CPU. */
	struct account *accounts[N_CLASSES];
	/* The two latest comparisons. */
	uint64_t earlier_ns, previous_ns;
	uint64_t expired_ns, next_log_ns[N_CLASSES];
	struct worker *worker;
	void (*done)(void *context, uint64_t read_ns);
	void *context;

	/* With the worker from loss_check_read() until `done`. */
	struct work work;
	struct interrupt_counts *counts;
	uint64_t read_ns;
};

static const char *const handover_keys[N_CLASSES] = { "accounts", "local_accounts" };

static void read_counters(void *context)
{
	struct loss_check *check = context;
	AUTO(string) text = interrupts_read_text("");

	check->read_ns = clock_ns(CLOCK_MONOTONIC);
	interrupt_counts_update(check->counts, text ?: "");
}

static void after_reading(void *context)
{
	const struct loss_check *check = context;

	check->done(check->context, check->read_ns);
}

void loss_check_read(struct loss_check *check, void (*done)(void *context, uint64_t read_ns), void *context)
{
	check->done = done;
	check->context = context;
	worker_submit(check->worker, &check->work);
}

static const struct cpuset *traced_cpus(const struct loss_check *check, enum hit_class class)
{
	return class == CLASS_LOCAL ? pipeline_noise(check->pipeline) : pipeline_watched(check->pipeline);
}

static uint64_t count_seen(const struct loss_check *check, enum hit_class class, unsigned int cpu)
{
	const struct analysis *analysis = pipeline_analysis(check->pipeline);

	return class == CLASS_LOCAL ? analysis_local_interrupts(analysis, cpu)
				    : analysis_sends_to(analysis, cpu);
}

static void open_account(struct loss_check *check, enum hit_class class, unsigned int cpu,
			 json_object *inherited)
{
	struct account *account = &check->accounts[class][cpu];

	if (inherited) {
		account->has_reading = json_get(inherited, "reading") != NULL;
		account->reading = (uint32_t)json_number(inherited, "reading");
		account->balance = json_object_get_int64(json_get(inherited, "balance"));
		account->lost = json_number(inherited, "lost");
		return;
	}
	account->has_reading = interrupt_counts_have(check->counts, cpu);
	account->reading = interrupt_counts_of(check->counts, class, cpu);
	/* What an earlier daemon's buffers lost falls in time that is not on record as watched. But hits that
	 * were only counted have no time, so they come now, and their loss with them. */
	if (check->source->ops->count_settled_loss)
		account->lost = check->source->ops->count_settled_loss(check->source, class, cpu);
	else if (check->source->adopted)
		(void)check->source->ops->count_lost(check->source, class, cpu, &account->lost);
}

static void open_accounts(struct loss_check *check, enum hit_class class, json_object *inherited)
{
	check->accounts[class] = NEW(struct account, check->n_cpus);
	CPUSET_FOREACH (cpu, &check->possible) {
		open_account(check, class, cpu,
			     cpu < json_length(inherited) ? json_object_array_get_idx(inherited, cpu) : NULL);
		check->accounts[class][cpu].handed_reading = check->accounts[class][cpu].reading;
		check->accounts[class][cpu].is_traced = cpuset_has(traced_cpus(check, class), cpu);
	}
}

struct loss_check *loss_check_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
				  const struct topology *topology, json_object *handover)
{
	struct loss_check *check = NEW(struct loss_check, 1);

	check->source = source;
	check->pipeline = pipeline;
	check->possible = topology->possible;
	check->n_cpus = cpuset_end(&topology->possible);
	check->counts = interrupt_counts_new(check->n_cpus);
	check->earlier_ns = check->previous_ns = check->expired_ns = pipeline_reached_ns(pipeline);
	check->work = (struct work){ .run = read_counters, .done = after_reading, .context = check };
	read_counters(check);
	for (enum hit_class class = 0; class < N_CLASSES; class ++)
		open_accounts(check, class, json_get(handover, handover_keys[class]));
	check->worker = worker_new(loop, "ipid-interrupts");
	return check;
}

void loss_check_free(struct loss_check *check)
{
	if (!check)
		return;
	worker_free(check->worker);
	FOREACH (accounts, check->accounts)
		free(*accounts);
	interrupt_counts_free(check->counts);
	free(check);
}

static json_object *describe_account(const struct loss_check *check, enum hit_class class, unsigned int cpu)
{
	const struct account *account = &check->accounts[class][cpu];
	json_object *one = json_new_object();

	json_set_known(one, "reading", account->has_reading, account->handed_reading);
	/* The next daemon will see the interrupts since the last comparison, but not their events. */
	json_set(one, "balance",
		 must(json_object_new_int64(account->balance -
					    (int64_t)(count_seen(check, class, cpu) - account->seen))));
	json_set_number(one, "lost", account->lost);
	return one;
}

void loss_check_hand_over(const struct loss_check *check, json_object *handover)
{
	for (enum hit_class class = 0; class < N_CLASSES; class ++) {
		json_object *accounts = json_set(handover, handover_keys[class], json_new_array());

		for (unsigned int cpu = 0; cpu < check->n_cpus; cpu++)
			json_push(accounts, describe_account(check, class, cpu));
	}
}

/* Returns how many interrupts no event explains. An excess counts only if two comparisons in a row have it.
 */
static uint64_t settle(struct account *account, uint64_t counted, uint64_t seen)
{
	account->balance += (int64_t)counted - (int64_t)seen;
	account->recently_seen += seen;

	uint64_t excess = (uint64_t)MAX(account->balance, 0);
	uint64_t confirmed = MIN(excess, account->doubt);

	account->balance -= (int64_t)confirmed;
	account->doubt = excess - confirmed;
	return confirmed;
}

static void compare_interrupts(struct loss_check *check, enum hit_class class, unsigned int cpu,
			       uint64_t reached_ns)
{
	struct account *account = &check->accounts[class][cpu];
	uint32_t reading = interrupt_counts_of(check->counts, class, cpu);
	/* A device's row that went during a restart makes it fall. */
	uint64_t counted = (uint64_t)MAX((int32_t)(reading - account->reading), 0);
	uint64_t seen = count_seen(check, class, cpu) - account->seen;
	bool is_watched = cpuset_has(pipeline_watched(check->pipeline), cpu);
	bool is_traced = cpuset_has(traced_cpus(check, class), cpu);

	if (!interrupt_counts_have(check->counts, cpu))
		return;
	if (is_watched && account->has_reading && counted)
		pipeline_add_interrupts(check->pipeline, class, cpu, reached_ns, counted);
	if (is_traced && account->is_traced && account->has_reading) {
		uint64_t untraced = settle(account, counted, seen);

		if (untraced)
			pipeline_add_loss(check->pipeline, class, cpu, check->earlier_ns, check->previous_ns,
					  0, untraced);
		account->unlogged_untraced += untraced;
	} else {
		/* The first reading: any of those seen so far may not be counted yet. */
		account->balance = -(int64_t)seen;
		account->recently_seen += seen;
		account->doubt = 0;
	}
	account->has_reading = is_watched;
	account->is_traced = is_traced;
	account->reading = reading;
	account->handed_reading = reading - interrupt_counts_of_gone_rows(check->counts, class, cpu);
	account->seen += seen;
}

/* Older sends that were never counted were merged with others, and must not hide a later excess. */
static void expire_credit(struct loss_check *check, uint64_t now_ns)
{
	if (now_ns - check->expired_ns < FLIGHT_MAX_NS)
		return;
	check->expired_ns = now_ns;
	FOREACH (accounts, check->accounts)
		for (struct account *account = *accounts; account < *accounts + check->n_cpus; account++) {
			account->balance = MAX(account->balance, -(int64_t)account->recently_seen);
			account->recently_seen = 0;
		}
}

static void compare_loss(struct loss_check *check, enum hit_class class, unsigned int cpu)
{
	struct account *account = &check->accounts[class][cpu];
	uint64_t lost;

	if (!check->source->ops->count_lost(check->source, class, cpu, &lost))
		return;
	if (lost > account->lost && (class == CLASS_SENT || account->is_traced)) {
		/* What was overwritten can be later than the drain's watermark. */
		pipeline_add_loss(check->pipeline, class, cpu, check->previous_ns, clock_ns(CLOCK_MONOTONIC),
				  lost - account->lost, 0);
		account->unlogged_lost += lost - account->lost;
	}
	account->lost = lost;
}

static void log_sent_shortfall(const char *what, const struct cpuset *cpus, uint64_t lost, uint64_t untraced)
{
	AUTO(json) values = json_new_object();
	AUTO(string) list = cpuset_format(cpus);
	AUTO(string) where = cpuset_describe(cpus);
	AUTO(string) message = xasprintf("%s are too low: %" PRIu64 " trace events were lost and %" PRIu64
					 " IPIs have no event, on %s.%s",
					 what, lost, untraced, where,
					 lost ? " If it recurs, raise BufferSize= in ipid.conf or, for loss "
						"on a watched CPU, set Cost=no."
					      : "");

	json_set_text(values, "cpu", list);
	json_set_number(values, "lost_events", lost);
	json_set_number(values, "untraced_ipis", untraced);
	log_structured(LOG_WARNING, MESSAGE_ID_EVENTS_LOST, values, message);
}

/* Without the message id, which means that counts of sent hits are too low. */
static void log_local_shortfall(const char *what, const struct cpuset *cpus, uint64_t lost, uint64_t untraced)
{
	AUTO(string) where = cpuset_describe(cpus);

	log_line(LOG_NOTICE,
		 "%s of local hits are too low: %" PRIu64 " of their events were lost and %" PRIu64
		 " interrupts have no event, on %s. /proc/interrupts shows which rows grow.",
		 what, lost, untraced, where);
}

/* One message for all CPUs, so that a storm cannot flood the journal. */
static void log_shortfalls(struct loss_check *check, enum hit_class class, uint64_t now_ns)
{
	struct cpuset cpus = { 0 };
	uint64_t lost = 0, untraced = 0;

	if (now_ns < check->next_log_ns[class])
		return;
	CPUSET_FOREACH (cpu, &check->possible) {
		struct account *account = &check->accounts[class][cpu];

		if (account->unlogged_lost || account->unlogged_untraced)
			cpuset_add(&cpus, cpu);
		lost += account->unlogged_lost;
		untraced += account->unlogged_untraced;
		account->unlogged_lost = account->unlogged_untraced = 0;
	}
	if (cpuset_is_empty(&cpus))
		return;

	(class == CLASS_LOCAL ? log_local_shortfall : log_sent_shortfall)(
		check->source->capabilities.counts_unrecorded && !untraced ? "Times and senders' counts"
									   : "Counts",
		&cpus, lost, untraced);
	check->next_log_ns[class] = now_ns + LOG_INTERVAL_NS;
}

void loss_check_compare(struct loss_check *check, uint64_t reached_ns)
{
	/* The counters were read before a fresh start. */
	if (check->read_ns < check->previous_ns)
		return;
	for (enum hit_class class = 0; class < N_CLASSES; class ++) {
		CPUSET_FOREACH (cpu, &check->possible) {
			compare_loss(check, class, cpu);
			compare_interrupts(check, class, cpu, reached_ns);
		}
		log_shortfalls(check, class, reached_ns);
	}
	expire_credit(check, reached_ns);
	check->earlier_ns = check->previous_ns;
	check->previous_ns = reached_ns;
}

void loss_check_start_afresh(struct loss_check *check, uint64_t now_ns)
{
	check->earlier_ns = check->previous_ns = now_ns;
	FOREACH (accounts, check->accounts)
		CPUSET_FOREACH (cpu, &check->possible) {
			(*accounts)[cpu].has_reading = false;
			(*accounts)[cpu].doubt = (*accounts)[cpu].lost = 0;
		}
}

bool loss_check_has_doubts(const struct loss_check *check)
{
	for (unsigned int cpu = 0; cpu < check->n_cpus; cpu++)
		if (check->accounts[CLASS_SENT][cpu].doubt || check->accounts[CLASS_LOCAL][cpu].doubt)
			return true;
	return false;
}
