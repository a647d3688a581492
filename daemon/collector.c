// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/collector.h"

#include "daemon/core/event_queue.h"

/* The smallest buffer holds 1,410 KiB, which a storm fills in about 60 ms. */
#define PAUSE_MAX_MS 50
#define PAUSE_MIN_MS 2
/* For a source that rings when a storm begins. */
#define PAUSE_WITH_BELL_MAX_MS 500
#define BYTES_PER_DRAIN_AIM (UINT64_C(128) << 10)
/* Then the loop gets a turn. */
#define EVENTS_PER_DRAIN 100000
/* Past it the oldest event goes on without its names: the counts matter more. */
#define WAITING_MAX_BYTES (UINT64_C(8) << 20)
/* How long the coverage says so. Later hits can inherit what such an event lacks, and each change is a row.
 */
#define LATE_NAMES_NS (3 * NSEC_PER_SEC)

struct collector {
	struct source *source;
	struct pipeline *pipeline;
	struct analysis *analysis;
	struct user_stacks *user_stacks;
	struct event_sink sink;
	struct event_queue waiting;
	uint64_t pause_ms;
	bool ran_out_of_budget;
};

struct collector *collector_new(struct source *source, struct pipeline *pipeline,
				struct user_stacks *user_stacks)
{
	struct collector *collector = NEW(struct collector, 1);

	collector->source = source;
	collector->pipeline = pipeline;
	collector->user_stacks = user_stacks;
	collector->analysis = pipeline_analysis(pipeline);
	collector->sink = pipeline_sink(pipeline);
	collector->pause_ms = PAUSE_MIN_MS;
	event_queue_init(&collector->waiting);
	return collector;
}

void collector_free(struct collector *collector)
{
	while (collector && event_queue_first(&collector->waiting))
		event_queue_drop_first(&collector->waiting);
	free(collector);
}

static void hand_over_with_user_stack(const struct collector *collector, struct event event)
{
	event.user_stack = user_stacks_find(collector->user_stacks, event.user_copy);
	collector->sink.handle(collector->sink.context, &event);
}

static void hand_over(struct collector *collector, const struct event *event, enum lookup names)
{
	if (names != LOOKUP_DONE)
		pipeline_suspend_feature(collector->pipeline, FEATURE_TIMELY_NAMES,
					 "/proc could not be read in time", event->time_ns + LATE_NAMES_NS);
	if (event->user_copy)
		hand_over_with_user_stack(collector, *event);
	else
		collector->sink.handle(collector->sink.context, event);
}

static bool awaits_user_stack(const struct collector *collector, const struct event *event)
{
	return event->user_copy && user_stacks_prepare(collector->user_stacks, event->user_copy);
}

static void hand_over_waiting(struct collector *collector, uint64_t watermark_ns)
{
	for (const struct event *event; (event = event_queue_first(&collector->waiting));) {
		bool is_full = collector->waiting.size > WAITING_MAX_BYTES;

		if (!is_full && event->time_ns >= watermark_ns)
			return;

		enum lookup names = analysis_readiness_for(collector->analysis, event);

		if (!is_full && (names == LOOKUP_RUNNING || awaits_user_stack(collector, event)))
			return;
		hand_over(collector, event, names);
		event_queue_drop_first(&collector->waiting);
	}
}

static void take_event(void *context, const struct event *event)
{
	struct collector *collector = context;
	enum lookup names = event_queue_first(&collector->waiting)
				    ? LOOKUP_RUNNING
				    : analysis_readiness_for(collector->analysis, event);

	if (!awaits_user_stack(collector, event) && names != LOOKUP_RUNNING) {
		hand_over(collector, event, names);
		return;
	}
	analysis_get_ready_for(collector->analysis, event);
	event_queue_push(&collector->waiting, event);
	if (collector->waiting.size > WAITING_MAX_BYTES)
		hand_over_waiting(collector, 0);
}

/* The events that wait stay in time order. */
static bool take_event_early(void *context, const struct event *event)
{
	struct collector *collector = context;

	if (event_queue_first(&collector->waiting) || !analysis_can_take_early(collector->analysis, event))
		return false;
	collector->sink.handle(collector->sink.context, event);
	return true;
}

static void adapt_pause(struct collector *collector, size_t busiest_bytes)
{
	uint64_t fitting_ms = collector->pause_ms * BYTES_PER_DRAIN_AIM / MAX(busiest_bytes, 1);

	collector->pause_ms = MIN(fitting_ms, 2 * collector->pause_ms);
	collector->pause_ms = MAX(PAUSE_MIN_MS, MIN(collector->pause_ms, collector->source->ops->set_bell
										 ? PAUSE_WITH_BELL_MAX_MS
										 : PAUSE_MAX_MS));
}

uint64_t collector_drain(struct collector *collector, uint64_t watermark_ns, uint64_t now_ns)
{
	hand_over_waiting(collector, watermark_ns);

	/* Behind an event that waits, later ones do not reach the pipeline, so all of them can be taken. */
	uint64_t until_ns = event_queue_first(&collector->waiting) ? MAX(watermark_ns, now_ns) : watermark_ns;
	struct drained drained =
		collector->source->ops->drain(collector->source, until_ns, EVENTS_PER_DRAIN,
					      (struct event_sink){ take_event, collector, take_event_early });
	const struct event *first = event_queue_first(&collector->waiting);

	adapt_pause(collector, drained.busiest_bytes);
	collector->ran_out_of_budget = drained.reached_ns < until_ns;
	return MIN(watermark_ns, first ? first->time_ns : drained.reached_ns);
}

uint64_t collector_pause_ms(struct collector *collector)
{
	if (collector->ran_out_of_budget)
		return 1;
	if (event_queue_first(&collector->waiting))
		return PAUSE_MIN_MS;
	if (collector->pause_ms > PAUSE_MAX_MS && !collector->source->ops->set_bell(collector->source))
		collector->pause_ms = PAUSE_MAX_MS;
	return collector->pause_ms;
}

void collector_answer_bell(struct collector *collector)
{
	collector->source->ops->answer_bell(collector->source);
	collector->pause_ms = PAUSE_MIN_MS;
}
