// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/pipeline.h"

#include "daemon/alert/rulebook.h"
#include "daemon/rollup/capture_doubts.h"
#include "daemon/rollup/counters.h"
#include "daemon/rollup/features_in_force.h"
#include "daemon/rollup/neighbours.h"
#include "daemon/rollup/rollup.h"
#include "daemon/rollup/spans.h"
#include "daemon/rollup/status.h"
#include "daemon/rollup/waiting_work.h"

/* Names of tasks and cgroups that are in use at one time. Further ones read as [other]. */
#define NAMES_MAX 65536
/* So that the loop is soon back at the trace buffers. */
#define NEIGHBOURHOODS_AT_ONCE 128
/* How long the coverage says so after a stack was held back, as each change is a row. */
#define WITHHELD_STACKS_NS (3 * NSEC_PER_SEC)

struct pipeline {
	struct pipeline_setup setup;
	struct names *names;
	struct analysis *analysis;
	struct rollup *rollup;
	struct flight_recorder *recorder;
	struct neighbours *neighbours;
	struct rules *rules;
	struct rulebook *rulebook;
	struct counters *counters;
	struct stored_clock clock;
	struct spans spans;
	struct batch *batch;
	/* Where local hits are recorded while the features allow it; and as in struct basics. */
	struct cpuset noise_wanted, always_ticking;
	struct suspensions suspensions;

	/* Every event before the first is in, and every hit before the second is in a batch. */
	uint64_t reached_ns, settled_ns;
	bool finished, has_hits;
	/* For a capture, whose loss is known only from its events: each CPU's latest event. */
	uint64_t *latest_ns;
	struct event_counts events;
};

uint64_t pipeline_usec(const struct pipeline *pipeline, uint64_t time_ns)
{
	return stored_usec(&pipeline->clock, time_ns);
}

static uint64_t stored_ns(const struct pipeline *pipeline, uint64_t time_ns)
{
	return stored_ns_then(&pipeline->clock, time_ns);
}

static void report_hit(void *context, const struct hit *hit, unsigned int news)
{
	struct pipeline *pipeline = context;

	if (news == NEWS_STUCK) {
		rules_handle(pipeline->rules, hit, news);
		return;
	}
	if (rollup_add(pipeline->rollup, pipeline->batch, hit, news))
		news |= NEWS_NEW_SENDER;
	if (!pipeline->setup.from_capture)
		flight_recorder_add(pipeline->recorder, hit, stored_ns(pipeline, hit->time_ns), news);
	if (news & NEWS_MEASURED(MEASURE_BIT(MEASURE_STOLEN)))
		counters_add_duration(pipeline->counters, hit->cpu, hit->ns[MEASURE_STOLEN]);
	rules_handle(pipeline->rules, hit, news);
}

static void report_hit_of_capture(void *context, const struct hit *hit, unsigned int news)
{
	struct pipeline *pipeline = context;
	const struct pipeline_setup *setup = &pipeline->setup;
	struct hit mended;

	pipeline->has_hits = true;
	if (setup->traits.lacks_times || hit->time_ns < setup->start_ns) {
		mended = *hit;
		news = capture_doubts_mend_hit(&mended, news, setup->traits, setup->start_ns);
		hit = &mended;
	}
	if (news)
		report_hit(pipeline, hit, news);
}

static void raise_alert(void *context, struct alert *alert)
{
	struct pipeline *pipeline = context;

	alert->time_usec = pipeline_usec(pipeline, alert->time_ns);
	batch_add_alert(pipeline->batch, alert);
	if (!pipeline->setup.from_capture && !alert->held_back) {
		uint64_t time_ns = stored_ns(pipeline, alert->time_ns);

		neighbours_want(pipeline->neighbours,
				&(struct cpu_period){ alert->cpu, time_ns, time_ns + 1 });
	}
	if (pipeline->setup.alerts.raise)
		pipeline->setup.alerts.raise(pipeline->setup.alerts.context, alert);
}

