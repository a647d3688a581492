// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/bpf.h"

#include <bpf/libbpf.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/vfs.h>

#include "common/base/times.h"
#include "daemon/core/log.h"
#include "daemon/source/bpf/copies.h"
#include "daemon/source/bpf/loader.h"
#include "daemon/source/bpf/memory.h"
#include "daemon/source/bpf/rings.h"
#include "daemon/source/tracefs/formats.h"
#include "daemon/source/tracefs/instance.h"

struct bpf_source {
	struct source base;
	/* Only for its lock, which daemons of every version and source take. */
	struct instance *instance;
	unsigned int n_cpus;
	struct source_setup setup;
	bool wants[N_HOOK_GROUPS];

	struct objects objects;
	struct memory memory;
	struct rings *rings;
	struct ring_buffer *bell;

	/* Several threads change what is watched. The loop reads only `may_ring`, without the lock. */
	pthread_mutex_t lock;
	struct watch watch;
	bool is_halted;
	bool may_ring[BPF_CPUS_MAX];
};

static struct bpf_source *bpf_of(struct source *source)
{
	return (struct bpf_source *)source;
}

static void apply_watch(struct bpf_source *source)
{
	memory_set_watch(source->memory.shared, source->is_halted ? &(struct watch){ 0 } : &source->watch);
}

static bool open_pinned(struct bpf_source *source)
{
	struct error unusable;

	if (objects_open_pinned(&source->objects) && objects_have_attached(&source->objects, HOOKS_ALWAYS) &&
	    memory_map(source->objects.memory, &source->memory, &unusable) == 0 &&
	    memory_is_usable(&source->memory, source->n_cpus))
		return true;
	memory_unmap(&source->memory);
	return false;
}

static void choose_groups(struct bpf_source *source, const struct config *config)
{
	struct features *features = &source->base.capabilities.features;
	bool has_cost = source->base.adopted && objects_have_attached(&source->objects, HOOKS_COST);
	bool may_switch = !source->base.adopted || (!source->setup.keeps_tracing && config->cost != has_cost);

	source->wants[HOOKS_ALWAYS] = true;
	source->wants[HOOKS_KVM] = source->wants[HOOKS_COST] = may_switch ? config->cost : has_cost;
	source->wants[HOOKS_NOISE] =
		may_switch ? config->cost && config->noise != NOISE_NO
			   : has_cost && objects_have_attached(&source->objects, HOOKS_NOISE);
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (!source->wants[HOOKS_COST] && feature_info[feature].costs_target)
			features_turn_off(features, feature,
					  config->cost ? "its events wait for a restart" : "Cost=no");
	if (!source->wants[HOOKS_NOISE])
		features_turn_off_local(features, "its events wait for a stop and a start");
}

static int adopt(struct source *base, const struct source_setup *setup, UNUSED struct error *error)
{
	struct bpf_source *source = bpf_of(base);

	source->setup = *setup;
	base->adopted = open_pinned(source);
	choose_groups(source, setup->config);
	return 0;
}

static int load_afresh(struct bpf_source *source, const struct topology *topology, struct error *error)
{
	struct memory_plan plan;

	memory_plan(topology, source->setup.config->buffer_bytes, &plan);

	int r = objects_remove(&source->objects, error)
		?: loader_load(source->setup.symbols, source->n_cpus, plan.bytes, &source->objects, error)
		?: memory_map(source->objects.memory, &source->memory, error);

	if (r == 0)
		memory_lay_out(source->memory.shared, &plan);
	return r;
}

/* KVM need not be there. Tracing that is adopted does without its hooks, unless others are attached anyway.
 */
static int switch_groups(struct bpf_source *source, struct error *error)
{
	bool attaches_others = !objects_have_attached(&source->objects, HOOKS_COST);
	int r = 0;

	for (enum hook_group group = 0; r == 0 && group < N_HOOK_GROUPS; group++)
		if (!source->wants[group])
			objects_detach(&source->objects, group);
		else if (group != HOOKS_KVM)
			r = objects_attach(&source->objects, group, error);
		else if (attaches_others)
			(void)objects_attach(&source->objects, group, error);
	source->base.has_kvm_events = objects_have_attached(&source->objects, HOOKS_KVM);
	return r ?: objects_pin(&source->objects, error);
}

