// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/loss_check.h"

#include "common/base/times.h"
#include "common/machine/interrupts.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"

/* No IPI is on its way for longer, even to an emulated CPU. */
#define FLIGHT_MAX_NS (500 * NSEC_PER_MSEC)
#define LOG_INTERVAL_NS (60 * NSEC_PER_SEC)

struct account {
	bool has_reading;
	uint32_t reading;
	uint64_t sends;
	/* Interrupts counted less sends seen. Below zero while IPIs are on their way, and when two merge. */
	int64_t balance;
	/* The sends since `expired_ns`. */
	uint64_t recent_sends;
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
	struct account *accounts;
	/* The two latest comparisons. */
	uint64_t earlier_ns, previous_ns;
	uint64_t expired_ns, next_log_ns;
	struct worker *worker;
	void (*done)(void *context, uint64_t read_ns);
	void *context;

	/* With the worker from loss_check_read() until `done`. */
	struct work work;
	uint32_t *readings;
	struct cpuset listed;
	uint64_t read_ns;
};

static void read_counters(void *context)
{
	struct loss_check *check = context;
	AUTO(string) text = read_file("/proc/interrupts", INTERRUPTS_TEXT_MAX);

	check->read_ns = clock_ns(CLOCK_MONOTONIC);
	interrupts_parse(text ?: "", check->n_cpus, check->readings, &check->listed);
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

static void open_account(struct loss_check *check, unsigned int cpu, json_object *inherited)
{
	struct account *account = &check->accounts[cpu];

	if (inherited) {
		account->has_reading = json_get(inherited, "reading") != NULL;
		account->reading = (uint32_t)json_number(inherited, "reading");
		account->balance = json_object_get_int64(json_get(inherited, "balance"));
		account->lost = json_number(inherited, "lost");
		return;
	}
	account->has_reading = cpuset_has(&check->listed, cpu);
	account->reading = check->readings[cpu];
	/* What an earlier daemon's buffers lost falls in time that is not on record as watched. */
	if (check->source->adopted)
		(void)check->source->ops->count_lost(check->source, cpu, &account->lost);
}

struct loss_check *loss_check_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
				  const struct topology *topology, json_object *handover)
{
	struct loss_check *check = NEW(struct loss_check, 1);
	json_object *inherited = json_get(handover, "accounts");

	check->source = source;
	check->pipeline = pipeline;
	check->possible = topology->possible;
	check->n_cpus = cpuset_end(&topology->possible);
	check->accounts = NEW(struct account, check->n_cpus);
	check->readings = NEW(uint32_t, check->n_cpus);
	check->earlier_ns = check->previous_ns = check->expired_ns = pipeline_reached_ns(pipeline);
	check->work = (struct work){ .run = read_counters, .done = after_reading, .context = check };
	read_counters(check);
	CPUSET_FOREACH (cpu, &check->possible)
		open_account(check, cpu,
			     cpu < json_length(inherited) ? json_object_array_get_idx(inherited, cpu) : NULL);
	check->worker = worker_new(loop, "ipid-interrupts");
	return check;
}

void loss_check_free(struct loss_check *check)
{
	if (!check)
		return;
	worker_free(check->worker);
	free(check->accounts);
	free(check->readings);
	free(check);
}

void loss_check_hand_over(const struct loss_check *check, json_object *handover)
{
	json_object *accounts = json_set(handover, "accounts", json_new_array());

	for (const struct account *account = check->accounts; account < check->accounts + check->n_cpus;
	     account++) {
		json_object *one = json_push(accounts, json_new_object());
		unsigned int cpu = (unsigned int)(account - check->accounts);
		uint64_t later_sends =
			analysis_sends_to(pipeline_analysis(check->pipeline), cpu) - account->sends;

		json_set_known(one, "reading", account->has_reading, account->reading);
		/* The next daemon will see the interrupts of the sends since the last comparison, but not
		 * their events. */
		json_set(one, "balance",
			 must(json_object_new_int64(account->balance - (int64_t)later_sends)));
		json_set_number(one, "lost", account->lost);
	}
}

/* Returns how many IPIs no event explains. An excess counts only if two comparisons in a row have it. */
static uint64_t settle(struct account *account, uint64_t counted, uint64_t sent)
{
	account->balance += (int64_t)counted - (int64_t)sent;
	account->recent_sends += sent;

	uint64_t excess = (uint64_t)MAX(account->balance, 0);
	uint64_t confirmed = MIN(excess, account->doubt);

	account->balance -= (int64_t)confirmed;
	account->doubt = excess - confirmed;
	return confirmed;
}

