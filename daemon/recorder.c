// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/recorder.h"

#include "common/times.h"
#include "daemon/log.h"

#define COMMIT_INTERVAL_NS NSEC_PER_SEC
#define IDLE_AUDIT_INTERVAL_NS (10 * NSEC_PER_SEC)
#define IDLE_COMMIT_INTERVAL_NS (60 * NSEC_PER_SEC)
#define SYNC_PAUSE_MS 5

struct recorder {
	struct recorder_parts parts;
	uv_timer_t timer;
	int64_t clock_offset_ns;
	uint64_t audited_ns, committed_ns;
	/* When /proc/interrupts was read, if the comparison is still to come; else 0. */
	uint64_t audit_due_ns;

	struct {
		enum {
			SYNC_NONE,
			SYNC_ASKED,
			/* Hits before the mark are still pending. */
			SYNC_SETTLING,
			SYNC_SETTLED,
			/* The batch that is being written has the last of them. */
			SYNC_WRITING,
		} state;
		uint64_t asked_ns, mark_ns, mark_usec;
		/* Without it no bucket is split, and it is over once the hits have settled. */
		bool stores;
		recorder_done *done;
		void *context;
	} sync;

	/* With the store's thread while `writing`. After a failure it is tried again before any other. */
	struct batch *batch;
	bool writing;
	uv_work_t work;
	int result;
	struct error error, logged;
};

static void write_batch(uv_work_t *work)
{
	struct recorder *recorder = work->data;

	recorder->result = store_commit(recorder->parts.store, recorder->batch, &recorder->error);
}

static void start_commit(struct recorder *recorder);

static void end_sync(struct recorder *recorder, const char *failure)
{
	recorder->sync.state = SYNC_NONE;
	recorder->sync.done(recorder->sync.context, recorder->sync.mark_usec, failure);
}

static void after_write(uv_work_t *work, UNUSED int status)
{
	struct recorder *recorder = work->data;
	bool failed = recorder->result < 0;

	recorder->writing = false;
	if (failed) {
		error_prepend(&recorder->error, "Counts are waiting in memory, as they cannot be stored");
	} else {
		batch_free(TAKE(recorder->batch));
		if (recorder->logged.text[0])
			log_line(LOG_NOTICE, "The database is being written again.");
	}
	log_once(&recorder->logged, LOG_ERR, failed ? recorder->error.text : "");
	if (uv_is_closing((uv_handle_t *)&recorder->timer))
		return;
	if (recorder->sync.state == SYNC_WRITING || (failed && recorder->sync.state == SYNC_SETTLED))
		end_sync(recorder, failed ? recorder->error.text : NULL);
	else if (recorder->sync.state == SYNC_SETTLED)
		start_commit(recorder);
}

static void start_commit(struct recorder *recorder)
{
	if (recorder->writing)
		return;
	if (!recorder->batch) {
		recorder->batch = pipeline_take_batch(recorder->parts.pipeline);
		if (recorder->sync.state == SYNC_SETTLED)
			recorder->sync.state = SYNC_WRITING;
	}
	recorder->committed_ns = clock_ns(CLOCK_MONOTONIC);
	recorder->writing = true;
	recorder->work.data = recorder;
	uv_queue_work(recorder->timer.loop, &recorder->work, write_batch, after_write);
}

static void follow_wall_clock(struct recorder *recorder)
{
	int64_t offset_ns = wall_clock_offset_ns();

	if (recorder->sync.state > SYNC_ASKED || llabs(offset_ns - recorder->clock_offset_ns) < CLOCK_STEP_NS)
		return;
	log_line(LOG_NOTICE, "The clock was set %s by %s; earlier records keep their times.",
		 offset_ns > recorder->clock_offset_ns ? "forward" : "back",
		 format_duration((uint64_t)llabs(offset_ns - recorder->clock_offset_ns)).text);
	recorder->clock_offset_ns = offset_ns;
	pipeline_set_clock_offset(recorder->parts.pipeline, offset_ns);
}

static bool has_news(const struct recorder *recorder)
{
	return recorder->batch || pipeline_is_crowded(recorder->parts.pipeline) ||
	       batch_has_news(pipeline_batch(recorder->parts.pipeline));
}

static bool is_commit_due(const struct recorder *recorder, uint64_t now_ns)
{
	return !recorder->writing &&
	       now_ns - recorder->committed_ns >=
		       (has_news(recorder) ? COMMIT_INTERVAL_NS : IDLE_COMMIT_INTERVAL_NS);
}

static bool wants_audit(const struct recorder *recorder, uint64_t now_ns)
{
	if (recorder->sync.state == SYNC_SETTLING)
		return audit_has_doubts(recorder->parts.audit) &&
		       recorder->audited_ns <= recorder->sync.mark_ns;
	return recorder->sync.state == SYNC_ASKED || is_commit_due(recorder, now_ns) ||
	       now_ns - recorder->audited_ns >= IDLE_AUDIT_INTERVAL_NS;
}