/* To attach a program that is loaded takes no capability. */
static int add_kvm_events(struct source *base, struct error *error)
{
	struct bpf_source *source = bpf_of(base);

	return objects_attach(&source->objects, HOOKS_KVM, error) ?: objects_pin(&source->objects, error);
}

static int aim(struct source *base, const struct topology *topology, UNUSED struct error *error)
{
	struct bpf_source *source = bpf_of(base);

	pthread_mutex_lock(&source->lock);
	for (unsigned int cpu = 0; cpu < source->n_cpus; cpu++) {
		bool may_ring = cpuset_has(&topology->online, cpu) && !cpuset_has(&topology->watched, cpu) &&
				!cpuset_has(&topology->isolated, cpu);

		__atomic_store_n(&source->may_ring[cpu], may_ring, __ATOMIC_SEQ_CST);
		if (!may_ring)
			rings_clear_bell(source->rings, cpu);
	}
	source->watch.watched = topology->watched;
	source->watch.noise = source->wants[HOOKS_NOISE] ? topology->noise : (struct cpuset){ 0 };
	apply_watch(source);
	pthread_mutex_unlock(&source->lock);
	return 0;
}

static int ignore_ring(UNUSED void *context, UNUSED void *data, UNUSED size_t size)
{
	return 0;
}

static int start(struct source *base, const struct topology *topology, struct error *error)
{
	struct bpf_source *source = bpf_of(base);
	bool gains_cost = base->adopted && source->wants[HOOKS_COST] &&
			  !objects_have_attached(&source->objects, HOOKS_COST);
	int r = (base->adopted ? 0 : load_afresh(source, topology, error)) ?: switch_groups(source, error);

	if (r == 0 && !(source->bell = ring_buffer__new(source->objects.bell, ignore_ring, NULL, NULL)))
		r = fail(error, -errno, "cannot map the bell: %m");
	if (r < 0)
		return r;

	struct cpuset had_noise = memory_cpus_with(source->memory.shared, WATCH_NOISE);

	base->bell_fd = source->objects.bell;
	source->rings = rings_new(source->memory.shared);
	source->watch.costs = source->wants[HOOKS_COST];
	source->watch.stacks = source->setup.config->stacks;
	(void)aim(base, topology, error);
	if (gains_cost)
		base->capabilities.cost_since_ns = clock_ns(CLOCK_MONOTONIC);
	if (base->adopted && !cpuset_includes(&had_noise, &source->watch.noise))
		base->capabilities.noise_since_ns = clock_ns(CLOCK_MONOTONIC);
	return 0;
}

static struct drained drain(struct source *base, uint64_t watermark_ns, size_t budget, struct event_sink sink)
{
	return rings_drain(bpf_of(base)->rings, watermark_ns, budget, sink);
}

static bool set_bell(struct source *base)
{
	struct bpf_source *source = bpf_of(base);
	bool any = false;

	for (unsigned int cpu = 0; cpu < source->n_cpus; cpu++) {
		if (!__atomic_load_n(&source->may_ring[cpu], __ATOMIC_RELAXED))
			continue;
		rings_set_bell(source->rings, cpu);
		/* aim() may have cleared it just before. */
		if (__atomic_load_n(&source->may_ring[cpu], __ATOMIC_SEQ_CST))
			any = true;
		else
			rings_clear_bell(source->rings, cpu);
	}
	return any;
}

static void answer_bell(struct source *base)
{
	(void)ring_buffer__consume(bpf_of(base)->bell);
}

static void stop_reading(struct source *base)
{
	rings_stop_reading(bpf_of(base)->rings);
}

