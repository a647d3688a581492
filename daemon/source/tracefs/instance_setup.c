// SPDX-License-Identifier: GPL-2.0-or-later
/* The instance's events, filters, triggers and buffers: set, checked, and set again. */
#include "daemon/source/tracefs/instance_internal.h"

#include <unistd.h>

#include "common/base/text.h"
#include "daemon/core/log.h"
#include "daemon/source/tracefs/filters.h"

#define AUTO_BUFFER_MAX_KB 8192U
#define AUTO_BUFFER_TOTAL_KB 65536U
#define KERNEL_DEFAULT_BUFFER_KB 1410U

/* Each of them narrows what is traced unless it is empty. */
static const char *const pid_lists[] = { "set_event_pid", "set_event_notrace_pid" };

static bool file_has(const struct instance *instance, const char *file, const char *part)
{
	AUTO(string) text = tracefs_instance_file_read(instance->handle, file, NULL);

	return text && strstr(text, part);
}

static int write_file(struct instance *instance, const char *file, const char *text, struct error *error)
{
	if (tracefs_instance_file_write(instance->handle, file, text) < 0)
		return fail(error, -EIO, "cannot write '%s' to %s in tracefs: %m", text, file);
	return 0;
}

static bool is_wanted(const struct instance *instance, const struct event_spec *spec)
{
	return dialect_has(&instance->dialect, spec->feature) && dialect_has_event(&instance->dialect, spec);
}

/* Each change costs every CPU some IPIs, so an event that is as it should be is left alone. */
static int switch_events(struct instance *instance, enum feature first, enum feature last,
			 struct error *error)
{
	for (enum feature feature = first; feature <= last; feature++)
		for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs;
		     spec++) {
			AUTO(string) file = xasprintf("events/%s/%s/enable", spec->system, spec->name);
			bool wanted = is_wanted(instance, spec);

			if (spec->feature != feature || !tracefs_file_exists(instance->handle, file) ||
			    file_has(instance, file, "1") == wanted)
				continue;
			instance->adopted &= !wanted || feature_info[feature].costs_target;

			int r = write_file(instance, file, wanted ? "1" : "0", error);

			if (r < 0)
				return r;
		}
	return 0;
}

/* NULL is none. */
static bool set_filter(struct instance *instance, const struct event_spec *spec, const char *filter)
{
	char **kept = &instance->filters[spec - event_specs];

	pthread_mutex_lock(&instance->filters_lock);

	bool accepted = tracefs_event_file_write(instance->handle, spec->system, spec->name, "filter",
						 filter ?: "0") >= 0;

	if (accepted) {
		free(*kept);
		*kept = filter ? xstrdup(filter) : NULL;
	}
	pthread_mutex_unlock(&instance->filters_lock);
	return accepted;
}

static int aim_event(struct instance *instance, const struct event_spec *spec, const struct cpuset *cpus,
		     struct error *error)
{
	for (enum filter_form form = 0; form < N_FILTER_FORMS; form++) {
		AUTO(string) filter = filter_for(spec, cpus, form);

		if (filter && set_filter(instance, spec, filter))
			return 0;
	}
	return fail(error, -EIO, "cannot set the filter of %s:%s: %m", spec->system, spec->name);
}

int instance_aim(struct instance *instance, const struct cpuset *watched, struct error *error)
{
	/* With Cost=no, kworkers are followed only where that does not trace a watched CPU, if there is such
	 * a place. */
	struct cpuset workers = instance->possible;
	int r = 0;

	if (!dialect_has(&instance->dialect, FEATURE_COST) && !cpuset_equal(watched, &workers))
		cpuset_subtract(&workers, watched);
	for (const struct event_spec *spec = event_specs; r == 0 && spec < event_specs + n_event_specs;
	     spec++) {
		bool follows_kworker = spec->type == EVENT_WORK_START || spec->type == EVENT_WORK_END;

		/* A filter that passes everything still costs each event a copy. */
		if (follows_kworker && dialect_has(&instance->dialect, FEATURE_COST) &&
		    is_wanted(instance, spec))
			(void)set_filter(instance, spec, NULL);
		else if (spec->scope != SCOPE_EVERYWHERE && is_wanted(instance, spec))
			r = aim_event(instance, spec, follows_kworker ? &workers : watched, error);
	}
	return r;
}

