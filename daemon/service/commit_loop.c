// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/commit_loop.h"

#include "daemon/core/log.h"
#include "daemon/core/loop.h"
#include "daemon/service/committer.h"
#include "daemon/service/other_clocks.h"

#define IDLE_CHECK_INTERVAL_NS (10 * NSEC_PER_SEC)
#define HURRIED_PAUSE_MS 5

/* A client's wait for all hits up to now. */
struct sync {
	enum {
		SYNC_NONE,
		/* A CPU that was isolated just before has to be watched from the mark on. */
		SYNC_READING_CPUS,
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
	bool cpus_are_unread;
	commit_loop_done *done;
	void *context;
};

struct commit_loop {
	struct commit_loop_parts parts;
	struct committer *committer;
	struct timer *timer;
	/* NULL for a source with no bell. */
	uv_poll_t *bell;
	int64_t clock_offset_ns;
	struct other_clocks other_clocks;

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

static void end_sync(struct commit_loop *commits, const char *failure)
{
	commits->sync.state = SYNC_NONE;
	if (!failure && commits->sync.cpus_are_unread)
		failure = "The kernel does not say which CPUs are isolated now, so a change may be missing";
	commits->sync.done(commits->sync.context, commits->sync.mark_usec, failure);
}

static void commit_for_sync(struct commit_loop *commits)
{
	if (commits->sync.state != SYNC_SETTLED || committer_is_writing(commits->committer))
		return;
	commits->sync.state = SYNC_WRITING;
	committer_start(commits->committer);
}

static void after_commit(void *context, bool was_fresh, const char *failure)
{
	struct commit_loop *commits = context;

	/* A batch that had failed before is older than the mark. */
	if (commits->sync.state == SYNC_WRITING && !was_fresh)
		commits->sync.state = SYNC_SETTLED;
	if (commits->sync.state == SYNC_WRITING || (failure && commits->sync.state == SYNC_SETTLED))
		end_sync(commits, failure);
	else
		commit_for_sync(commits);
}

static void follow_wall_clock(struct commit_loop *commits)
{
	int64_t offset_ns = wall_clock_offset_ns();
	int64_t step_ns = offset_ns - commits->clock_offset_ns;

	if (commits->sync.state > SYNC_MARKING || llabs(step_ns) < CLOCK_STEP_NS)
		return;
	log_line(LOG_NOTICE, "The clock was set %s by %s; earlier records keep their times.",
		 step_ns > 0 ? "forward" : "back", format_duration((uint64_t)llabs(step_ns)).text);
	commits->clock_offset_ns = offset_ns;
	pipeline_set_clock_offset(commits->parts.pipeline, offset_ns);
}

/* An excess of interrupts counts only at a second look, which a mark has to wait for. */
static bool mark_needs_second_check(const struct commit_loop *commits)
{
	return loss_check_has_doubts(commits->parts.loss_check) &&
	       commits->checked_ns <= commits->sync.mark_ns;
}

static bool wants_check(const struct commit_loop *commits, uint64_t now_ns)
{
	if (commits->sync.state == SYNC_SETTLING)
		return mark_needs_second_check(commits);
	return commits->sync.state == SYNC_ASKED || committer_is_due(commits->committer, now_ns) ||
	       now_ns - commits->checked_ns >= IDLE_CHECK_INTERVAL_NS;
}

static void after_reading(void *context, uint64_t read_ns)
{
	struct commit_loop *commits = context;
	struct pipeline *pipeline = commits->parts.pipeline;

	commits->check = CHECK_DRAINING;
	commits->check_ns = MAX(read_ns, pipeline_reached_ns(pipeline));
	if (commits->sync.state == SYNC_MARKING) {
		if (commits->sync.stores)
			commits->check_ns = pipeline_mark(pipeline, commits->check_ns);
		commits->sync.mark_ns = commits->check_ns;
		commits->sync.mark_usec = pipeline_usec(pipeline, commits->check_ns);
		commits->sync.state = SYNC_SETTLING;
	}
	timer_start(commits->timer, 0);
}

static void start_check(struct commit_loop *commits)
{
	commits->check = CHECK_READING;
	if (commits->sync.state == SYNC_ASKED)
		commits->sync.state = SYNC_MARKING;
	loss_check_read(commits->parts.loss_check, after_reading, commits);
}

/* Returns whether it completed a check. */
static bool drain(struct commit_loop *commits, uint64_t now_ns, uint64_t *ret_settled_ns)
{
	const struct commit_loop_parts *parts = &commits->parts;
	uint64_t watermark_ns = commits->check == CHECK_DRAINING ? commits->check_ns : now_ns;
	uint64_t reached_ns = collector_drain(parts->collector, watermark_ns, now_ns);

	*ret_settled_ns = pipeline_advance(parts->pipeline, reached_ns);
	if (commits->check != CHECK_DRAINING || reached_ns < watermark_ns)
		return false;
	tamper_check_quickly(parts->tamper_check);
	loss_check_compare(parts->loss_check, commits->check_ns);
	commits->check = CHECK_NONE;
	commits->checked_ns = commits->check_ns;
	return true;
}

static void await_cpus(struct commit_loop *commits)
{
	enum lookup lookup = reconfigure_read_after(commits->parts.reconfigure, commits->sync.asked_ns);

	commits->sync.cpus_are_unread = lookup == LOOKUP_OVERDUE;
	if (lookup != LOOKUP_RUNNING)
		commits->sync.state = SYNC_ASKED;
}

static bool has_settled(struct commit_loop *commits, uint64_t settled_ns)
{
	return settled_ns >= commits->sync.mark_ns && commits->check == CHECK_NONE &&
	       !mark_needs_second_check(commits) &&
	       tamper_check_after(commits->parts.tamper_check, commits->sync.asked_ns) != LOOKUP_RUNNING;
}

static void record(struct commit_loop *commits, uint64_t now_ns)
{
	uint64_t settled_ns;

	follow_wall_clock(commits);
	other_clocks_follow(&commits->other_clocks, commits->parts.pipeline, commits->clock_offset_ns,
			    pipeline_reached_ns(commits->parts.pipeline));

	bool checked = drain(commits, now_ns, &settled_ns);

	aim_advance(commits->parts.aim);
	kvm_follower_advance(commits->parts.kvm_follower);
	stack_throttle_observe(commits->parts.stack_throttle, commits->parts.settings->config->stacks);
	if (commits->sync.state == SYNC_READING_CPUS)
		await_cpus(commits);
	if (commits->sync.state == SYNC_SETTLING && has_settled(commits, settled_ns)) {
		commits->sync.state = SYNC_SETTLED;
		if (!commits->sync.stores)
			end_sync(commits, NULL);
	}
	commit_for_sync(commits);
	/* Coverage is stored only as far as it was checked. */
	if (checked && committer_is_due(commits->committer, now_ns))
		committer_start(commits->committer);
	if (commits->check == CHECK_NONE && wants_check(commits, now_ns))
		start_check(commits);
}

/* Coverage ends with the last check. Later events stay in the kernel, but for those already taken from it. */
static bool wind_up(struct commit_loop *commits, uint64_t now_ns)
{
	const struct commit_loop_parts *parts = &commits->parts;
	uint64_t settled_ns;

	if (commits->check != CHECK_NONE && !drain(commits, now_ns, &settled_ns))
		return false;
	/* The second is only for an excess, which no later check will confirm. */
	if (commits->last_checks == 2 ||
	    (commits->last_checks == 1 && loss_check_has_doubts(parts->loss_check))) {
		commits->last_checks--;
		start_check(commits);
		return false;
	}
	if (committer_is_writing(commits->committer) ||
	    tamper_check_after(parts->tamper_check, commits->checked_ns) == LOOKUP_RUNNING)
		return false;
	parts->source->ops->stop_reading(parts->source);
	return collector_drain(parts->collector, UINT64_MAX, now_ns) == UINT64_MAX;
}

static void tick(void *context)
{
	struct commit_loop *commits = context;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!commits->ended) {
		record(commits, now_ns);
	} else if (wind_up(commits, now_ns)) {
		pipeline_finish(commits->parts.pipeline, commits->checked_ns);
		commits->ended(commits->ended_context, commits->checked_ns);
		return;
	}