static void compare_interrupts(struct loss_check *check, unsigned int cpu, bool watched, uint64_t reached_ns)
{
	struct account *account = &check->accounts[cpu];
	uint64_t sends = analysis_sends_to(pipeline_analysis(check->pipeline), cpu);
	uint32_t counted = check->readings[cpu] - account->reading;

	if (!cpuset_has(&check->listed, cpu))
		return;
	if (watched && account->has_reading) {
		uint64_t untraced = settle(account, counted, sends - account->sends);

		if (counted)
			pipeline_add_interrupts(check->pipeline, CLASS_SENT, cpu, reached_ns, counted);
		if (untraced)
			pipeline_add_loss(check->pipeline, CLASS_SENT, cpu, check->earlier_ns,
					  check->previous_ns, 0, untraced);
		account->unlogged_untraced += untraced;
	} else {
		/* The first reading: any of the IPIs sent so far may still be on its way. */
		account->balance = -(int64_t)(sends - account->sends);
		account->recent_sends += sends - account->sends;
		account->doubt = 0;
	}
	account->has_reading = watched;
	account->reading = check->readings[cpu];
	account->sends = sends;
}

/* Older sends that were never counted were merged with others, and must not hide a later excess. */
static void expire_credit(struct loss_check *check, uint64_t now_ns)
{
	if (now_ns - check->expired_ns < FLIGHT_MAX_NS)
		return;
	check->expired_ns = now_ns;
	for (struct account *account = check->accounts; account < check->accounts + check->n_cpus;
	     account++) {
		account->balance = MAX(account->balance, -(int64_t)account->recent_sends);
		account->recent_sends = 0;
	}
}

static void compare_loss(struct loss_check *check, unsigned int cpu)
{
	struct account *account = &check->accounts[cpu];
	uint64_t lost;

	if (!check->source->ops->count_lost(check->source, cpu, &lost))
		return;
	if (lost > account->lost) {
		/* What was overwritten can be later than the drain's watermark. */
		pipeline_add_loss(check->pipeline, CLASS_SENT, cpu, check->previous_ns,
				  clock_ns(CLOCK_MONOTONIC), lost - account->lost, 0);
		account->unlogged_lost += lost - account->lost;
	}
	account->lost = lost;
}

/* One message for all CPUs, so that a storm cannot flood the journal. */
static void log_shortfalls(struct loss_check *check, uint64_t now_ns)
{
	struct cpuset cpus = { 0 };
	uint64_t lost = 0, untraced = 0;

	if (now_ns < check->next_log_ns)
		return;
	CPUSET_FOREACH (cpu, &check->possible) {
		struct account *account = &check->accounts[cpu];

		if (account->unlogged_lost || account->unlogged_untraced)
			cpuset_add(&cpus, cpu);
		lost += account->unlogged_lost;
		untraced += account->unlogged_untraced;
		account->unlogged_lost = account->unlogged_untraced = 0;
	}
	if (cpuset_is_empty(&cpus))
		return;

	AUTO(json) values = json_new_object();
	AUTO(string) list = cpuset_format(&cpus);
	AUTO(string) where = cpuset_describe(&cpus);
	AUTO(string) message = xasprintf("Counts are too low: %" PRIu64 " trace events were lost and %" PRIu64
					 " IPIs have no event, on %s.%s",
					 lost, untraced, where,
					 lost ? " If it recurs, raise BufferSize= in ipid.conf or, for loss "
						"on a watched CPU, set Cost=no."
					      : "");

	json_set_text(values, "cpu", list);
	json_set_number(values, "lost_events", lost);
	json_set_number(values, "untraced_ipis", untraced);
	log_structured(LOG_WARNING, MESSAGE_ID_EVENTS_LOST, values, message);
	check->next_log_ns = now_ns + LOG_INTERVAL_NS;
}

void loss_check_compare(struct loss_check *check, uint64_t reached_ns)
{
	const struct cpuset *watched = pipeline_watched(check->pipeline);

	/* The counters were read before a fresh start. */
	if (check->read_ns < check->previous_ns)
		return;
	CPUSET_FOREACH (cpu, &check->possible) {
		compare_loss(check, cpu);
		compare_interrupts(check, cpu, cpuset_has(watched, cpu), reached_ns);
	}
	expire_credit(check, reached_ns);
	check->earlier_ns = check->previous_ns;
	check->previous_ns = reached_ns;
	log_shortfalls(check, reached_ns);
}

void loss_check_start_afresh(struct loss_check *check, uint64_t now_ns)
{
	check->earlier_ns = check->previous_ns = now_ns;
	CPUSET_FOREACH (cpu, &check->possible) {
		check->accounts[cpu].has_reading = false;
		check->accounts[cpu].doubt = check->accounts[cpu].lost = 0;
	}
}

bool loss_check_has_doubts(const struct loss_check *check)
{
	for (unsigned int cpu = 0; cpu < check->n_cpus; cpu++)
		if (check->accounts[cpu].doubt)
			return true;
	return false;
}