static bool count_lost(struct source *base, enum hit_class class, unsigned int cpu, uint64_t *ret)
{
	*ret = rings_count_lost(bpf_of(base)->rings, class, cpu);
	return true;
}

static uint64_t count_settled_loss(struct source *base, enum hit_class class, unsigned int cpu)
{
	return rings_count_settled_loss(bpf_of(base)->rings, class, cpu);
}

/* Nothing can detach a program whose link is open, so this only gathers what the kernel has skipped. */
static int quick_check(struct source *base, UNUSED struct error *finding)
{
	struct bpf_source *source = bpf_of(base);

	HOOK_FOREACH (hook) {
		uint64_t *reported = &source->memory.shared->reported_misses[hook - hooks];
		uint64_t skipped = hook->skippable ? objects_count_skipped(&source->objects, hook) : 0;

		if (skipped > *reported) {
			rings_note_skipped(source->rings, hook->skippable, skipped - *reported);
			*reported = skipped;
		}
	}
	rings_age_exposure(source->rings);
	copies_sweep(source->memory.shared, clock_ns(CLOCK_MONOTONIC));
	return 0;
}

static void copy_user_stacks(struct source *base, uint64_t per_second)
{
	copies_set_rate(bpf_of(base)->memory.shared, per_second);
}

static const struct user_copy *find_copy(struct source *base, uint64_t ticket, struct bytes *ret_cgroup)
{
	return copies_find(bpf_of(base)->memory.shared, ticket, ret_cgroup);
}

static void release_copy(struct source *base, uint64_t ticket, bool refuses_cgroup)
{
	copies_release(bpf_of(base)->memory.shared, ticket, refuses_cgroup);
}

static void read_afresh(struct source *base)
{
	rings_drop_unread(bpf_of(base)->rings);
}

static int take_stacks(struct source *base, const struct cpuset *cpus, UNUSED struct error *error)
{
	struct bpf_source *source = bpf_of(base);

	pthread_mutex_lock(&source->lock);
	source->watch.stacks = cpus;
	apply_watch(source);
	pthread_mutex_unlock(&source->lock);
	return 0;
}

static int check(struct source *base, struct error *finding)
{
	struct bpf_source *source = bpf_of(base);

	pthread_mutex_lock(&source->lock);

	bool is_intact = memory_has_watch(source->memory.shared, &source->watch);

	pthread_mutex_unlock(&source->lock);
	return is_intact ? 0 : fail(finding, -ESTALE, "its BPF map no longer has the CPUs that ipid watches");
}

static int set_halted(struct source *base, bool is_halted)
{
	struct bpf_source *source = bpf_of(base);

	pthread_mutex_lock(&source->lock);
	source->is_halted = is_halted;
	apply_watch(source);
	pthread_mutex_unlock(&source->lock);
	return 0;
}

static int repair(struct source *base, UNUSED struct error *error)
{
	return set_halted(base, true);
}

static int resume(struct source *base, UNUSED struct error *error)
{
	return set_halted(base, false);
}

static json_object *describe(struct source *base)
{
	const struct memory *memory = &bpf_of(base)->memory;
	struct cpuset watched = memory_cpus_with(memory->shared, WATCH_SENDS);
	AUTO(string) cpus = cpuset_format(&watched);
	AUTO(string) text = xasprintf("map %" PRIu32 " for CPUs %s", memory->map_id, cpus);
	json_object *description = json_new_object();

	json_set_text(description, "bpf", text);
	return description;
}

static void close_source(struct source *base, bool hand_over)
{
	struct bpf_source *source = bpf_of(base);
	struct error error;
	int r = 0;

	/* No one would answer it. */
	for (unsigned int cpu = 0; source->rings && cpu < source->n_cpus; cpu++)
		rings_clear_bell(source->rings, cpu);
	/* Someone may have removed the pins. */
	if (hand_over && source->rings)
		r = objects_pin(&source->objects, &error);
	ring_buffer__free(source->bell);
	rings_free(source->rings);
	memory_unmap(&source->memory);
	if (!hand_over && source->setup.config)
		r = objects_remove(&source->objects, &error);
	if (r < 0)
		log_line(LOG_WARNING, "%s", error.text);
	objects_close(&source->objects);
	instance_free(source->instance);
	pthread_mutex_destroy(&source->lock);
	free(source);
}