static void note_loss(struct pipeline *pipeline, const struct event *loss)
{
	enum hit_class class = (enum hit_class)loss->detail;

	/* A send is recorded on the sender's CPU, so loss on any CPU can hide hits on any other. */
	rollup_note_unseen(pipeline->rollup, class, &pipeline->spans.current.watched, loss->time_ns);
	/* A live source counts its overruns itself. */
	if (pipeline->latest_ns)
		pipeline_add_loss(pipeline, class, loss->cpu,
				  pipeline->latest_ns[loss->cpu] ?: pipeline->setup.start_ns, loss->time_ns,
				  loss->flags ?: 1, 0);
	else if (loss->token == LOSS_UNREADABLE)
		pipeline_add_loss(pipeline, class, loss->cpu, MIN(pipeline->reached_ns, loss->time_ns),
				  loss->time_ns, loss->flags ?: 1, 0);
}

static void add_counted(struct pipeline *pipeline, const struct hit *hit, uint64_t hits, uint64_t interrupts)
{
	rollup_add_counted(pipeline->rollup, pipeline->batch, hit, hits, interrupts);
	flight_recorder_note_missed(pipeline->recorder, hit->cpu, stored_ns(pipeline, hit->time_ns));
}

static void add_unrecorded(struct pipeline *pipeline, const struct event *event)
{
	struct hit hit = analysis_unrecorded_hit(pipeline->analysis, event);

	if (cpuset_has(hit_class(&hit) == CLASS_SENT ? pipeline_watched(pipeline) : pipeline_noise(pipeline),
		       hit.cpu))
		add_counted(pipeline, &hit, event->flags, event->detail);
}

/* Returns whether the analysis is to have it. A source goes on taking stacks where to stop would send IPIs.
 */
static bool wants_stack(struct pipeline *pipeline, const struct event *event)
{
	if (event->flags == 0 && pipeline->setup.capabilities->limits_stacks)
		pipeline_suspend_feature(pipeline, FEATURE_STACKS, "a storm had paused the stacks",
					 event->time_ns + WITHHELD_STACKS_NS);
	return pipeline->setup.config->stacks;
}

/* Apart, so that handle_event() saves no registers. */
__attribute__((noinline)) static void handle_any_event(struct pipeline *pipeline, const struct event *event)
{
	if (event->type == EVENT_UNRECORDED) {
		add_unrecorded(pipeline, event);
		return;
	}
	if (event->type == EVENT_LOSS)
		note_loss(pipeline, event);
	else
		pipeline->events.read++;
	if (pipeline->latest_ns)
		pipeline->latest_ns[event->cpu] = event->time_ns;
	else if (event->type == EVENT_STACK && !wants_stack(pipeline, event))
		return;
	analysis_handle(pipeline->analysis, event);
}

static void handle_event(void *context, const struct event *event)
{
	struct pipeline *pipeline = context;

	if (pipeline->latest_ns || event->type == EVENT_UNRECORDED || event->type == EVENT_LOSS ||
	    event->type == EVENT_STACK) {
		handle_any_event(pipeline, event);
		return;
	}
	pipeline->events.read++;
	analysis_handle(pipeline->analysis, event);
}

struct pipeline *pipeline_new(const struct pipeline_setup *setup)
{
	struct pipeline *pipeline = NEW(struct pipeline, 1);
	const struct features *features = &setup->capabilities->features;
	unsigned int n_cpus = cpuset_end(&setup->topology->possible);

