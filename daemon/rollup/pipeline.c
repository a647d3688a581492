// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/pipeline.h"

#include "common/base/times.h"
#include "daemon/alert/rulebook.h"
#include "daemon/rollup/counters.h"
#include "daemon/rollup/gaps.h"
#include "daemon/rollup/sampler.h"

/* Names of tasks and cgroups that are in use at one time. Further ones read as [other]. */
#define NAMES_MAX 65536
/* Late news of a hit has to find the bucket that counted it. */
#define MARKS_KEPT 256

struct pipeline {
	struct pipeline_setup setup;
	struct names *names;
	const char *other;
	struct analysis *analysis;
	struct rules *rules;
	struct rulebook *rulebook;
	struct sampler *sampler;
	struct gaps *gaps;
	struct seen_senders *seen_senders;
	struct counters *counters;
	struct batch *batch;

	/* Every event before the first is in, and every hit before the second is in a batch. */
	uint64_t reached_ns, settled_ns;
	/* The span of coverage that is growing, unless `paused`. */
	struct span span;
	bool paused;
	/* A ring, in time order. */
	uint64_t marks_usec[MARKS_KEPT];
	size_t n_marks;
	/* For a capture, whose loss is known only from its events: each CPU's latest event. */
	uint64_t *latest_ns;
	uint64_t events, lost_events;
};

uint64_t pipeline_usec(const struct pipeline *pipeline, uint64_t time_ns)
{
	return (time_ns + (uint64_t)pipeline->setup.clock_offset_ns) / NSEC_PER_USEC;
}

static uint64_t bucket_start(const struct pipeline *pipeline, uint64_t usec)
{
	uint64_t second = usec - usec % USEC_PER_SEC;

	for (size_t back = 1; back <= MIN(pipeline->n_marks, MARKS_KEPT); back++) {
		uint64_t mark = pipeline->marks_usec[(pipeline->n_marks - back) % MARKS_KEPT];

		if (mark <= usec)
			return MAX(mark, second);
	}
	return second;
}

static bool is_new_sender(struct pipeline *pipeline, const struct hit *hit)
{
	uint64_t digest = digest_sender(hit, digest_function(hit));
	bool is_new = seen_senders_add(pipeline->seen_senders, digest);

	if (is_new)
		batch_add_seen(pipeline->batch, digest);
	return is_new;
}

/* A hit that found no bucket still ends a gap and starts the next. */
static void add_times(struct gaps *gaps, struct histograms *histograms, const struct hit *hit,
		      unsigned int news)
{
	uint64_t gap_ns;

	if ((news & NEWS_HIT) && gaps_measure(gaps, hit->cpu, hit->time_ns, &gap_ns) && histograms)
		histogram_add(&histograms->of[MEASURE_GAP], gap_ns);
	for (enum measure measure = 0; histograms && measure < N_MEASURES; measure++)
		if ((news & NEWS_MEASURED(MEASURE_BIT(measure))) &&
		    (measure_info[measure].stored & IN_HISTOGRAMS))
			histogram_add(&histograms->of[measure], hit->ns[measure]);
}

/* The sampler's refusal holds for the rest of the minute, and a bucket lies within one. */
static bool is_kept_singly(struct pipeline *pipeline, struct batch_bucket *bucket, const struct hit *hit,
			   uint64_t usec)
{
	if (bucket && bucket->has_enough_singles)
		return false;
	if (sampler_admits(pipeline->sampler, hit, usec))
		return true;
	if (bucket)
		bucket->has_enough_singles = bucket->key.sender.field[FIELD_COMM] != pipeline->other;
	return false;
}

