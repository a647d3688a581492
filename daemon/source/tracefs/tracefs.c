// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/tracefs.h"

#include <tracefs.h>

#include <stdatomic.h>

#include "common/base/times.h"
#include "common/machine/lockdown.h"
#include "daemon/core/log.h"
#include "daemon/source/tracefs/buffer_sizes.h"
#include "daemon/source/tracefs/buffers.h"
#include "daemon/source/tracefs/events.h"
#include "daemon/source/tracefs/formats.h"
#include "daemon/source/tracefs/kvm_events.h"
#include "daemon/source/tracefs/noise.h"
#include "daemon/source/tracefs/probes.h"

struct tracefs_source {
	struct source base;
	struct instance *instance;
	unsigned int n_cpus;
	struct tep_handle *formats;
	/* The kernel's printk_formats file, or NULL. */
	char *constant_texts;
	struct dialect dialect;
	bool uses_probes;

	/* From adopt() on. */
	struct buffer_sizes sizes;
	struct traced_events *events;
	struct buffers *buffers;

	struct noise *noise;
	bool has_noise;
	/* This start switches events anyway, so a few more IPIs for KVM's do no harm. */
	bool may_switch;

	/* Read after KVM was loaded. The loop has to know them before their events come. */
	struct tep_handle *_Atomic later_formats;
	atomic_bool knows_later_formats, has_kvm_events;
};

static struct tracefs_source *tracefs_of(struct source *source)
{
	return (struct tracefs_source *)source;
}

static void read_formats(struct tracefs_source *source)
{
	free(source->constant_texts);
	source->constant_texts = tracefs_instance_file_read(NULL, "printk_formats", NULL);
	tep_unref(source->formats);
	source->formats = formats_read();
}

/* Defines the kprobes that are missing, and reads all formats anew, as new probes have new ids. */
static int renew_probes(struct tracefs_source *source, struct error *error)
{
	int r = probes_define(instance_mount_point(source->instance), source->n_cpus, error);

	if (r == 0)
		read_formats(source);
	return r;
}

static int fall_back_on_probes(struct tracefs_source *source, struct error *error)
{
	source->uses_probes = true;
	if (renew_probes(source, error) == 0) {
		if (dialect_choose(source->formats, &source->dialect) &&
		    dialect_has(&source->dialect, FEATURE_SENDS))
			return 0;
		error_format(error, "its kprobes cannot be read");
	}

	struct error cause = *error;

	return fail(error, -EOPNOTSUPP,
		    "this kernel has no event for sending an IPI, and %.200s; use Linux 6.4 or later,"
		    " or apply the series in kernel-patch/ of ipid's source",
		    cause.text);
}

static int choose_dialect(struct tracefs_source *source, struct error *error)
{
	read_formats(source);
	/* An earlier ipid may have left all of its probes, or only some. */
	if (dialect_choose(source->formats, &source->dialect) && !dialect_uses_probes(&source->dialect))
		return 0;
	return fall_back_on_probes(source, error);
}

static int open_file(void *instance, const char *file)
{
	return instance_open_file(instance, file);
}

static bool is_off(const struct tracefs_source *source, const struct event_spec *spec)
{
	return spec->type != EVENT_STACK && !event_spec_is_in_second_instance(spec) &&
	       dialect_has_event(&source->dialect, spec) && !traced_event_is_on(source->instance, spec);
}

static void keep_to_running_events(struct tracefs_source *source, const struct config *config)
{
	EVENT_SPEC_FOREACH (spec) {
		bool is_unwanted = feature_info[spec->feature].costs_target && !config->cost;

		if (spec->feature != FEATURE_SENDS && event_spec_class(spec) == CLASS_SENT &&
		    is_off(source, spec))
			features_turn_off(&source->dialect.capabilities.features, spec->feature, "%s",
					  is_unwanted ? "Cost=no" : "its events wait for a restart");
	}
}