	pipeline->setup = *setup;
	pipeline->clock.offset_ns = setup->clock_offset_ns;
	pipeline->names = names_new(NAMES_MAX);
	pipeline->analysis = analysis_new(
		pipeline->names, setup->host, setup->capabilities->send_meaning, n_cpus,
		(struct hit_sink){ setup->from_capture ? report_hit_of_capture : report_hit, pipeline });
	analysis_expect(pipeline->analysis, !setup->from_capture && features_have(features, FEATURE_COST),
			features_have(features, FEATURE_OSNOISE));
	if (setup->from_capture)
		analysis_expect_capture(pipeline->analysis);
	else
		analysis_expect_local_events(pipeline->analysis);
	pipeline->rollup = rollup_new(pipeline->names, &pipeline->clock, n_cpus);
	if (setup->keeps_all)
		rollup_keep_all(pipeline->rollup);
	pipeline->recorder =
		flight_recorder_new(n_cpus, pipeline_usec(pipeline, setup->start_ns) * NSEC_PER_USEC);
	pipeline->neighbours = neighbours_new(pipeline->recorder, pipeline->names);
	pipeline->rules = rules_new(n_cpus, analysis_fates(pipeline->analysis),
				    (struct alert_sink){ raise_alert, pipeline });
	rules_set_clock_offset(pipeline->rules, setup->clock_offset_ns);
	pipeline->rulebook = rulebook_new(pipeline->rules, n_cpus);
	pipeline->counters = counters_new(setup->start_ns, pipeline_usec(pipeline, setup->start_ns), n_cpus);
	pipeline->batch = batch_new();
	pipeline->latest_ns = setup->from_capture ? NEW(uint64_t, n_cpus) : NULL;
	pipeline->reached_ns = pipeline->settled_ns = setup->start_ns;

	spans_resume(&pipeline->spans, pipeline_usec(pipeline, setup->start_ns));
	(void)pipeline_mark(pipeline, setup->start_ns - MIN(setup->start_ns, NSEC_PER_USEC - 1));
	pipeline_set_config(pipeline, setup->config);
	pipeline_set_topology(pipeline, setup->topology);
	json_set_text(pipeline->batch->facts, "source", setup->from_capture ? "capture" : "live");
	return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	batch_free(pipeline->batch);
	counters_free(pipeline->counters);
	rules_free(pipeline->rules);
	rulebook_free(pipeline->rulebook);
	neighbours_free(pipeline->neighbours);
	flight_recorder_free(pipeline->recorder);
	rollup_free(pipeline->rollup);
	analysis_free(pipeline->analysis);
	names_free(pipeline->names);
	free(pipeline->latest_ns);
	free(pipeline);
}

struct event_sink pipeline_sink(struct pipeline *pipeline)
{
	return (struct event_sink){ handle_event, pipeline, NULL };
}

struct analysis *pipeline_analysis(struct pipeline *pipeline)
{
	return pipeline->analysis;
}

struct seen_senders *pipeline_seen_senders(struct pipeline *pipeline)
{
	return rollup_seen_senders(pipeline->rollup);
}

bool pipeline_has_hits(const struct pipeline *pipeline)
{
	return pipeline->has_hits;
}

struct batch *pipeline_batch(struct pipeline *pipeline)
{
	return pipeline->batch;
}

static void record_rules(struct pipeline *pipeline)
{
	json_set(pipeline->batch->facts, "rules", rulebook_describe(pipeline->rulebook));
}

int pipeline_change_rule(struct pipeline *pipeline, const char *name, json_object *keys, struct error *error)
{
	int r = keys ? rulebook_set(pipeline->rulebook, name, keys, error)
		     : rulebook_remove(pipeline->rulebook, name, error);

	if (r == 0)
		record_rules(pipeline);
	return r;
}

int pipeline_mute(struct pipeline *pipeline, json_object *keys, uint64_t now_ns, struct error *error)
{
	int r = rulebook_mute(pipeline->rulebook, keys, pipeline_usec(pipeline, now_ns), error);

	if (r == 0)
		json_set(pipeline->batch->facts, "mutes", mutes_describe(rules_mutes(pipeline->rules)));
	return r;
}

void pipeline_restore_mutes(struct pipeline *pipeline, json_object *fact)
{
	mutes_restore(rules_mutes(pipeline->rules), fact);
}

static void record_waiting_work(struct pipeline *pipeline)
{
	if (!pipeline->finished)
		json_set(pipeline->batch->facts, "waiting",
			 waiting_work_describe(pipeline->analysis, &pipeline->clock, pipeline->reached_ns));
}