static void report_hit(void *context, const struct hit *hit, unsigned int news)
{
	struct pipeline *pipeline = context;
	uint64_t usec = pipeline_usec(pipeline, hit->time_ns);
	uint64_t stolen_ns = news & NEWS_COST ? hit->ns[MEASURE_STOLEN] : 0;
	struct bucket_key key = { bucket_start(pipeline, usec), hit->cpu, hit->isolated, hit->sender };
	struct totals totals = {
		.hits = !!(news & NEWS_HIT),
		.ipis = !!(news & NEWS_IPI),
		.first_usec = usec,
		.last_usec = usec,
		.stolen_ns = stolen_ns,
		.max_ns = stolen_ns,
		.pid = hit->pid,
		.tid = hit->tid,
		.has_cost = news & NEWS_COST,
	};
	struct batch_bucket *bucket = batch_add_hits(pipeline->batch, &key, &totals, pipeline->other);

	add_times(pipeline->gaps, bucket ? &bucket->histograms : NULL, hit, news);
	if (!(news & NEWS_HIT) || is_kept_singly(pipeline, bucket, hit, usec)) {
		struct single single = { *hit, news };

		single.hit.time_ns += (uint64_t)pipeline->setup.clock_offset_ns;
		batch_add_single(pipeline->batch, &single);
	}
	/* A sender can be new only with the first hit of its bucket. */
	if ((news & NEWS_HIT) && bucket && bucket->totals.hits == 1 && is_new_sender(pipeline, hit))
		news |= NEWS_NEW_SENDER;
	rules_handle(pipeline->rules, hit, news);
}

static void raise_alert(void *context, struct alert *alert)
{
	struct pipeline *pipeline = context;

	alert->time_usec = pipeline_usec(pipeline, alert->time_ns);
	batch_add_alert(pipeline->batch, alert);
	if (pipeline->setup.alerts.raise)
		pipeline->setup.alerts.raise(pipeline->setup.alerts.context, alert);
}

static void handle_event(void *context, const struct event *event)
{
	struct pipeline *pipeline = context;

	pipeline->events += event->type != EVENT_LOSS;
	/* A send is recorded on the sender's CPU, so loss on any CPU can hide hits on any other. */
	if (event->type == EVENT_LOSS)
		gaps_break(pipeline->gaps, &pipeline->span.watched, event->time_ns);
	if (pipeline->latest_ns) {
		if (event->type == EVENT_LOSS)
			pipeline_add_loss(pipeline, event->cpu,
					  pipeline->latest_ns[event->cpu] ?: pipeline->setup.start_ns,
					  event->time_ns, event->flags ?: 1, 0);
		pipeline->latest_ns[event->cpu] = event->time_ns;
	} else if (event->type == EVENT_LOSS && event->token == LOSS_UNREADABLE) {
		pipeline_add_loss(pipeline, event->cpu, MIN(pipeline->reached_ns, event->time_ns),
				  event->time_ns, event->flags ?: 1, 0);
	}
	analysis_handle(pipeline->analysis, event);
}

struct pipeline *pipeline_new(const struct pipeline_setup *setup)
{
	struct pipeline *pipeline = NEW(struct pipeline, 1);
	unsigned int n_cpus = cpuset_end(&setup->topology->possible);

	pipeline->setup = *setup;
	pipeline->names = names_new(NAMES_MAX);
	pipeline->other = names_pin(pipeline->names, NAME_OTHER);
	pipeline->analysis = analysis_new(pipeline->names, setup->host, setup->dialect->send_meaning, n_cpus,
					  (struct hit_sink){ report_hit, pipeline });
	pipeline->rules = rules_new(n_cpus, (struct alert_sink){ raise_alert, pipeline });
	pipeline->rulebook = rulebook_new(pipeline->rules, n_cpus);
	pipeline->sampler = sampler_new();
	pipeline->gaps = gaps_new(n_cpus);
	pipeline->seen_senders = seen_senders_new();
	pipeline->counters = counters_new(setup->start_ns, pipeline_usec(pipeline, setup->start_ns));
	analysis_expect(pipeline->analysis, !setup->from_capture && dialect_has(setup->dialect, FEATURE_COST),
			dialect_has(setup->dialect, FEATURE_OSNOISE));
	pipeline->batch = batch_new();
	pipeline->latest_ns = setup->from_capture ? NEW(uint64_t, n_cpus) : NULL;
	pipeline->reached_ns = pipeline->settled_ns = setup->start_ns;
	pipeline->span.start_usec = pipeline_usec(pipeline, setup->start_ns);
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
	seen_senders_free(pipeline->seen_senders);
	gaps_free(pipeline->gaps);
	sampler_free(pipeline->sampler);
	rules_free(pipeline->rules);
	rulebook_free(pipeline->rulebook);
	analysis_free(pipeline->analysis);
	names_free(pipeline->names);
	free(pipeline->latest_ns);
	free(pipeline);
}