	uint64_t pause_ms = collector_pause_ms(commits->parts.collector);
	/* A drain during a reading would move the check, and a mark, away from the counters that it read. */
	bool is_awaited = commits->check != CHECK_READING &&
			  (commits->ended || commits->sync.state == SYNC_READING_CPUS ||
			   commits->sync.state == SYNC_SETTLING);

	if (!timer_is_running(commits->timer))
		timer_start(commits->timer, is_awaited ? MIN(pause_ms, HURRIED_PAUSE_MS) : pause_ms);
}

/* libuv needs a handle's memory until the loop's next turn, so it is not part of the commit loop. */
struct bell {
	uv_poll_t poll;
	struct commit_loop *commits;
};

static void on_bell(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
	struct commit_loop *commits = ((struct bell *)poll->data)->commits;

	collector_answer_bell(commits->parts.collector);
	timer_start(commits->timer, 0);
}

static void listen_for_bell(struct commit_loop *commits, uv_loop_t *loop)
{
	struct bell *bell = NEW(struct bell, 1);

	if (uv_poll_init(loop, &bell->poll, commits->parts.source->bell_fd) < 0) {
		free(bell);
		return;
	}
	bell->commits = commits;
	bell->poll.data = bell;
	commits->bell = &bell->poll;
	(void)uv_poll_start(commits->bell, UV_READABLE, on_bell);
}

static void stop_listening(struct commit_loop *commits)
{
	if (commits->bell)
		close_and_free(TAKE(commits->bell));
}

struct commit_loop *commit_loop_new(uv_loop_t *loop, const struct commit_loop_parts *parts,
				    int64_t clock_offset_ns)
{
	struct commit_loop *commits = NEW(struct commit_loop, 1);

	commits->parts = *parts;
	commits->clock_offset_ns = clock_offset_ns;
	other_clocks_init(&commits->other_clocks);
	commits->committer = committer_new(loop, parts->pipeline, parts->store, after_commit, commits);
	commits->timer = timer_new(loop, tick, commits);
	timer_start(commits->timer, 0);
	if (parts->source->ops->set_bell)
		listen_for_bell(commits, loop);
	return commits;
}

void commit_loop_free(struct commit_loop *commits)
{
	if (!commits)
		return;
	stop_listening(commits);
	committer_free(commits->committer);
	timer_free(commits->timer);
	free(commits);
}

struct counts *commit_loop_count(struct commit_loop *commits)
{
	return pipeline_count(commits->parts.pipeline);
}

struct recording *commit_loop_take_recording(struct commit_loop *commits)
{
	return pipeline_take_recording(commits->parts.pipeline);
}

void commit_loop_return_recording(struct commit_loop *commits, struct recording *recording)
{
	pipeline_return_recording(commits->parts.pipeline, recording);
}

void commit_loop_sync(struct commit_loop *commits, bool stores, commit_loop_done *done, void *context)
{
	commits->sync = (struct sync){ .state = SYNC_READING_CPUS,
				       .asked_ns = clock_ns(CLOCK_MONOTONIC),
				       .stores = stores,
				       .done = done,
				       .context = context };
	(void)tamper_check_after(commits->parts.tamper_check, commits->sync.asked_ns);
	if (commits->check == CHECK_NONE)
		timer_start(commits->timer, 0);
}

void commit_loop_end(struct commit_loop *commits, void (*ended)(void *context, uint64_t end_ns),
		     void *context)
{
	commits->sync.state = SYNC_NONE;
	commits->ended = ended;
	commits->ended_context = context;
	commits->last_checks = 2;
	stop_listening(commits);
	timer_start(commits->timer, 0);
}

int commit_loop_commit_rest(struct commit_loop *commits, struct error *error)
{
	return committer_finish(commits->committer, error);
}