/* Timers are many, and only those of delayed work are of use. */
static void filter_by_function(struct instance *instance, const struct kallsyms *symbols)
{
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++) {
		if (!spec->only_function || !is_wanted(instance, spec))
			continue;

		uint64_t address = kallsyms_address_of(symbols, spec->only_function);
		AUTO(string) filter = xasprintf("%s == 0x%" PRIx64, spec->field[SLOT_FUNCTION], address);

		if (!address || !set_filter(instance, spec, filter))
			features_turn_off(&instance->dialect.features, spec->feature, "%s cannot be filtered",
					  spec->name);
	}
}

int instance_take_stacks(struct instance *instance, const struct cpuset *watched, struct error *error)
{
	int result = 0;

	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++) {
		bool accepted = !watched;

		if (!event_spec_makes_hits(spec) || !dialect_has_event(&instance->dialect, spec))
			continue;
		(void)tracefs_event_file_append(instance->handle, spec->system, spec->name, "trigger",
						"!stacktrace");
		for (enum filter_form form = 0; !accepted && form < N_FILTER_FORMS; form++) {
			AUTO(string) trigger =
				stack_trigger_for(spec, watched, form, instance->queue_handler);

			accepted = trigger && tracefs_event_file_append(instance->handle, spec->system,
									spec->name, "trigger", trigger) >= 0;
		}
		if (!accepted)
			result = fail(error, -EIO, "cannot take the stacks of %s:%s: %m", spec->system,
				      spec->name);
	}
	return result;
}

void instance_describe_stacks(struct instance *instance, bool wanted)
{
	if (after_prefix(instance->dialect.features.missing[FEATURE_STACKS], "Stacks=no"))
		features_turn_on(&instance->dialect.features, FEATURE_STACKS);
	if (!wanted)
		features_turn_off(&instance->dialect.features, FEATURE_STACKS, "Stacks=no");
}

/* Resizing a buffer waits for its CPU, which a real-time task may never give up. Senders need the room. */
static void plan_buffers(struct instance *instance, const struct config *config,
			 const struct topology *topology)
{
	struct cpuset senders = topology->online;

	cpuset_subtract(&senders, &topology->isolated);
	if (!cpuset_equal(&topology->watched, &topology->possible))
		cpuset_subtract(&senders, &topology->watched);

	uint64_t share_kb = AUTO_BUFFER_TOTAL_KB / MAX(cpuset_count(&senders), 1);
	uint64_t kb = config->buffer_bytes / 1024 ?: MIN(share_kb, AUTO_BUFFER_MAX_KB);

	/* Where all CPUs are watched and none is isolated, any of them may run a real-time task. */
	if (!config->buffer_bytes &&
	    (kb <= KERNEL_DEFAULT_BUFFER_KB || cpuset_equal(&senders, &topology->online)))
		return;
	instance->senders = senders;
	instance->sender_buffer_kb = kb;
}

static void size_buffers(struct instance *instance)
{
	uint64_t kb = instance->sender_buffer_kb;

	CPUSET_FOREACH (cpu, &instance->senders)
		if (tracefs_instance_set_buffer_size(instance->handle, kb, (int)cpu) < 0)
			log_line(LOG_WARNING, "cannot give CPU %u a trace buffer of %" PRIu64 " KiB: %m", cpu,
				 kb);
}

int instance_glance(const struct instance *instance, struct error *finding)
{
	char text[256];

	if (!read_again(instance->switch_fd, text, sizeof(text)) || *text != '1')
		return fail(finding, -ESTALE, "tracing_on is 0");
	if (!read_again(instance->clock_fd, text, sizeof(text)) || !strstr(text, "[mono]"))
		return fail(finding, -ESTALE, "trace_clock is not mono");
	return 0;
}

static int inspect_switches(const struct instance *instance, struct error *finding)
{
	if (!file_has(instance, "tracing_cpumask", instance->cpumask))
		return fail(finding, -ESTALE, "tracing_cpumask leaves out CPUs");
	FOREACH (list, pid_lists)
		if (file_has(instance, *list, "\n"))
			return fail(finding, -ESTALE, "%s is set", *list);
	return instance_glance(instance, finding);
}

/* Setting the clock also empties the buffers. */
static int halt_and_empty(struct instance *instance, struct error *error)
{
	int r = write_file(instance, "tracing_on", "0", error)
			?: write_file(instance, "trace_clock", "mono", error);

	FOREACH (list, pid_lists)
		if (file_has(instance, *list, "\n"))
			(void)tracefs_instance_file_clear(instance->handle, *list);
	if (r == 0 && !file_has(instance, "tracing_cpumask", instance->cpumask))
		r = write_file(instance, "tracing_cpumask", instance->cpumask, error);
	return r;
}