struct event_sink pipeline_sink(struct pipeline *pipeline)
{
	return (struct event_sink){ handle_event, pipeline };
}

struct analysis *pipeline_analysis(struct pipeline *pipeline)
{
	return pipeline->analysis;
}

struct seen_senders *pipeline_seen_senders(struct pipeline *pipeline)
{
	return pipeline->seen_senders;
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

void pipeline_set_config(struct pipeline *pipeline, const struct config *config)
{
	pipeline->setup.config = config;
	rulebook_set_config(pipeline->rulebook, config);
	record_rules(pipeline);
	analysis_set_causes(pipeline->analysis, config->causes);
	if (config->causes)
		json_set(pipeline->batch->facts, "causes", causes_describe(config->causes));
}

static void record_span(struct pipeline *pipeline, uint64_t end_ns)
{
	pipeline->span.features = pipeline->setup.dialect->features;
	pipeline->span.end_usec = pipeline_usec(pipeline, end_ns);
	if (!pipeline->paused)
		batch_add_span(pipeline->batch, &pipeline->span);
}

void pipeline_pause(struct pipeline *pipeline, uint64_t since_ns)
{
	uint64_t end_usec = pipeline_usec(pipeline, MIN(since_ns, pipeline->settled_ns));

	/* An empty span would be left out, and so not correct what is stored of this one. */
	pipeline->span.end_usec = MAX(end_usec, pipeline->span.start_usec + 1);
	batch_add_span(pipeline->batch, &pipeline->span);
	pipeline->paused = true;
	counters_pause(pipeline->counters, MIN(since_ns, pipeline->settled_ns), end_usec);
}

void pipeline_resume(struct pipeline *pipeline, uint64_t now_ns)
{
	pipeline->paused = false;
	counters_resume(pipeline->counters, now_ns);
	pipeline->span.start_usec = pipeline_usec(pipeline, now_ns);
	CPUSET_FOREACH (cpu, &pipeline->setup.topology->possible)
		handle_event(pipeline, &(struct event){ .type = EVENT_LOSS, .cpu = cpu, .time_ns = now_ns });
}

void pipeline_set_topology(struct pipeline *pipeline, const struct topology *topology)
{
	struct cpuset added = topology->watched;

	cpuset_subtract(&added, &pipeline->span.watched);
	gaps_break(pipeline->gaps, &added, pipeline->reached_ns);
	record_span(pipeline, pipeline->reached_ns);
	pipeline->span.start_usec = MAX(pipeline->span.start_usec, pipeline->span.end_usec);
	pipeline->span.watched = topology->watched;
	pipeline->span.isolated = topology->isolated;
	analysis_set_cpus(pipeline->analysis, &topology->watched, &topology->isolated);
	rules_set_any_isolated(pipeline->rules, !cpuset_is_empty(&topology->isolated));
	counters_set_topology(pipeline->counters, topology);
	if (!pipeline->batch->topology)
		pipeline->batch->topology = NEW(struct topology, 1);
	*pipeline->batch->topology = *topology;
}

void pipeline_set_clock_offset(struct pipeline *pipeline, int64_t offset_ns)
{
	record_span(pipeline, pipeline->settled_ns);
	pipeline->setup.clock_offset_ns = offset_ns;
	pipeline->span.start_usec = pipeline_usec(pipeline, pipeline->settled_ns);
	pipeline->n_marks = 0;
}

uint64_t pipeline_advance(struct pipeline *pipeline, uint64_t now_ns)
{
	uint64_t settled_ns = analysis_advance(pipeline->analysis, now_ns);

	pipeline->reached_ns = MAX(pipeline->reached_ns, now_ns);
	pipeline->settled_ns = MAX(pipeline->settled_ns, settled_ns);
	rules_advance(pipeline->rules, pipeline->settled_ns);
	return pipeline->settled_ns;
}

void pipeline_finish(struct pipeline *pipeline, uint64_t end_ns)
{
	analysis_flush(pipeline->analysis);
	rules_flush(pipeline->rules, end_ns - MIN(end_ns, NSEC_PER_USEC));
	pipeline->settled_ns = MAX(pipeline->settled_ns, end_ns);
}

uint64_t pipeline_mark(struct pipeline *pipeline, uint64_t now_ns)
{
	uint64_t usec = pipeline_usec(pipeline, now_ns + NSEC_PER_USEC - 1);

	pipeline->marks_usec[pipeline->n_marks++ % MARKS_KEPT] = usec;
	return usec * NSEC_PER_USEC - (uint64_t)pipeline->setup.clock_offset_ns;
}

void pipeline_add_loss(struct pipeline *pipeline, unsigned int cpu, uint64_t from_ns, uint64_t to_ns,
		       uint64_t lost_events, uint64_t untraced_ipis)
{
	pipeline->lost_events += lost_events;
	batch_add_loss(pipeline->batch,
		       &(struct batch_loss){ cpu, pipeline_usec(pipeline, from_ns),
					     pipeline_usec(pipeline, to_ns), lost_events, untraced_ipis });
}

void pipeline_add_interrupts(struct pipeline *pipeline, unsigned int cpu, uint64_t time_ns,
			     uint64_t kernel_ipis)
{
	batch_add_interrupts(pipeline->batch, bucket_start(pipeline, pipeline_usec(pipeline, time_ns) - 1),
			     cpu, kernel_ipis);
}

static json_object *describe_status(const struct pipeline *pipeline)
{
	json_object *status = json_new_object();
	AUTO(string) watched = cpuset_format(&pipeline->span.watched);
	AUTO(string) isolated = cpuset_format(&pipeline->span.isolated);

	json_set_text(status, "version", IPID_VERSION);
	dialect_describe(pipeline->setup.dialect, status);
	json_set_text(status, "watched_cpus", watched);
	json_set_text(status, "isolated_cpus", isolated);
	json_set_number(status, "events", pipeline->events);
	json_set_number(status, "lost_events", pipeline->lost_events);
	return status;
}

struct counts *pipeline_count(struct pipeline *pipeline)
{
	return counters_read(pipeline->counters, pipeline->batch, describe_status(pipeline),
			     pipeline->settled_ns, pipeline_usec(pipeline, pipeline->settled_ns));
}

bool pipeline_is_crowded(const struct pipeline *pipeline)
{
	return batch_is_large(pipeline->batch) || names_want_sweep(pipeline->names);
}

struct batch *pipeline_take_batch(struct pipeline *pipeline)
{
	struct batch *batch = pipeline->batch;

	record_span(pipeline, pipeline->settled_ns);
	json_set(batch->facts, "status", describe_status(pipeline));
	counters_add(pipeline->counters, batch);
	if (pipeline->setup.prunes)
		batch->retention = (struct retention){ pipeline->span.end_usec,
						       pipeline->setup.config->retention_ns / NSEC_PER_USEC,
						       pipeline->setup.config->max_database_bytes };
	if (names_want_sweep(pipeline->names)) {
		analysis_mark_names(pipeline->analysis);
		rules_mark_names(pipeline->rules);
		batch_mark_names(batch);
		names_sweep(pipeline->names);
	}
	pipeline->batch = batch_new();
	return batch;
}
