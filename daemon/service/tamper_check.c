// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/tamper_check.h"

#include "daemon/core/log.h"
#include "daemon/core/loop.h"
#include "daemon/core/worker.h"
#include "daemon/service/own_ipis.h"

#define CHECK_INTERVAL_MS 3000
/* Whoever changed the tracing may not be done, and each repair can cost every CPU some IPIs. */
#define REPAIR_DELAY_MS 2000
#define RETRY_DELAY_MS 30000
#define CHECK_PATIENCE_NS NSEC_PER_SEC

/* What the worker does next. Tracing is off between the last two, while the source drops what it holds. */
enum step {
	STEP_CHECK,
	STEP_REPAIR,
	STEP_RESUME,
};

struct tamper_check {
	struct tamper_check_parts parts;
	enum step next;
	/* The start of the latest check that found all in order. */
	uint64_t intact_ns;
	struct timer *timer;
	struct worker *worker;
	struct error logged;

	/* With the worker while `working`. */
	bool working;
	struct work work;
	enum step step;
	uint64_t started_ns;
	struct own_ipis own_ipis;
	int result;
	struct error error;
};

static void take_step(void *context)
{
	struct tamper_check *check = context;
	struct source *source = check->parts.source;

	if (check->step == STEP_CHECK) {
		check->result = source->ops->check(source, &check->error);
	} else if (check->step == STEP_REPAIR) {
		own_ipis_begin(&check->own_ipis, check->parts.n_cpus);
		check->result = source->ops->repair(source, &check->error);
		own_ipis_end(&check->own_ipis);
	} else {
		check->result = source->ops->resume(source, &check->error);
	}
}

static void stop_counting_as_watched(struct tamper_check *check, const struct error *finding)
{
	AUTO(json) values = json_new_object();
	AUTO(string) message = xasprintf("Another program changed ipid's tracing (%s). Nothing counts as "
					 "watched until ipid has set it up again.",
					 finding->text);

	pipeline_pause(check->parts.pipeline, check->intact_ns);
	check->next = STEP_REPAIR;
	log_structured(LOG_WARNING, MESSAGE_ID_TRACING_CHANGED, values, message);
}

static void watch_again(struct tamper_check *check)
{
	check->intact_ns = clock_ns(CLOCK_MONOTONIC);
	pipeline_resume(check->parts.pipeline, check->intact_ns);
	own_ipis_record(&check->own_ipis, check->parts.pipeline, check->intact_ns);
	loss_check_start_afresh(check->parts.loss_check, check->intact_ns);
	stack_throttle_set_again(check->parts.stack_throttle);
	check->next = STEP_CHECK;
	log_line(LOG_NOTICE, "Tracing is set up again.");
}

/* Both return the time until the next step. */
static uint64_t after_check(struct tamper_check *check)
{
	/* A quick check may have found a change meanwhile. */
	if (check->next == STEP_CHECK && check->result < 0)
		stop_counting_as_watched(check, &check->error);
	if (check->next != STEP_CHECK)
		return REPAIR_DELAY_MS;
	check->intact_ns = check->started_ns;
	return CHECK_INTERVAL_MS;
}

static uint64_t after_repair(struct tamper_check *check)
{
	log_once(&check->logged, LOG_ERR, check->result < 0 ? check->error.text : "");
	if (check->result < 0) {
		check->next = STEP_REPAIR;
		return RETRY_DELAY_MS;
	}
	if (check->step == STEP_REPAIR) {
		check->parts.source->ops->read_afresh(check->parts.source);
		check->next = STEP_RESUME;
		return 0;
	}
	watch_again(check);
	return CHECK_INTERVAL_MS;
}

static void after_step(void *context)
{
	struct tamper_check *check = context;

	check->working = false;
	timer_start(check->timer, check->step == STEP_CHECK ? after_check(check) : after_repair(check));
}

static void start_step(void *context)
{
	struct tamper_check *check = context;

	timer_stop(check->timer);
	check->step = check->next;
	check->started_ns = clock_ns(CLOCK_MONOTONIC);
	check->working = true;
	worker_submit(check->worker, &check->work);
}

struct tamper_check *tamper_check_new(uv_loop_t *loop, const struct tamper_check_parts *parts)
{
	struct tamper_check *check = NEW(struct tamper_check, 1);

	check->parts = *parts;
	check->intact_ns = clock_ns(CLOCK_MONOTONIC);
	check->timer = timer_new(loop, start_step, check);
	check->worker = worker_new(loop, "ipid-tamper");
	check->work = (struct work){ .run = take_step, .done = after_step, .context = check };
	timer_start(check->timer, CHECK_INTERVAL_MS);
	return check;
}

void tamper_check_free(struct tamper_check *check)
{
	if (!check)
		return;
	worker_free(check->worker);
	timer_free(check->timer);
	own_ipis_clear(&check->own_ipis);
	free(check);
}

void tamper_check_quickly(struct tamper_check *check)
{
	struct source *source = check->parts.source;
	struct error finding;

	if (check->next != STEP_CHECK || source->ops->quick_check(source, &finding) == 0)
		return;
	stop_counting_as_watched(check, &finding);
	if (!check->working)
		timer_start(check->timer, REPAIR_DELAY_MS);
}

enum lookup tamper_check_after(struct tamper_check *check, uint64_t time_ns)
{
	if (check->next != STEP_CHECK || check->intact_ns >= time_ns)
		return LOOKUP_DONE;
	if (!check->working)
		start_step(check);
	return clock_ns(CLOCK_MONOTONIC) - check->started_ns < CHECK_PATIENCE_NS ? LOOKUP_RUNNING
										 : LOOKUP_OVERDUE;
}