static void follow_noise(struct pipeline *pipeline)
{
	struct span *span = &pipeline->spans.current;
	/* What a capture has is known only at its end. */
	bool can_record = pipeline->setup.from_capture || features_have_any_local(&span->features);
	struct cpuset added = can_record ? pipeline->noise_wanted : (struct cpuset){ 0 },
		      before = span->noise;

	span->noise = added;
	analysis_set_noise(pipeline->analysis, &span->noise, &pipeline->always_ticking);
	cpuset_subtract(&added, &before);
	rollup_note_unseen(pipeline->rollup, CLASS_LOCAL, &added, pipeline->reached_ns);
}

static void follow_features(struct pipeline *pipeline)
{
	const struct pipeline_setup *setup = &pipeline->setup;
	struct features features = features_in_force(setup->capabilities, setup->config, setup->from_capture,
						     &pipeline->suspensions, pipeline->reached_ns);

	if (memcmp(&features, &pipeline->spans.current.features, sizeof(features)) == 0)
		return;
	/* What a capture turns out to lack, it lacked from its start. */
	if (!pipeline->setup.from_capture)
		spans_cut(&pipeline->spans, pipeline->batch, pipeline_usec(pipeline, pipeline->reached_ns));
	pipeline->spans.current.features = features;
	follow_noise(pipeline);
}

void pipeline_suspend_feature(struct pipeline *pipeline, enum feature feature, const char *cause,
			      uint64_t until_ns)
{
	bool is_news = !pipeline->suspensions.of[feature].cause;

	pipeline->suspensions.of[feature] = (struct suspension){ cause, until_ns };
	if (is_news)
		follow_features(pipeline);
}

void pipeline_set_config(struct pipeline *pipeline, const struct config *config)
{
	pipeline->setup.config = config;
	follow_features(pipeline);
	flight_recorder_set_size(pipeline->recorder, (size_t)config->flight_recorder_bytes);
	rulebook_set_config(pipeline->rulebook, config);
	record_rules(pipeline);
	analysis_set_causes(pipeline->analysis, config->causes);
	if (config->causes)
		json_set(pipeline->batch->facts, "causes", causes_describe(config->causes));
}

void pipeline_pause(struct pipeline *pipeline, uint64_t since_ns)
{
	uint64_t end_ns = MIN(since_ns, pipeline->settled_ns);

	spans_pause(&pipeline->spans, pipeline->batch, pipeline_usec(pipeline, end_ns));
	counters_pause(pipeline->counters, end_ns, pipeline_usec(pipeline, end_ns));
}

void pipeline_resume(struct pipeline *pipeline, uint64_t now_ns)
{
	spans_resume(&pipeline->spans, pipeline_usec(pipeline, now_ns));
	counters_resume(pipeline->counters, now_ns);
	CPUSET_FOREACH (cpu, &pipeline->setup.topology->possible)
		handle_event(pipeline, &(struct event){ .type = EVENT_LOSS, .cpu = cpu, .time_ns = now_ns });
}

bool pipeline_is_paused(const struct pipeline *pipeline)
{
	return pipeline->spans.paused;
}

static void set_noise_wanted(struct pipeline *pipeline, const struct topology *topology)
{
	pipeline->noise_wanted = topology->noise;
	/* A capture does not say how its machine was booted. */
	if (pipeline->setup.from_capture)
		return;
	pipeline->always_ticking = topology->possible;
	cpuset_subtract(&pipeline->always_ticking, &topology->isolated_by[ISOLATED_BY_NOHZ_FULL]);
}

void pipeline_set_topology(struct pipeline *pipeline, const struct topology *topology)
{
	struct span *span = &pipeline->spans.current;
	struct cpuset added = topology->watched;

	cpuset_subtract(&added, &span->watched);
	rollup_note_unseen(pipeline->rollup, CLASS_SENT, &added, pipeline->reached_ns);
	spans_cut(&pipeline->spans, pipeline->batch, pipeline_usec(pipeline, pipeline->reached_ns));
	span->watched = topology->watched;
	span->isolated = topology->isolated;
	set_noise_wanted(pipeline, topology);
	analysis_set_cpus(pipeline->analysis, &topology->watched, &topology->isolated);
	follow_noise(pipeline);
	rules_set_any_isolated(pipeline->rules, !cpuset_is_empty(&topology->isolated));
	counters_set_topology(pipeline->counters, topology);
	if (!pipeline->batch->topology)
		pipeline->batch->topology = NEW(struct topology, 1);
	*pipeline->batch->topology = *topology;
}

