// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/loss_check.h"

#include "common/base/times.h"
#include "common/machine/interrupts.h"
#include "daemon/core/log.h"

#define INTERRUPTS_FILE_MAX ((size_t)256 << 20)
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
	int stats_fd;
	uint64_t lost;
	/* Not yet in the journal. */
	uint64_t unlogged_lost, unlogged_untraced;
};

struct loss_check {
	struct cpuset possible, listed;
	unsigned int n_cpus;
	struct account *accounts;
	uint32_t *readings;
	/* The two latest comparisons. */
	uint64_t earlier_ns, previous_ns;
	uint64_t expired_ns, next_log_ns;
};

/* How many events the CPU's buffer has lost since it was last emptied. False if it cannot be read. */
static bool read_lost(const struct account *account, uint64_t *ret)
{
	static const char *const counters[] = { "\noverrun: ", "\ncommit overrun: ", "\ndropped events: " };
	char text[512];

	if (!read_again(account->stats_fd, text, sizeof(text)))
		return false;
	*ret = 0;
	FOREACH (counter, counters) {
		const char *line = strstr(text, *counter);

		*ret += line ? strtoull(line + strlen(*counter), NULL, 10) : 0;
	}
	return true;
}

void loss_check_read(struct loss_check *loss_check)
{
	AUTO(string) text = read_file("/proc/interrupts", INTERRUPTS_FILE_MAX);

	interrupts_parse(text ?: "", loss_check->n_cpus, loss_check->readings, &loss_check->listed);
}

struct loss_check *loss_check_new(const struct instance *instance, const struct topology *topology,
				  json_object *handover, uint64_t start_ns)
{
	struct loss_check *loss_check = NEW(struct loss_check, 1);
	json_object *inherited = json_get(handover, "accounts");

	loss_check->possible = topology->possible;
	loss_check->n_cpus = cpuset_end(&topology->possible);
	loss_check->accounts = NEW(struct account, loss_check->n_cpus);
	loss_check->readings = NEW(uint32_t, loss_check->n_cpus);
	loss_check->earlier_ns = loss_check->previous_ns = loss_check->expired_ns = start_ns;
	loss_check_read(loss_check);
	CPUSET_FOREACH (cpu, &loss_check->possible) {
		struct account *account = &loss_check->accounts[cpu];
		json_object *before =
			cpu < json_length(inherited) ? json_object_array_get_idx(inherited, cpu) : NULL;
		AUTO(string) stats = xasprintf("per_cpu/cpu%u/stats", cpu);

		account->stats_fd = instance_open_file(instance, stats);
		account->has_reading =
			before ? json_get(before, "reading") != NULL : cpuset_has(&loss_check->listed, cpu);
		account->reading =
			before ? (uint32_t)json_number(before, "reading") : loss_check->readings[cpu];
		account->balance = json_object_get_int64(json_get(before, "balance"));
		account->lost = json_number(before, "lost");
		/* What an earlier daemon's buffers lost falls in time that is not on record as watched. */
		if (!before && instance_was_adopted(instance))
			(void)read_lost(account, &account->lost);
	}
	return loss_check;
}

void loss_check_free(struct loss_check *loss_check)
{
	if (!loss_check)
		return;
	CPUSET_FOREACH (cpu, &loss_check->possible)
		close_fd(&loss_check->accounts[cpu].stats_fd);
	free(loss_check->accounts);
	free(loss_check->readings);
	free(loss_check);
}