/* Returns the watermark for the drain that follows. */
static uint64_t begin_audit(struct recorder *recorder)
{
	audit_read(recorder->parts.audit);
	recorder->audit_due_ns = clock_ns(CLOCK_MONOTONIC);
	if (recorder->sync.state == SYNC_ASKED) {
		recorder->audit_due_ns = recorder->sync.mark_ns =
			recorder->sync.stores
				? pipeline_mark(recorder->parts.pipeline, recorder->audit_due_ns)
				: recorder->audit_due_ns;
		recorder->sync.mark_usec = pipeline_usec(recorder->parts.pipeline, recorder->sync.mark_ns);
		recorder->sync.state = SYNC_SETTLING;
	}
	return recorder->audit_due_ns;
}

static void end_audit(struct recorder *recorder)
{
	const struct recorder_parts *parts = &recorder->parts;

	warden_glance(parts->warden);
	audit_compare(parts->audit, parts->pipeline, &parts->topology->watched, recorder->audit_due_ns);
	recorder->audited_ns = recorder->audit_due_ns;
	recorder->audit_due_ns = 0;
}

static void tick(uv_timer_t *timer)
{
	struct recorder *recorder = timer->data;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	follow_wall_clock(recorder);

	uint64_t watermark_ns = recorder->audit_due_ns
					?: wants_audit(recorder, now_ns) ? begin_audit(recorder)
									 : now_ns;
	uint64_t reached_ns = collector_drain(recorder->parts.collector, watermark_ns);
	uint64_t settled_ns = pipeline_advance(recorder->parts.pipeline, reached_ns);
	bool audited = recorder->audit_due_ns && reached_ns == watermark_ns;
	uint64_t pause_ms = reached_ns < watermark_ns ? 1 : collector_pause_ms(recorder->parts.collector);

	shedder_observe(recorder->parts.shedder, analysis_hits(pipeline_analysis(recorder->parts.pipeline)),
			reached_ns);
	if (audited)
		end_audit(recorder);
	if (recorder->sync.state == SYNC_SETTLING && settled_ns >= recorder->sync.mark_ns &&
	    !recorder->audit_due_ns && !wants_audit(recorder, now_ns) &&
	    warden_look_after(recorder->parts.warden, recorder->sync.asked_ns))
		recorder->sync.state = SYNC_SETTLED;
	if (recorder->sync.state == SYNC_SETTLED && !recorder->sync.stores)
		end_sync(recorder, NULL);
	/* Coverage is stored only as far as it was audited. */
	if (recorder->sync.state == SYNC_SETTLED || (audited && is_commit_due(recorder, now_ns)))
		start_commit(recorder);
	uv_update_time(timer->loop);
	uv_timer_start(timer, tick,
		       recorder->sync.state == SYNC_SETTLING ? MIN(pause_ms, SYNC_PAUSE_MS) : pause_ms, 0);
}

struct recorder *recorder_new(uv_loop_t *loop, const struct recorder_parts *parts, int64_t clock_offset_ns)
{
	struct recorder *recorder = NEW(struct recorder, 1);

	recorder->parts = *parts;
	recorder->clock_offset_ns = clock_offset_ns;
	uv_timer_init(loop, &recorder->timer);
	recorder->timer.data = recorder;
	uv_timer_start(&recorder->timer, tick, 0, 0);
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (recorder)
		batch_free(recorder->batch);
	free(recorder);
}

struct counts *recorder_count(struct recorder *recorder)
{
	return pipeline_count(recorder->parts.pipeline);
}

void recorder_sync(struct recorder *recorder, bool stores, recorder_done *done, void *context)
{
	recorder->sync.state = SYNC_ASKED;
	recorder->sync.asked_ns = clock_ns(CLOCK_MONOTONIC);
	(void)warden_look_after(recorder->parts.warden, recorder->sync.asked_ns);
	recorder->sync.stores = stores;
	recorder->sync.done = done;
	recorder->sync.context = context;
	uv_timer_start(&recorder->timer, tick, 0, 0);
}

static uint64_t drain_and_audit(struct recorder *recorder)
{
	uint64_t end_ns = begin_audit(recorder);

	while (collector_drain(recorder->parts.collector, end_ns) < end_ns)
		continue;
	end_audit(recorder);
	return end_ns;
}

uint64_t recorder_finish(struct recorder *recorder)
{
	recorder->sync.state = SYNC_NONE;

	uint64_t end_ns = drain_and_audit(recorder);

	/* An excess counts only at a second look, and there will be no later one. */
	if (audit_has_doubts(recorder->parts.audit))
		end_ns = drain_and_audit(recorder);
	warden_look_last(recorder->parts.warden);
	collector_flush(recorder->parts.collector);
	pipeline_finish(recorder->parts.pipeline, end_ns);
	return end_ns;
}

int recorder_commit_now(struct recorder *recorder, struct error *error)
{
	int r = recorder->batch ? store_commit(recorder->parts.store, recorder->batch, error) : 0;

	if (r < 0)
		return r;
	batch_free(recorder->batch);
	recorder->batch = pipeline_take_batch(recorder->parts.pipeline);
	if ((r = store_commit(recorder->parts.store, recorder->batch, error)) == 0)
		batch_free(TAKE(recorder->batch));
	return r;
}
