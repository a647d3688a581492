// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/commit_loop.h"

#include "daemon/core/log.h"
#include "daemon/core/loop.h"
#include "daemon/service/committer.h"

#define IDLE_CHECK_INTERVAL_NS (10 * NSEC_PER_SEC)
#define HURRIED_PAUSE_MS 5

/* A client's wait for all hits up to now. */
struct sync {
	enum {
		SYNC_NONE,
		SYNC_ASKED,
		/* The counters are being read, and the mark will be right after that. */
		SYNC_MARKING,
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
};

struct commit_loop {
	struct commit_loop_parts parts;
	struct committer *committer;
	struct timer *timer;
	int64_t clock_offset_ns;

	/* A check for loss: the kernel's counters are read, the drain goes to that moment, and they are
	 * compared. */
	enum {
		CHECK_NONE,
		CHECK_READING,
		CHECK_DRAINING,
	} check;
	uint64_t check_ns, checked_ns;

	struct sync sync;

	void (*ended)(void *context, uint64_t end_ns);
	void *ended_context;
	/* The checks that are still to come before the end. */
	unsigned int last_checks;
};

static void end_sync(struct commit_loop *beat, const char *failure)
{
	beat->sync.state = SYNC_NONE;
	beat->sync.done(beat->sync.context, beat->sync.mark_usec, failure);
}

static void commit_for_sync(struct commit_loop *beat)
{
	if (beat->sync.state != SYNC_SETTLED || committer_is_writing(beat->committer))
		return;
	beat->sync.state = SYNC_WRITING;
	committer_start(beat->committer);
}

static void after_commit(void *context, bool was_fresh, const char *failure)
{
	struct commit_loop *beat = context;

	/* A batch that had failed before is older than the mark. */
	if (beat->sync.state == SYNC_WRITING && !was_fresh)
		beat->sync.state = SYNC_SETTLED;
	if (beat->sync.state == SYNC_WRITING || (failure && beat->sync.state == SYNC_SETTLED))
		end_sync(beat, failure);
	else
		commit_for_sync(beat);
}

static void follow_wall_clock(struct commit_loop *beat)
{
	int64_t offset_ns = wall_clock_offset_ns();
	int64_t step_ns = offset_ns - beat->clock_offset_ns;

	if (beat->sync.state > SYNC_MARKING || llabs(step_ns) < CLOCK_STEP_NS)
		return;
	log_line(LOG_NOTICE, "The clock was set %s by %s; earlier records keep their times.",
		 step_ns > 0 ? "forward" : "back", format_duration((uint64_t)llabs(step_ns)).text);
	beat->clock_offset_ns = offset_ns;
	pipeline_set_clock_offset(beat->parts.pipeline, offset_ns);
}

/* An excess of interrupts counts only at a second look, which a mark has to wait for. */
static bool mark_needs_second_check(const struct commit_loop *beat)
{
	return loss_check_has_doubts(beat->parts.loss_check) && beat->checked_ns <= beat->sync.mark_ns;
}

static bool wants_check(const struct commit_loop *beat, uint64_t now_ns)
{
	if (beat->sync.state == SYNC_SETTLING)
		return mark_needs_second_check(beat);
	return beat->sync.state == SYNC_ASKED || committer_is_due(beat->committer, now_ns) ||
	       now_ns - beat->checked_ns >= IDLE_CHECK_INTERVAL_NS;
}

static void after_reading(void *context, uint64_t read_ns)
{
	struct commit_loop *beat = context;
	struct pipeline *pipeline = beat->parts.pipeline;

	beat->check = CHECK_DRAINING;
	beat->check_ns = MAX(read_ns, pipeline_reached_ns(pipeline));
	if (beat->sync.state == SYNC_MARKING) {
		if (beat->sync.stores)
			beat->check_ns = pipeline_mark(pipeline, beat->check_ns);
		beat->sync.mark_ns = beat->check_ns;
		beat->sync.mark_usec = pipeline_usec(pipeline, beat->check_ns);
		beat->sync.state = SYNC_SETTLING;
	}
	timer_start(beat->timer, 0);
}

static void start_check(struct commit_loop *beat)
{
	beat->check = CHECK_READING;
	if (beat->sync.state == SYNC_ASKED)
		beat->sync.state = SYNC_MARKING;
	loss_check_read(beat->parts.loss_check, after_reading, beat);
}

/* Returns whether it completed a check. */
static bool drain(struct commit_loop *beat, uint64_t now_ns, uint64_t *ret_settled_ns)
{
	const struct commit_loop_parts *parts = &beat->parts;
	uint64_t watermark_ns = beat->check == CHECK_DRAINING ? beat->check_ns : now_ns;
	uint64_t reached_ns = collector_drain(parts->collector, watermark_ns, now_ns);

	*ret_settled_ns = pipeline_advance(parts->pipeline, reached_ns);
	if (beat->check != CHECK_DRAINING || reached_ns < watermark_ns)
		return false;
	tamper_check_quickly(parts->tamper_check);
	loss_check_compare(parts->loss_check, beat->check_ns);
	beat->check = CHECK_NONE;
	beat->checked_ns = beat->check_ns;
	return true;
}

static void steer_source(const struct commit_loop_parts *parts)
{
	struct pipeline *pipeline = parts->pipeline;

	aim_advance(parts->aim);
	stack_throttle_observe(parts->stack_throttle,
			       parts->settings->config->stacks ? pipeline_watched(pipeline) : NULL,
			       analysis_hits(pipeline_analysis(pipeline)), pipeline_reached_ns(pipeline));
}

static bool has_settled(struct commit_loop *beat, uint64_t settled_ns)
{
	return settled_ns >= beat->sync.mark_ns && beat->check == CHECK_NONE &&
	       !mark_needs_second_check(beat) &&
	       tamper_check_after(beat->parts.tamper_check, beat->sync.asked_ns) != LOOKUP_RUNNING;
}

static void record(struct commit_loop *beat, uint64_t now_ns)
{
	uint64_t settled_ns;

	follow_wall_clock(beat);

	bool checked = drain(beat, now_ns, &settled_ns);

	steer_source(&beat->parts);
	if (beat->sync.state == SYNC_SETTLING && has_settled(beat, settled_ns)) {
		beat->sync.state = SYNC_SETTLED;
		if (!beat->sync.stores)
			end_sync(beat, NULL);
	}
	commit_for_sync(beat);
	/* Coverage is stored only as far as it was checked. */
	if (checked && committer_is_due(beat->committer, now_ns))
		committer_start(beat->committer);
	if (beat->check == CHECK_NONE && wants_check(beat, now_ns))
		start_check(beat);
}

/* Coverage ends with the last check. Later events stay in the kernel, but for those already taken from it. */
static bool wind_up(struct commit_loop *beat, uint64_t now_ns)
{
	const struct commit_loop_parts *parts = &beat->parts;
	uint64_t settled_ns;

	if (beat->check != CHECK_NONE && !drain(beat, now_ns, &settled_ns))
		return false;
	/* The second is only for an excess, which no later check will confirm. */
	if (beat->last_checks == 2 || (beat->last_checks == 1 && loss_check_has_doubts(parts->loss_check))) {
		beat->last_checks--;
		start_check(beat);
		return false;
	}
	if (committer_is_writing(beat->committer) ||
	    tamper_check_after(parts->tamper_check, beat->checked_ns) == LOOKUP_RUNNING)
		return false;
	parts->source->ops->stop_reading(parts->source);
	return collector_drain(parts->collector, UINT64_MAX, now_ns) == UINT64_MAX;
}

static void tick(void *context)
{
	struct commit_loop *beat = context;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!beat->ended) {
		record(beat, now_ns);
	} else if (wind_up(beat, now_ns)) {
		pipeline_finish(beat->parts.pipeline, beat->checked_ns);
		beat->ended(beat->ended_context, beat->checked_ns);
		return;
	}

