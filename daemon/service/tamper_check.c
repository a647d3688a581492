// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/tamper_check.h"

#include "common/base/times.h"
#include "daemon/core/log.h"

#define LOOK_INTERVAL_MS 3000
/* Whoever changed the instance may not be done, and each repair can cost every CPU some IPIs. */
#define REPAIR_DELAY_MS 2000
#define RETRY_DELAY_MS 30000
#define LOOK_PATIENCE_NS NSEC_PER_SEC

/* What is done next, off the loop. Tracing is off between the last two, while the collector is renewed. */
enum step {
	STEP_LOOK,
	STEP_REPAIR,
	STEP_RESUME,
};

struct tamper_check {
	struct tamper_check_parts parts;
	enum step next;
	/* The start of the latest look that found all in order. */
	uint64_t intact_ns;
	uv_timer_t timer;
	struct error logged;

	/* With another thread while `working`. */
	bool working;
	uv_work_t work;
	enum step step;
	uint64_t started_ns;
	int result;
	struct error error;
};

static void start_step(uv_timer_t *timer);

static void take_step(uv_work_t *work)
{
	static int (*const steps[])(struct instance *, struct error *) = {
		[STEP_LOOK] = instance_inspect,
		[STEP_REPAIR] = instance_repair,
		[STEP_RESUME] = instance_resume,
	};
	struct tamper_check *tamper_check = work->data;

	tamper_check->result = steps[tamper_check->step](tamper_check->parts.instance, &tamper_check->error);
}

static void raise_alarm(struct tamper_check *tamper_check, const struct error *finding)
{
	AUTO(json) values = json_new_object();
	AUTO(string) message = xasprintf("Another program changed ipid's tracing (%s). Nothing counts as "
					 "watched until ipid has set it up again.",
					 finding->text);

	pipeline_pause(tamper_check->parts.pipeline, tamper_check->intact_ns);
	tamper_check->next = STEP_REPAIR;
	log_structured(LOG_WARNING, MESSAGE_ID_TRACING_CHANGED, values, message);
}

static void watch_again(struct tamper_check *tamper_check)
{
	tamper_check->intact_ns = clock_ns(CLOCK_MONOTONIC);
	pipeline_resume(tamper_check->parts.pipeline, tamper_check->intact_ns);
	loss_check_start_afresh(tamper_check->parts.loss_check, tamper_check->intact_ns);
	stack_throttle_set_again(tamper_check->parts.stack_throttle);
	tamper_check->next = STEP_LOOK;
	log_line(LOG_NOTICE, "Tracing is set up again.");
}

/* Returns the time until the next step. */
static uint64_t follow_up(struct tamper_check *tamper_check)
{
	if (tamper_check->step == STEP_LOOK) {
		/* A glance may have raised the alarm meanwhile. */
		if (tamper_check->next == STEP_LOOK && tamper_check->result < 0)
			raise_alarm(tamper_check, &tamper_check->error);
		if (tamper_check->next != STEP_LOOK)
			return REPAIR_DELAY_MS;
		tamper_check->intact_ns = tamper_check->started_ns;
		return LOOK_INTERVAL_MS;
	}
	log_once(&tamper_check->logged, LOG_ERR, tamper_check->result < 0 ? tamper_check->error.text : "");
	if (tamper_check->result < 0) {
		tamper_check->next = STEP_REPAIR;
		return RETRY_DELAY_MS;
	}
	if (tamper_check->step == STEP_REPAIR) {
		collector_renew(tamper_check->parts.collector, tamper_check->parts.instance);
		tamper_check->next = STEP_RESUME;
		return 0;
	}
	watch_again(tamper_check);
	return LOOK_INTERVAL_MS;
}

static void after_step(uv_work_t *work, UNUSED int status)
{
	struct tamper_check *tamper_check = work->data;

	tamper_check->working = false;
	uv_timer_start(&tamper_check->timer, start_step, follow_up(tamper_check), 0);
}

static void start_step(uv_timer_t *timer)
{
	struct tamper_check *tamper_check = timer->data;

	tamper_check->step = tamper_check->next;
	tamper_check->started_ns = clock_ns(CLOCK_MONOTONIC);
	tamper_check->working = true;
	uv_queue_work(timer->loop, &tamper_check->work, take_step, after_step);
}

struct tamper_check *tamper_check_new(uv_loop_t *loop, const struct tamper_check_parts *parts)
{
	struct tamper_check *tamper_check = NEW(struct tamper_check, 1);

	tamper_check->parts = *parts;
	tamper_check->intact_ns = clock_ns(CLOCK_MONOTONIC);
	uv_timer_init(loop, &tamper_check->timer);
	tamper_check->timer.data = tamper_check->work.data = tamper_check;
	uv_timer_start(&tamper_check->timer, start_step, LOOK_INTERVAL_MS, 0);
	return tamper_check;
}

void tamper_check_free(struct tamper_check *tamper_check)
{
	free(tamper_check);
}

void tamper_check_glance(struct tamper_check *tamper_check)
{
	struct error finding;

	if (tamper_check->next != STEP_LOOK || instance_glance(tamper_check->parts.instance, &finding) == 0)
		return;
	raise_alarm(tamper_check, &finding);
	if (!tamper_check->working)
		uv_timer_start(&tamper_check->timer, start_step, REPAIR_DELAY_MS, 0);
}

bool tamper_check_look_after(struct tamper_check *tamper_check, uint64_t time_ns)
{
	if (tamper_check->next != STEP_LOOK || tamper_check->intact_ns >= time_ns)
		return true;
	if (!tamper_check->working) {
		uv_timer_stop(&tamper_check->timer);
		start_step(&tamper_check->timer);
	}
	return clock_ns(CLOCK_MONOTONIC) - tamper_check->started_ns > LOOK_PATIENCE_NS;
}

void tamper_check_look_last(struct tamper_check *tamper_check)
{
	struct error finding;

	if (tamper_check->next == STEP_LOOK && instance_inspect(tamper_check->parts.instance, &finding) < 0)
		raise_alarm(tamper_check, &finding);
}