/* Of the first instance's events for one feature. */
static bool is_running(const struct tracefs_source *source, enum feature feature)
{
	EVENT_SPEC_FOREACH (spec)
		if (spec->feature == feature && is_off(source, spec))
			return false;
	return true;
}

/* Its events are switched only where others are anyway. With Noise=no, those that run get an empty mask. */
static void choose_noise(struct tracefs_source *source, const struct source_setup *setup, bool is_intact)
{
	struct features *features = &source->dialect.capabilities.features;
	bool runs = is_intact && is_running(source, FEATURE_PREEMPTIONS) &&
		    noise_is_running(source->noise, &source->dialect);

	source->may_switch = !is_intact || (!setup->keeps_tracing &&
					    setup->config->cost != is_running(source, FEATURE_COST));
	source->has_noise =
		source->may_switch ? setup->config->cost && setup->config->noise != NOISE_NO : runs;
	if (source->has_noise)
		return;
	features_turn_off_local(features,
				setup->config->cost ? "its events wait for a stop and a start" : "Cost=no");
	features_turn_off(features, FEATURE_VM_EXITS, "%s",
			  setup->config->cost ? "on tracefs it needs Noise=" : "Cost=no");
}

static int adopt(struct source *base, const struct source_setup *setup, struct error *error)
{
	struct tracefs_source *source = tracefs_of(base);
	const struct topology *topology = setup->topology;
	struct error finding;
	bool existed = instance_exists(source->instance);
	int r = instance_make(source->instance, error);

	if (r < 0)
		return r;

	instance_expect_cpus(source->instance, &topology->possible);
	bool is_intact = existed && instance_check(source->instance, &finding) == 0;

	/* The first release's tracing lacks them, and is still adopted. */
	if (is_intact && !is_running(source, FEATURE_KTHREAD_WORK))
		features_turn_off(&source->dialect.capabilities.features, FEATURE_KTHREAD_WORK,
				  "its events wait for a stop and a start");
	if (is_intact && setup->keeps_tracing)
		keep_to_running_events(source, setup->config);
	else if (!setup->config->cost)
		features_turn_off_cost(&source->dialect.capabilities.features);
	/* arm64's has other fields. */
	if (kvm_events_exist() && !event_set_has_type(&source->dialect.present, EVENT_GUEST_EXIT))
		features_turn_off(&source->dialect.capabilities.features, FEATURE_VM_EXITS,
				  "there is no usable event kvm:kvm_exit");
	choose_noise(source, setup, is_intact);
	source->events =
		traced_events_new(source->instance, &source->dialect, &topology->possible, setup->symbols);
	if (setup->keeps_tracing)
		traced_events_leave_unused_on(source->events);
	base->capabilities = source->dialect.capabilities;
	base->capabilities.backend = BACKEND_TRACEFS;
	features_turn_off(&base->capabilities.features, FEATURE_FAULTS, "only the BPF source sees them");
	features_turn_off(&base->capabilities.features, FEATURE_USER_STACKS,
			  "only the BPF source copies them");
	base->adopted = is_intact && traced_events_are_on(source->events, false);
	if (!base->adopted && (r = instance_halt_and_empty(source->instance, error)) < 0)
		return r;
	source->sizes = buffer_sizes_plan(setup->config, topology);
	source->sizes.seen = topology->online;
	if (!base->adopted || (setup->config->buffer_bytes && !setup->keeps_tracing))
		buffer_sizes_apply(&source->sizes, source->instance);
	return 0;
}

