// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/commit_loop.h"

#include "common/base/times.h"
#include "daemon/core/log.h"

#define COMMIT_INTERVAL_NS NSEC_PER_SEC
#define IDLE_AUDIT_INTERVAL_NS (10 * NSEC_PER_SEC)
#define IDLE_COMMIT_INTERVAL_NS (60 * NSEC_PER_SEC)
#define SYNC_PAUSE_MS 5

struct commit_loop {
	struct commit_loop_parts parts;
	uv_timer_t timer;
	int64_t clock_offset_ns;
	uint64_t audited_ns, committed_ns;
	/* When /proc/interrupts was read, if the comparison is still to come; else 0. */
	uint64_t loss_check_due_ns;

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
		commit_loop_done *done;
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
	struct commit_loop *commit_loop = work->data;

	commit_loop->result = store_commit(commit_loop->parts.store, commit_loop->batch, &commit_loop->error);
}

static void start_commit(struct commit_loop *commit_loop);

static void end_sync(struct commit_loop *commit_loop, const char *failure)
{
	commit_loop->sync.state = SYNC_NONE;
	commit_loop->sync.done(commit_loop->sync.context, commit_loop->sync.mark_usec, failure);
}

static void after_write(uv_work_t *work, UNUSED int status)
{
	struct commit_loop *commit_loop = work->data;
	bool failed = commit_loop->result < 0;

	commit_loop->writing = false;
	if (failed) {
		error_prepend(&commit_loop->error, "Counts are waiting in memory, as they cannot be stored");
	} else {
		batch_free(TAKE(commit_loop->batch));
		if (commit_loop->logged.text[0])
			log_line(LOG_NOTICE, "The database is being written again.");
	}
	log_once(&commit_loop->logged, LOG_ERR, failed ? commit_loop->error.text : "");
	if (uv_is_closing((uv_handle_t *)&commit_loop->timer))
		return;
	if (commit_loop->sync.state == SYNC_WRITING || (failed && commit_loop->sync.state == SYNC_SETTLED))
		end_sync(commit_loop, failed ? commit_loop->error.text : NULL);
	else if (commit_loop->sync.state == SYNC_SETTLED)
		start_commit(commit_loop);
}

static void start_commit(struct commit_loop *commit_loop)
{
	if (commit_loop->writing)
		return;
	if (!commit_loop->batch) {
		commit_loop->batch = pipeline_take_batch(commit_loop->parts.pipeline);
		if (commit_loop->sync.state == SYNC_SETTLED)
			commit_loop->sync.state = SYNC_WRITING;
	}
	commit_loop->committed_ns = clock_ns(CLOCK_MONOTONIC);
	commit_loop->writing = true;
	commit_loop->work.data = commit_loop;
	uv_queue_work(commit_loop->timer.loop, &commit_loop->work, write_batch, after_write);
}

static void follow_wall_clock(struct commit_loop *commit_loop)
{
	int64_t offset_ns = wall_clock_offset_ns();

	if (commit_loop->sync.state > SYNC_ASKED ||
	    llabs(offset_ns - commit_loop->clock_offset_ns) < CLOCK_STEP_NS)
		return;
	log_line(LOG_NOTICE, "The clock was set %s by %s; earlier records keep their times.",
		 offset_ns > commit_loop->clock_offset_ns ? "forward" : "back",
		 format_duration((uint64_t)llabs(offset_ns - commit_loop->clock_offset_ns)).text);
	commit_loop->clock_offset_ns = offset_ns;
	pipeline_set_clock_offset(commit_loop->parts.pipeline, offset_ns);
}

static bool has_news(const struct commit_loop *commit_loop)
{
	return commit_loop->batch || pipeline_is_crowded(commit_loop->parts.pipeline) ||
	       batch_has_news(pipeline_batch(commit_loop->parts.pipeline));
}

static bool is_commit_due(const struct commit_loop *commit_loop, uint64_t now_ns)
{
	return !commit_loop->writing &&
	       now_ns - commit_loop->committed_ns >=
		       (has_news(commit_loop) ? COMMIT_INTERVAL_NS : IDLE_COMMIT_INTERVAL_NS);
}

static bool wants_audit(const struct commit_loop *commit_loop, uint64_t now_ns)
{
	if (commit_loop->sync.state == SYNC_SETTLING)
		return loss_check_has_doubts(commit_loop->parts.loss_check) &&
		       commit_loop->audited_ns <= commit_loop->sync.mark_ns;
	return commit_loop->sync.state == SYNC_ASKED || is_commit_due(commit_loop, now_ns) ||
	       now_ns - commit_loop->audited_ns >= IDLE_AUDIT_INTERVAL_NS;
}

/* Returns the watermark for the drain that follows. */
static uint64_t begin_audit(struct commit_loop *commit_loop)
{
	loss_check_read(commit_loop->parts.loss_check);
	commit_loop->loss_check_due_ns = clock_ns(CLOCK_MONOTONIC);
	if (commit_loop->sync.state == SYNC_ASKED) {
		commit_loop->loss_check_due_ns = commit_loop->sync.mark_ns =
			commit_loop->sync.stores
				? pipeline_mark(commit_loop->parts.pipeline, commit_loop->loss_check_due_ns)
				: commit_loop->loss_check_due_ns;
		commit_loop->sync.mark_usec =
			pipeline_usec(commit_loop->parts.pipeline, commit_loop->sync.mark_ns);
		commit_loop->sync.state = SYNC_SETTLING;
	}
	return commit_loop->loss_check_due_ns;
}