	uint64_t pause_ms = collector_pause_ms(beat->parts.collector);
	/* A drain during a reading would move the check, and a mark, away from the counters that it read. */
	bool is_awaited = beat->check != CHECK_READING && (beat->ended || beat->sync.state == SYNC_SETTLING);

	if (!timer_is_running(beat->timer))
		timer_start(beat->timer, is_awaited ? MIN(pause_ms, HURRIED_PAUSE_MS) : pause_ms);
}

struct commit_loop *commit_loop_new(uv_loop_t *loop, const struct commit_loop_parts *parts,
				    int64_t clock_offset_ns)
{
	struct commit_loop *beat = NEW(struct commit_loop, 1);

	beat->parts = *parts;
	beat->clock_offset_ns = clock_offset_ns;
	beat->committer = committer_new(loop, parts->pipeline, parts->store, after_commit, beat);
	beat->timer = timer_new(loop, tick, beat);
	timer_start(beat->timer, 0);
	return beat;
}

void commit_loop_free(struct commit_loop *beat)
{
	if (!beat)
		return;
	committer_free(beat->committer);
	timer_free(beat->timer);
	free(beat);
}

struct counts *commit_loop_count(struct commit_loop *beat)
{
	return pipeline_count(beat->parts.pipeline);
}

void commit_loop_sync(struct commit_loop *beat, bool stores, commit_loop_done *done, void *context)
{
	beat->sync = (struct sync){ .state = SYNC_ASKED,
				    .asked_ns = clock_ns(CLOCK_MONOTONIC),
				    .stores = stores,
				    .done = done,
				    .context = context };
	(void)tamper_check_after(beat->parts.tamper_check, beat->sync.asked_ns);
	if (beat->check == CHECK_NONE)
		timer_start(beat->timer, 0);
}

void commit_loop_end(struct commit_loop *beat, void (*ended)(void *context, uint64_t end_ns), void *context)
{
	beat->sync.state = SYNC_NONE;
	beat->ended = ended;
	beat->ended_context = context;
	beat->last_checks = 2;
	timer_start(beat->timer, 0);
}

int commit_loop_commit_rest(struct commit_loop *beat, struct error *error)
{
	return committer_finish(beat->committer, error);
}