static int start_noise(struct tracefs_source *source, const struct topology *topology, struct error *error)
{
	if (!source->has_noise)
		return noise_remove(source->noise, error);
	int r = noise_start(source->noise, &source->dialect, topology, source->base.adopted, error);
	if (r == 0 && source->base.adopted)
		source->base.capabilities.noise_since_ns = clock_ns(CLOCK_MONOTONIC);
	if (r < 0 ||
	    (r = buffers_open_noise(source->buffers, open_file, noise_instance(source->noise), error)) < 0)
		return r;
	buffers_read_noise_of(source->buffers, &topology->noise);
	if ((source->may_switch || !source->base.adopted) &&
	    event_set_has_type(&source->dialect.present, EVENT_GUEST_EXIT))
		r = kvm_events_switch_on(noise_instance(source->noise), error);
	source->has_kvm_events = source->base.has_kvm_events =
		kvm_events_are_on(noise_instance(source->noise));
	return r;
}

static int start(struct source *base, const struct topology *topology, struct error *error)
{
	struct tracefs_source *source = tracefs_of(base);
	bool gains_cost = base->adopted && !traced_events_are_on(source->events, true);
	int r = traced_events_aim(source->events, &topology->watched, error)
			?: traced_events_switch(source->events, EVENTS_EARLY, error);

	if (r < 0)
		return r;
	if (gains_cost)
		base->capabilities.cost_since_ns = clock_ns(CLOCK_MONOTONIC);
	if ((r = buffers_open(open_file, source->instance, &topology->possible, &source->buffers, error)) < 0)
		return r;
	return start_noise(source, topology, error) ?: instance_resume(source->instance, error);
}

static void read_afresh(struct source *base)
{
	struct tracefs_source *source = tracefs_of(base);

	buffers_start(source->buffers, source->formats, source->constant_texts);
	if (source->later_formats)
		buffers_add_formats(source->buffers, source->later_formats);
}

static int start_rest(struct source *base, struct error *error)
{
	read_afresh(base);
	return traced_events_switch(tracefs_of(base)->events, EVENTS_LATE, error);
}

static struct drained drain(struct source *base, uint64_t watermark_ns, size_t budget, struct event_sink sink)
{
	struct tracefs_source *source = tracefs_of(base);

	if (source->later_formats && !source->knows_later_formats) {
		buffers_add_formats(source->buffers, source->later_formats);
		source->knows_later_formats = true;
	}
	return buffers_drain(source->buffers, watermark_ns, budget, sink);
}

static int add_kvm_events(struct source *base, struct error *error)
{
	struct tracefs_source *source = tracefs_of(base);

	if (!kvm_events_exist())
		return -ENOENT;
	if (!source->later_formats)
		source->later_formats = formats_read();
	if (!source->knows_later_formats)
		return -EAGAIN;

	int r = kvm_events_switch_on(noise_instance(source->noise), error);

	source->has_kvm_events = r == 0;
	return r;
}

static void stop_reading(struct source *base)
{
	buffers_stop_reading(tracefs_of(base)->buffers);
}

static bool count_lost(struct source *base, enum hit_class class, unsigned int cpu, uint64_t *ret)
{
	return buffers_count_lost(tracefs_of(base)->buffers, class, cpu, ret);
}

static int quick_check(struct source *base, struct error *finding)
{
	struct tracefs_source *source = tracefs_of(base);
	int r = instance_quick_check(source->instance, finding);

	return r == 0 && source->has_noise ? instance_quick_check(noise_instance(source->noise), finding) : r;
}

static int aim(struct source *base, const struct topology *topology, struct error *error)
{
	struct tracefs_source *source = tracefs_of(base);
	int r = traced_events_aim(source->events, &topology->watched, error);

	if (r < 0 || !source->has_noise)
		return r;
	buffers_read_noise_of(source->buffers, &topology->noise);
	return noise_aim(source->noise, topology, error);
}

static void add_online_cpus(struct source *base, const struct topology *topology)
{
	buffer_sizes_follow(&tracefs_of(base)->sizes, tracefs_of(base)->instance, topology);
}

static int take_stacks(struct source *base, const struct cpuset *cpus, struct error *error)
{
	return traced_events_take_stacks(tracefs_of(base)->events, cpus, error);
}

static json_object *describe(struct source *base)
{
	return traced_events_describe(tracefs_of(base)->events);
}