static const struct source_ops ops = {
	.adopt = adopt,
	.start = start,
	.drain = drain,
	.set_bell = set_bell,
	.answer_bell = answer_bell,
	.stop_reading = stop_reading,
	.count_lost = count_lost,
	.count_settled_loss = count_settled_loss,
	.quick_check = quick_check,
	.read_afresh = read_afresh,
	.copy_user_stacks = copy_user_stacks,
	.find_copy = find_copy,
	.release_copy = release_copy,
	.aim = aim,
	.add_kvm_events = add_kvm_events,
	.take_stacks = take_stacks,
	.describe = describe,
	.check = check,
	.repair = repair,
	.resume = resume,
	.close = close_source,
};

static int find_capabilities(struct capabilities *ret, struct error *error)
{
	struct tep_handle *formats = formats_read();
	struct dialect dialect = { 0 };
	bool has_queue_events =
		dialect_choose(formats, &dialect) && streq(dialect.capabilities.dialect, "csd");

	*ret = dialect.capabilities;
	ret->backend = BACKEND_BPF;
	ret->tells_tasks = ret->limits_stacks = ret->counts_unrecorded = true;
#ifndef __x86_64__
	features_turn_off(&ret->features, FEATURE_FAULTS, "this architecture has no tracepoint for them");
#endif
	dialect_clear(&dialect);
	tep_unref(formats);
	return has_queue_events
		       ? 0
		       : fail(error, -EOPNOTSUPP, "it needs the tracepoint csd_queue_cpu, of Linux 6.5");
}

static int check_machine(unsigned int n_cpus, struct error *error)
{
	struct statfs cgroups;

	if (n_cpus > BPF_CPUS_MAX)
		return fail(error, -EOPNOTSUPP, "it takes %d CPUs at most", BPF_CPUS_MAX);
	if (statfs("/sys/fs/cgroup", &cgroups) == 0 && cgroups.f_type == TMPFS_MAGIC)
		return fail(error, -EOPNOTSUPP, "it needs cgroup v2, and this machine has v1");
	return objects_check_pin_folder(error);
}

int source_open_bpf(unsigned int n_cpus, struct source **ret, struct error *error)
{
	struct bpf_source *source = NEW(struct bpf_source, 1);

	source->base.ops = &ops;
	source->n_cpus = n_cpus;
	objects_init(&source->objects);
	pthread_mutex_init(&source->lock, NULL);

	int r = instance_lock(&source->instance, error) ?: find_capabilities(&source->base.capabilities, error) ?: check_machine(n_cpus, error);

	if (r < 0)
		close_source(&source->base, false);
	else
		*ret = &source->base;
	return r;
}

bool source_left_bpf(void)
{
	return objects_are_pinned();
}

int source_check_bpf_layout(unsigned int n_cpus, struct error *error)
{
	struct objects objects;
	struct memory memory = { 0 };
	struct error ignored;

	objects_init(&objects);

	bool is_foreign = objects_open_pinned(&objects) &&
			  memory_map(objects.memory, &memory, &ignored) == 0 &&
			  !memory_is_usable(&memory, n_cpus);

	memory_unmap(&memory);
	objects_close(&objects);
	return is_foreign ? fail(error, -ESTALE,
				 "this version cannot take over the running BPF programs; restart ipid at a "
				 "quiet time, as loading new ones sends IPIs")
			  : 0;
}

int source_clean_up_bpf(struct error *error)
{
	struct objects objects;

	/* Links that are open here are detached before this returns. */
	objects_init(&objects);
	if (objects_are_pinned())
		(void)objects_open_pinned(&objects);
	return objects_remove(&objects, error);
}