void pipeline_doubt_cpus(struct pipeline *pipeline, const struct cpuset *cpus, uint64_t since_ns)
{
	spans_cut_back(
		&pipeline->spans, pipeline->batch,
		pipeline_usec(pipeline, MAX(pipeline->setup.start_ns, MIN(since_ns, pipeline->settled_ns))));
	cpuset_subtract(&pipeline->spans.current.watched, cpus);
	cpuset_subtract(&pipeline->spans.current.noise, cpus);
	cpuset_join(&pipeline->spans.current.isolated, cpus);
}

const struct cpuset *pipeline_watched(const struct pipeline *pipeline)
{
	return &pipeline->spans.current.watched;
}

const struct cpuset *pipeline_noise(const struct pipeline *pipeline)
{
	return &pipeline->spans.current.noise;
}

const struct cpuset *pipeline_isolated(const struct pipeline *pipeline)
{
	return &pipeline->spans.current.isolated;
}

void pipeline_set_clock_offset(struct pipeline *pipeline, int64_t offset_ns)
{
	spans_record(&pipeline->spans, pipeline->batch, pipeline_usec(pipeline, pipeline->settled_ns));
	if (offset_ns < pipeline->clock.offset_ns) {
		uint64_t now_ns = stored_ns(pipeline, pipeline->settled_ns);

		neighbours_store_rest(pipeline->neighbours, pipeline->batch, now_ns);
		/* Local hits up to the drain's end have been reported, and are dropped with the rest. */
		flight_recorder_set_back(pipeline->recorder, stored_ns(pipeline, pipeline->reached_ns),
					 pipeline->reached_ns + (uint64_t)offset_ns);
	}
	stored_clock_step(&pipeline->clock, pipeline->settled_ns, offset_ns);
	rules_set_clock_offset(pipeline->rules, offset_ns);
	pipeline->spans.current.start_usec = pipeline_usec(pipeline, pipeline->settled_ns);
}

uint64_t pipeline_advance(struct pipeline *pipeline, uint64_t now_ns)
{
	uint64_t settled_ns = analysis_advance(pipeline->analysis, now_ns);

	pipeline->reached_ns = MAX(pipeline->reached_ns, now_ns);
	pipeline->settled_ns = MAX(pipeline->settled_ns, settled_ns);
	if (suspensions_end(&pipeline->suspensions, pipeline->reached_ns))
		follow_features(pipeline);
	rules_advance(pipeline->rules, pipeline->settled_ns);
	neighbours_store(pipeline->neighbours, pipeline->batch, stored_ns(pipeline, pipeline->settled_ns),
			 NEIGHBOURHOODS_AT_ONCE);
	return pipeline->settled_ns;
}

uint64_t pipeline_reached_ns(const struct pipeline *pipeline)
{
	return pipeline->reached_ns;
}

void pipeline_finish(struct pipeline *pipeline, uint64_t end_ns)
{
	if (pipeline->setup.from_capture)
		capture_doubts_record(pipeline->batch->facts, pipeline->analysis, pipeline->setup.traits,
				      &pipeline->setup.topology->possible, pipeline->latest_ns);
	record_waiting_work(pipeline);
	analysis_flush(pipeline->analysis);
	rules_flush(pipeline->rules, end_ns - MIN(end_ns, NSEC_PER_USEC));
	pipeline->settled_ns = MAX(pipeline->settled_ns, end_ns);
	neighbours_store_rest(pipeline->neighbours, pipeline->batch, stored_ns(pipeline, end_ns));
	pipeline->finished = true;
}

uint64_t pipeline_mark(struct pipeline *pipeline, uint64_t now_ns)
{
	return stored_clock_mark(&pipeline->clock, now_ns);
}