void loss_check_hand_over(const struct loss_check *loss_check, json_object *handover)
{
	json_object *accounts = json_set(handover, "accounts", json_new_array());

	for (const struct account *account = loss_check->accounts;
	     account < loss_check->accounts + loss_check->n_cpus; account++) {
		json_object *one = json_push(accounts, json_new_object());

		json_set_known(one, "reading", account->has_reading, account->reading);
		json_set(one, "balance", must(json_object_new_int64(account->balance)));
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

static void compare_interrupts(struct loss_check *loss_check, struct pipeline *pipeline, unsigned int cpu,
			       bool watched, uint64_t reached_ns)
{
	struct account *account = &loss_check->accounts[cpu];
	uint64_t sends = analysis_sends_to(pipeline_analysis(pipeline), cpu);
	uint32_t counted = loss_check->readings[cpu] - account->reading;

	if (!cpuset_has(&loss_check->listed, cpu))
		return;
	if (watched && account->has_reading) {
		uint64_t untraced = settle(account, counted, sends - account->sends);

		if (counted)
			pipeline_add_interrupts(pipeline, cpu, reached_ns, counted);
		if (untraced)
			pipeline_add_loss(pipeline, cpu, loss_check->earlier_ns, loss_check->previous_ns, 0,
					  untraced);
		account->unlogged_untraced += untraced;
	} else {
		/* The first reading: any of the IPIs sent so far may still be on its way. */
		account->balance = -(int64_t)(sends - account->sends);
		account->recent_sends += sends - account->sends;
		account->doubt = 0;
	}
	account->has_reading = watched;
	account->reading = loss_check->readings[cpu];
	account->sends = sends;
}

/* Older sends that were never counted were merged with others, and must not hide a later excess. */
static void expire_credit(struct loss_check *loss_check, uint64_t now_ns)
{
	if (now_ns - loss_check->expired_ns < FLIGHT_MAX_NS)
		return;
	loss_check->expired_ns = now_ns;
	for (struct account *account = loss_check->accounts;
	     account < loss_check->accounts + loss_check->n_cpus; account++) {
		account->balance = MAX(account->balance, -(int64_t)account->recent_sends);
		account->recent_sends = 0;
	}
}

static void compare_loss(struct loss_check *loss_check, struct pipeline *pipeline, unsigned int cpu)
{
	struct account *account = &loss_check->accounts[cpu];
	uint64_t lost;

	if (!read_lost(account, &lost))
		return;
	if (lost > account->lost) {
		/* What was overwritten can be later than the drain's watermark. */
		pipeline_add_loss(pipeline, cpu, loss_check->previous_ns, clock_ns(CLOCK_MONOTONIC),
				  lost - account->lost, 0);
		account->unlogged_lost += lost - account->lost;
	}
	account->lost = lost;
}

/* One message for all CPUs, so that a storm cannot flood the journal. */
static void log_shortfalls(struct loss_check *loss_check, uint64_t now_ns)
{
	struct cpuset cpus = { 0 };
	uint64_t lost = 0, untraced = 0;

	if (now_ns < loss_check->next_log_ns)
		return;
	CPUSET_FOREACH (cpu, &loss_check->possible) {
		struct account *account = &loss_check->accounts[cpu];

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
	loss_check->next_log_ns = now_ns + LOG_INTERVAL_NS;
}

void loss_check_compare(struct loss_check *loss_check, struct pipeline *pipeline,
			const struct cpuset *watched, uint64_t reached_ns)
{
	CPUSET_FOREACH (cpu, &loss_check->possible) {
		compare_loss(loss_check, pipeline, cpu);
		compare_interrupts(loss_check, pipeline, cpu, cpuset_has(watched, cpu), reached_ns);
	}
	expire_credit(loss_check, reached_ns);
	loss_check->earlier_ns = loss_check->previous_ns;
	loss_check->previous_ns = reached_ns;
	log_shortfalls(loss_check, reached_ns);
}

void loss_check_start_afresh(struct loss_check *loss_check, uint64_t now_ns)
{
	loss_check_read(loss_check);
	loss_check->earlier_ns = loss_check->previous_ns = now_ns;
	CPUSET_FOREACH (cpu, &loss_check->possible) {
		struct account *account = &loss_check->accounts[cpu];

		account->reading = loss_check->readings[cpu];
		account->balance = 0;
		account->doubt = account->lost = 0;
	}
}

bool loss_check_has_doubts(const struct loss_check *loss_check)
{
	for (unsigned int cpu = 0; cpu < loss_check->n_cpus; cpu++)
		if (loss_check->accounts[cpu].doubt)
			return true;
	return false;
}
