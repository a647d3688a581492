// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/warden.h"

#include "common/times.h"
#include "daemon/log.h"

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

struct warden {
	struct warden_parts parts;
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
	struct warden *warden = work->data;

	warden->result = steps[warden->step](warden->parts.instance, &warden->error);
}

static void raise_alarm(struct warden *warden, const struct error *finding)
{
	AUTO(json) values = json_new_object();
	AUTO(string) message = xasprintf("Another program changed ipid's tracing (%s). Nothing counts as "
					 "watched until ipid has set it up again.",
					 finding->text);

	pipeline_pause(warden->parts.pipeline, warden->intact_ns);
	warden->next = STEP_REPAIR;
	log_structured(LOG_WARNING, MESSAGE_ID_TRACING_CHANGED, values, message);
}

static void watch_again(struct warden *warden)
{
	warden->intact_ns = clock_ns(CLOCK_MONOTONIC);
	pipeline_resume(warden->parts.pipeline, warden->intact_ns);
	audit_start_afresh(warden->parts.audit, warden->intact_ns);
	shedder_set_again(warden->parts.shedder);
	warden->next = STEP_LOOK;
	log_line(LOG_NOTICE, "Tracing is set up again.");
}

/* Returns the time until the next step. */
static uint64_t follow_up(struct warden *warden)
{
	if (warden->step == STEP_LOOK) {
		/* A glance may have raised the alarm meanwhile. */
		if (warden->next == STEP_LOOK && warden->result < 0)
			raise_alarm(warden, &warden->error);
		if (warden->next != STEP_LOOK)
			return REPAIR_DELAY_MS;
		warden->intact_ns = warden->started_ns;
		return LOOK_INTERVAL_MS;
	}
	log_once(&warden->logged, LOG_ERR, warden->result < 0 ? warden->error.text : "");
	if (warden->result < 0) {
		warden->next = STEP_REPAIR;
		return RETRY_DELAY_MS;
	}
	if (warden->step == STEP_REPAIR) {
		collector_renew(warden->parts.collector, instance_formats(warden->parts.instance));
		warden->next = STEP_RESUME;
		return 0;
	}
	watch_again(warden);
	return LOOK_INTERVAL_MS;
}

static void after_step(uv_work_t *work, UNUSED int status)
{
	struct warden *warden = work->data;

	warden->working = false;
	uv_timer_start(&warden->timer, start_step, follow_up(warden), 0);
}

static void start_step(uv_timer_t *timer)
{
	struct warden *warden = timer->data;

	warden->step = warden->next;
	warden->started_ns = clock_ns(CLOCK_MONOTONIC);
	warden->working = true;
	uv_queue_work(timer->loop, &warden->work, take_step, after_step);
}

struct warden *warden_new(uv_loop_t *loop, const struct warden_parts *parts)
{
	struct warden *warden = NEW(struct warden, 1);

	warden->parts = *parts;
	warden->intact_ns = clock_ns(CLOCK_MONOTONIC);
	uv_timer_init(loop, &warden->timer);
	warden->timer.data = warden->work.data = warden;
	uv_timer_start(&warden->timer, start_step, LOOK_INTERVAL_MS, 0);
	return warden;
}

void warden_free(struct warden *warden)
{
	free(warden);
}

void warden_glance(struct warden *warden)
{
	struct error finding;

	if (warden->next != STEP_LOOK || instance_glance(warden->parts.instance, &finding) == 0)
		return;
	raise_alarm(warden, &finding);
	if (!warden->working)
		uv_timer_start(&warden->timer, start_step, REPAIR_DELAY_MS, 0);
}

bool warden_look_after(struct warden *warden, uint64_t time_ns)
{
	if (warden->next != STEP_LOOK || warden->intact_ns >= time_ns)
		return true;
	if (!warden->working) {
		uv_timer_stop(&warden->timer);
		start_step(&warden->timer);
	}
	return clock_ns(CLOCK_MONOTONIC) - warden->started_ns > LOOK_PATIENCE_NS;
}

void warden_look_last(struct warden *warden)
{
	struct error finding;

	if (warden->next == STEP_LOOK && instance_inspect(warden->parts.instance, &finding) < 0)
		raise_alarm(warden, &finding);
}