void pipeline_add_loss(struct pipeline *pipeline, enum hit_class class, unsigned int cpu, uint64_t from_ns,
		       uint64_t to_ns, uint64_t lost_events, uint64_t untraced)
{
	pipeline->events.lost[class] += lost_events;
	batch_add_loss(pipeline->batch,
		       &(struct batch_loss){ cpu, pipeline_usec(pipeline, from_ns),
					     pipeline_usec(pipeline, to_ns), lost_events, untraced, class });
}

void pipeline_add_interrupts(struct pipeline *pipeline, enum hit_class class, unsigned int cpu,
			     uint64_t time_ns, uint64_t counted)
{
	if (class == CLASS_LOCAL && !cpuset_has(&pipeline->spans.current.noise, cpu))
		counters_add_unrecorded(pipeline->counters, cpu, counted);
	batch_add_interrupts(pipeline->batch, class,
			     stored_clock_bucket_start(&pipeline->clock, time_ns - NSEC_PER_USEC), cpu,
			     counted);
}

void pipeline_add_own_ipis(struct pipeline *pipeline, unsigned int cpu, uint64_t time_ns, uint64_t count)
{
	struct hit hit = analysis_own_hit(pipeline->analysis);

	hit.time_ns = time_ns;
	hit.cpu = cpu;
	hit.isolated = cpuset_has(&pipeline->spans.current.isolated, cpu);
	if (!cpuset_has(pipeline_watched(pipeline), cpu))
		return;
	add_counted(pipeline, &hit, count, count);
	batch_add_interrupts(pipeline->batch, CLASS_SENT,
			     stored_clock_bucket_start(&pipeline->clock, time_ns), cpu, count);
}

static json_object *describe_status(const struct pipeline *pipeline)
{
	return status_describe(pipeline->setup.capabilities, pipeline->setup.config, &pipeline->spans.current,
			       &pipeline->events);
}

struct counts *pipeline_count(struct pipeline *pipeline)
{
	return counters_read(pipeline->counters, pipeline->batch, describe_status(pipeline),
			     pipeline->settled_ns, pipeline_usec(pipeline, pipeline->settled_ns));
}

struct recording *pipeline_take_recording(struct pipeline *pipeline)
{
	return flight_recorder_take(pipeline->recorder, NULL);
}

void pipeline_return_recording(struct pipeline *pipeline, struct recording *recording)
{
	for (size_t i = 0; recording && i < recording->n_wanted; i++)
		neighbours_want(pipeline->neighbours, &recording->wanted[i]);
	recording_release(recording);
}

bool pipeline_is_crowded(const struct pipeline *pipeline)
{
	return batch_is_large(pipeline->batch) || names_want_sweep(pipeline->names);
}

static void sweep_names(struct pipeline *pipeline)
{
	analysis_mark_names(pipeline->analysis);
	rules_mark_names(pipeline->rules);
	batch_mark_names(pipeline->batch);
	names_sweep(pipeline->names);
	flight_recorder_forget_names(pipeline->recorder);
}

struct batch *pipeline_take_batch(struct pipeline *pipeline)
{
	const struct config *config = pipeline->setup.config;
	uint64_t end_usec = pipeline_usec(pipeline, pipeline->settled_ns);
	struct batch *batch = pipeline->batch;

	follow_features(pipeline);
	/* A capture's features are known only at its end. */
	if (!pipeline->setup.from_capture || pipeline->finished)
		spans_record(&pipeline->spans, batch, end_usec);
	json_set(batch->facts, "status", describe_status(pipeline));
	record_waiting_work(pipeline);
	counters_add(pipeline->counters, batch);
	if (pipeline->setup.prunes)
		batch->retention = (struct retention){ end_usec, config->retention_ns / NSEC_PER_USEC,
						       config->max_database_bytes };
	if (names_want_sweep(pipeline->names))
		sweep_names(pipeline);
	batch->names_epoch = names_epoch(pipeline->names);
	pipeline->batch = batch_new();
	return batch;
}