/* As the kernel prints a mask: in groups of 32 CPUs, the first of them no wider than it needs to be. */
static char *format_mask(const struct cpuset *cpus)
{
	char *text = NULL;

	for (unsigned int digit = (cpuset_end(cpus) + 3) / 4; digit-- > 0;) {
		unsigned int value = 0;

		for (unsigned int bit = 0; bit < 4; bit++)
			value |= (unsigned int)cpuset_has(cpus, 4 * digit + bit) << bit;
		append(&text, "%x%s", value, digit && digit % 8 == 0 ? "," : "");
	}
	return text;
}

int instance_start(struct instance *instance, const struct config *config, const struct topology *topology,
		   const struct kallsyms *symbols, struct error *error)
{
	int r;

	instance->possible = topology->possible;
	for (enum feature feature = 0; !config->cost && feature_info[feature].costs_target; feature++)
		features_turn_off(&instance->dialect.features, feature, "Cost=no");
	if (!(instance->handle = tracefs_instance_create(INSTANCE_NAME)))
		return fail(error, -EIO, "cannot make the tracefs instance " INSTANCE_NAME ": %m");
	instance->switch_fd = instance_open_file(instance, "tracing_on");
	instance->clock_fd = instance_open_file(instance, "trace_clock");
	instance->cpumask = format_mask(&topology->possible);
	instance->adopted =
		!tracefs_instance_is_new(instance->handle) && inspect_switches(instance, error) == 0;
	if (!instance->adopted && (r = halt_and_empty(instance, error)) < 0)
		return r;
	plan_buffers(instance, config, topology);
	if (!instance->adopted || config->buffer_bytes)
		size_buffers(instance);
	instance->queue_handler = kallsyms_address_of(symbols, "generic_smp_call_function_single_interrupt");
	filter_by_function(instance, symbols);
	if ((r = instance_aim(instance, &topology->watched, error)) < 0)
		return r;
	return switch_events(instance, 0, FEATURE_SENDS, error) ?: instance_resume(instance, error);
}

int instance_start_rest(struct instance *instance, struct error *error)
{
	return switch_events(instance, FEATURE_SENDS + 1, N_FEATURES - 1, error);
}

/* Stacks come by a trigger. */
static bool is_switched_on(const struct instance *instance, const struct event_spec *spec)
{
	return spec->type != EVENT_STACK && is_wanted(instance, spec);
}

static bool has_its_filter(struct instance *instance, const struct event_spec *spec)
{
	pthread_mutex_lock(&instance->filters_lock);

	const char *given = instance->filters[spec - event_specs];
	AUTO(string) found =
		tracefs_event_file_read(instance->handle, spec->system, spec->name, "filter", NULL);
	bool same = found && streq(text_trim(found), given ?: "none");

	pthread_mutex_unlock(&instance->filters_lock);
	return same;
}

int instance_inspect(struct instance *instance, struct error *finding)
{
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++) {
		AUTO(string) file = xasprintf("events/%s/%s/enable", spec->system, spec->name);

		if (!is_switched_on(instance, spec))
			continue;
		if (!file_has(instance, file, "1"))
			return fail(finding, -ESTALE, "%s:%s is off", spec->system, spec->name);
		if (!has_its_filter(instance, spec))
			return fail(finding, -ESTALE, "%s:%s has another filter", spec->system, spec->name);
	}
	return inspect_switches(instance, finding);
}

static int restore_filters(struct instance *instance, struct error *error)
{
	int r = 0;

	pthread_mutex_lock(&instance->filters_lock);
	for (const struct event_spec *spec = event_specs; r == 0 && spec < event_specs + n_event_specs;
	     spec++) {
		AUTO(string) file = xasprintf("events/%s/%s/filter", spec->system, spec->name);

		if (is_switched_on(instance, spec))
			r = write_file(instance, file, instance->filters[spec - event_specs] ?: "0", error);
	}
	pthread_mutex_unlock(&instance->filters_lock);
	return r;
}

int instance_repair(struct instance *instance, struct error *error)
{
	int r = halt_and_empty(instance, error)
			?: instance->uses_probes ? instance_renew_probes(instance, error)
						 : 0;

	size_buffers(instance);
	if (r == 0)
		r = restore_filters(instance, error) ?: switch_events(instance, 0, N_FEATURES - 1, error);
	return r < 0 ? fail_within(error, r, "Tracing cannot be set up again") : 0;
}

int instance_resume(struct instance *instance, struct error *error)
{
	return write_file(instance, "tracing_on", "1", error);
}