static int check(struct source *base, struct error *finding)
{
	struct tracefs_source *source = tracefs_of(base);

	int r = traced_events_check(source->events, finding) ?: instance_check(source->instance, finding);

	if (r == 0 && source->has_noise)
		r = noise_check(source->noise, finding);
	if (r == 0 && source->has_kvm_events && !kvm_events_are_on(noise_instance(source->noise)))
		r = fail(finding, -ESTALE, "an event of KVM is off");
	return r;
}

static int repair(struct source *base, struct error *error)
{
	struct tracefs_source *source = tracefs_of(base);
	int r = instance_halt_and_empty(source->instance, error);

	if (r == 0 && source->uses_probes)
		r = renew_probes(source, error);
	buffer_sizes_apply(&source->sizes, source->instance);
	if (r == 0)
		r = traced_events_repair(source->events, error);
	if (r == 0 && source->has_noise)
		r = noise_repair(source->noise, error);
	if (r == 0 && source->has_kvm_events)
		r = kvm_events_switch_on(noise_instance(source->noise), error);
	if (r >= 0)
		return 0;
	lockdown_explain(error);
	return fail_within(error, r, "Tracing cannot be set up again");
}

static int resume(struct source *base, struct error *error)
{
	struct tracefs_source *source = tracefs_of(base);
	int r = source->has_noise ? instance_resume(noise_instance(source->noise), error) : 0;

	return r ?: instance_resume(source->instance, error);
}

static int remove_from_kernel(struct instance *instance, struct noise *noise, struct error *error)
{
	int r = instance_remove(instance, error) ?: probes_remove(instance_mount_point(instance), error);

	return noise_remove(noise, error) ?: r;
}

static void close_source(struct source *base, bool hand_over)
{
	struct tracefs_source *source = tracefs_of(base);
	struct error error;

	/* The kernel does not remove an instance while one of its files is open. */
	buffers_free(source->buffers);
	if (!hand_over && source->events && remove_from_kernel(source->instance, source->noise, &error) < 0)
		log_line(LOG_WARNING, "%s", error.text);
	/* Probes that an instance left by an earlier ipid still uses stay with it. */
	if (!source->events && source->uses_probes)
		(void)probes_remove(instance_mount_point(source->instance), &error);
	traced_events_free(source->events);
	noise_free(source->noise);
	instance_free(source->instance);
	dialect_clear(&source->dialect);
	tep_unref(source->formats);
	tep_unref(source->later_formats);
	free(source->constant_texts);
	free(source);
}

static const struct source_ops ops = {
	.adopt = adopt,
	.start = start,
	.start_rest = start_rest,
	.drain = drain,
	.stop_reading = stop_reading,
	.count_lost = count_lost,
	.quick_check = quick_check,
	.read_afresh = read_afresh,
	.aim = aim,
	.add_online_cpus = add_online_cpus,
	.add_kvm_events = add_kvm_events,
	.take_stacks = take_stacks,
	.describe = describe,
	.check = check,
	.repair = repair,
	.resume = resume,
	.close = close_source,
};

int source_open_tracefs(unsigned int n_cpus, struct source **ret, struct error *error)
{
	struct tracefs_source *source = NEW(struct tracefs_source, 1);

	source->base.ops = &ops;
	source->base.capabilities.backend = BACKEND_TRACEFS;
	source->n_cpus = n_cpus;

	int r = instance_lock(&source->instance, error) ?: choose_dialect(source, error);

	if (r < 0) {
		close_source(&source->base, false);
		return r;
	}
	source->noise = noise_new(source->instance);
	*ret = &source->base;
	return 0;
}

bool source_left_tracefs(void)
{
	return instance_was_left();
}

int source_clean_up_tracefs(struct instance *instance, struct error *error)
{
	struct noise *noise = noise_new(instance);
	int r = remove_from_kernel(instance, noise, error);

	noise_free(noise);
	return r;
}