static void end_audit(struct commit_loop *commit_loop)
{
	const struct commit_loop_parts *parts = &commit_loop->parts;

	tamper_check_glance(parts->tamper_check);
	loss_check_compare(parts->loss_check, parts->pipeline, &parts->topology->watched,
			   commit_loop->loss_check_due_ns);
	commit_loop->audited_ns = commit_loop->loss_check_due_ns;
	commit_loop->loss_check_due_ns = 0;
}

static void tick(uv_timer_t *timer)
{
	struct commit_loop *commit_loop = timer->data;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	follow_wall_clock(commit_loop);

	uint64_t watermark_ns = commit_loop->loss_check_due_ns
					?: wants_audit(commit_loop, now_ns) ? begin_audit(commit_loop)
									    : now_ns;
	uint64_t reached_ns = collector_drain(commit_loop->parts.collector, watermark_ns);
	uint64_t settled_ns = pipeline_advance(commit_loop->parts.pipeline, reached_ns);
	bool audited = commit_loop->loss_check_due_ns && reached_ns == watermark_ns;
	uint64_t pause_ms = reached_ns < watermark_ns ? 1 : collector_pause_ms(commit_loop->parts.collector);

	stack_throttle_observe(commit_loop->parts.stack_throttle,
			       analysis_hits(pipeline_analysis(commit_loop->parts.pipeline)), reached_ns);
	if (audited)
		end_audit(commit_loop);
	if (commit_loop->sync.state == SYNC_SETTLING && settled_ns >= commit_loop->sync.mark_ns &&
	    !commit_loop->loss_check_due_ns && !wants_audit(commit_loop, now_ns) &&
	    tamper_check_look_after(commit_loop->parts.tamper_check, commit_loop->sync.asked_ns))
		commit_loop->sync.state = SYNC_SETTLED;
	if (commit_loop->sync.state == SYNC_SETTLED && !commit_loop->sync.stores)
		end_sync(commit_loop, NULL);
	/* Coverage is stored only as far as it was audited. */
	if (commit_loop->sync.state == SYNC_SETTLED || (audited && is_commit_due(commit_loop, now_ns)))
		start_commit(commit_loop);
	uv_update_time(timer->loop);
	uv_timer_start(timer, tick,
		       commit_loop->sync.state == SYNC_SETTLING ? MIN(pause_ms, SYNC_PAUSE_MS) : pause_ms, 0);
}

struct commit_loop *commit_loop_new(uv_loop_t *loop, const struct commit_loop_parts *parts,
				    int64_t clock_offset_ns)
{
	struct commit_loop *commit_loop = NEW(struct commit_loop, 1);

	commit_loop->parts = *parts;
	commit_loop->clock_offset_ns = clock_offset_ns;
	uv_timer_init(loop, &commit_loop->timer);
	commit_loop->timer.data = commit_loop;
	uv_timer_start(&commit_loop->timer, tick, 0, 0);
	return commit_loop;
}

void commit_loop_free(struct commit_loop *commit_loop)
{
	if (commit_loop)
		batch_free(commit_loop->batch);
	free(commit_loop);
}

struct counts *commit_loop_count(struct commit_loop *commit_loop)
{
	return pipeline_count(commit_loop->parts.pipeline);
}

void commit_loop_sync(struct commit_loop *commit_loop, bool stores, commit_loop_done *done, void *context)
{
	commit_loop->sync.state = SYNC_ASKED;
	commit_loop->sync.asked_ns = clock_ns(CLOCK_MONOTONIC);
	(void)tamper_check_look_after(commit_loop->parts.tamper_check, commit_loop->sync.asked_ns);
	commit_loop->sync.stores = stores;
	commit_loop->sync.done = done;
	commit_loop->sync.context = context;
	uv_timer_start(&commit_loop->timer, tick, 0, 0);
}

static uint64_t drain_and_audit(struct commit_loop *commit_loop)
{
	uint64_t end_ns = begin_audit(commit_loop);

	while (collector_drain(commit_loop->parts.collector, end_ns) < end_ns)
		continue;
	end_audit(commit_loop);
	return end_ns;
}

uint64_t commit_loop_finish(struct commit_loop *commit_loop)
{
	commit_loop->sync.state = SYNC_NONE;

	uint64_t end_ns = drain_and_audit(commit_loop);

	/* An excess counts only at a second look, and there will be no later one. */
	if (loss_check_has_doubts(commit_loop->parts.loss_check))
		end_ns = drain_and_audit(commit_loop);
	tamper_check_look_last(commit_loop->parts.tamper_check);
	collector_flush(commit_loop->parts.collector);
	pipeline_finish(commit_loop->parts.pipeline, end_ns);
	return end_ns;
}

int commit_loop_commit_now(struct commit_loop *commit_loop, struct error *error)
{
	int r = commit_loop->batch ? store_commit(commit_loop->parts.store, commit_loop->batch, error) : 0;

	if (r < 0)
		return r;
	batch_free(commit_loop->batch);
	commit_loop->batch = pipeline_take_batch(commit_loop->parts.pipeline);
	if ((r = store_commit(commit_loop->parts.store, commit_loop->batch, error)) == 0)
		batch_free(TAKE(commit_loop->batch));
	return r;
}
