// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/instance.h"

#include <fcntl.h>
#include <sys/file.h>
#include <tracefs.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/source/filters.h"
#include "daemon/source/probes.h"

#define INSTANCE_NAME "ipid"
#define AUTO_BUFFER_MAX_KB 8192U
#define AUTO_BUFFER_TOTAL_KB 65536U
#define KERNEL_DEFAULT_BUFFER_KB 1410U

struct instance {
	const char *tracefs;
	int lock_fd;
	struct tep_handle *formats;
	struct dialect dialect;
	/* NULL until started. */
	struct tracefs_instance *handle;
	struct cpuset possible;
	bool adopted;
	/* The address of generic_smp_call_function_single_interrupt(), or 0. */
	uint64_t queue_handler;
	bool uses_probes;
};

static int find_and_lock(struct instance *instance, struct error *error)
{
	/* The library allocates it anew for every call, and does not say who frees it. */
	static const char *mount_point;

	tracefs_set_loglevel(TEP_LOG_NONE);
	tep_set_loglevel(TEP_LOG_NONE);
	if (!mount_point)
		(void)tracefs_tracing_dir_is_mounted(false, &mount_point);
	if (!(instance->tracefs = mount_point))
		return fail(error, -ENOENT,
			    "tracefs is not mounted; run: mount -t tracefs tracefs /sys/kernel/tracing");

	AUTO(string) path = xasprintf("%s/instances", instance->tracefs);

	instance->lock_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (instance->lock_fd < 0 || faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
		return fail(error, -EACCES, "cannot use %s: %m; %s", path,
			    errno == EROFS ? "mount tracefs writable"
					   : "run ipid as root, or replay a capture with --from");
	if (flock(instance->lock_fd, LOCK_EX | LOCK_NB) < 0)
		return fail(
			error, -EBUSY,
			"another ipid is already running; ask it with ipictl, or run: systemctl stop ipid");
	return 0;
}

/* Only the events that ipid uses: all of a kernel's formats would take megabytes. */
static void read_formats(struct instance *instance)
{
	/* arm64 names an IPI by the address of a text. */
	AUTO(string) texts = tracefs_instance_file_read(NULL, "printk_formats", NULL);

	tep_free(instance->formats);
	instance->formats = must(tep_alloc());
	if (texts)
		(void)tep_parse_printk_formats(instance->formats, texts);
	tep_set_long_size(instance->formats, sizeof(long));
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++) {
		int size = 0;
		AUTO(string) text = tracefs_event_file_read(NULL, spec->system, spec->name, "format", &size);

		if (text)
			(void)tep_parse_event(instance->formats, text, (unsigned long)size, spec->system);
	}
}

static int fall_back_on_probes(struct instance *instance, unsigned int n_cpus, struct error *error)
{
	int r = probes_define(instance->tracefs, n_cpus, error);

	instance->uses_probes = true;
	if (r == 0) {
		read_formats(instance);
		if (dialect_choose(instance->formats, &instance->dialect) &&
		    dialect_has(&instance->dialect, FEATURE_SENDS))
			return 0;
		error_format(error, "its kprobes cannot be read");
	}

	struct error cause = *error;

	return fail(error, -EOPNOTSUPP,
		    "this kernel has no event for sending an IPI, and %.200s; use Linux 6.4 or later,"
		    " or apply the series in kernel-patch/ of ipid's source",
		    cause.text);
}

int instance_open(unsigned int n_cpus, struct instance **ret, struct error *error)
{
	AUTO(instance) instance = NEW(struct instance, 1);
	int r;

	instance->lock_fd = -1;
	if ((r = find_and_lock(instance, error)) < 0)
		return r;
	read_formats(instance);
	/* An earlier ipid may have left all of its probes, or only some. */
	if ((!dialect_choose(instance->formats, &instance->dialect) ||
	     streq(instance->dialect.name, "kprobe")) &&
	    (r = fall_back_on_probes(instance, n_cpus, error)) < 0)
		return r;
	*ret = TAKE(instance);
	return 0;
}

void instance_free(struct instance *instance)
{
	if (!instance)
		return;
	tracefs_instance_free(instance->handle);
	tep_free(instance->formats);
	if (instance->lock_fd >= 0)
		close(instance->lock_fd);
	free(instance);
}

static int remove_from_kernel(const struct instance *instance, struct error *error)
{
	if (unlinkat(instance->lock_fd, INSTANCE_NAME, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return probes_remove(instance->tracefs, error);
	return fail(error, -EBUSY,
		    "cannot remove %s/instances/" INSTANCE_NAME
		    ": %m; close its files, then run: ipid --cleanup",
		    instance->tracefs);
}

void instance_destroy(struct instance *instance)
{
	struct error error;

	if (instance && instance->handle && remove_from_kernel(instance, &error) < 0)
		log_line(LOG_WARNING, "%s", error.text);
	/* Probes that an instance left by an earlier ipid still uses stay with it. */
	if (instance && !instance->handle && instance->uses_probes)
		(void)probes_remove(instance->tracefs, &error);
	instance_free(instance);
}

int instance_clean_up(struct error *error)
{
	AUTO(instance) instance = NEW(struct instance, 1);

	instance->lock_fd = -1;
	return find_and_lock(instance, error) ?: remove_from_kernel(instance, error);
}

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
			instance->adopted &= !wanted || feature_is_on_target(feature);

			int r = write_file(instance, file, wanted ? "1" : "0", error);

			if (r < 0)
				return r;
		}
	return 0;
}

static int aim_event(struct instance *instance, const struct event_spec *spec, const struct cpuset *cpus,
		     struct error *error)
{
	for (enum filter_form form = 0; form < N_FILTER_FORMS; form++) {
		AUTO(string) filter = filter_for(spec, cpus, form);

		if (filter && tracefs_event_file_write(instance->handle, spec->system, spec->name, "filter",
						       filter) >= 0)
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

		if (spec->scope != SCOPE_EVERYWHERE && is_wanted(instance, spec))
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

		if (!address || tracefs_event_file_write(instance->handle, spec->system, spec->name, "filter",
							 filter) < 0)
			dialect_turn_off(&instance->dialect, spec->feature, "%s cannot be filtered",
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
	if (after_prefix(instance->dialect.missing[FEATURE_STACKS], "Stacks=no"))
		instance->dialect.missing[FEATURE_STACKS][0] = '\0';
	if (!wanted)
		dialect_turn_off(&instance->dialect, FEATURE_STACKS, "Stacks=no");
}

/* Resizing a buffer waits for its CPU, which a real-time task may never give up. Senders need the room. */
static void size_buffers(struct instance *instance, const struct config *config,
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
	CPUSET_FOREACH (cpu, &senders)
		if (tracefs_instance_set_buffer_size(instance->handle, kb, (int)cpu) < 0)
			log_line(LOG_WARNING, "cannot give CPU %u a trace buffer of %" PRIu64 " KiB: %m", cpu,
				 kb);
}

int instance_start(struct instance *instance, const struct config *config, const struct topology *topology,
		   const struct kallsyms *symbols, struct error *error)
{
	int r;

	instance->possible = topology->possible;
	for (enum feature feature = 0; !config->cost && feature_is_on_target(feature); feature++)
		dialect_turn_off(&instance->dialect, feature, "Cost=no");
	if (!(instance->handle = tracefs_instance_create(INSTANCE_NAME)))
		return fail(error, -EIO, "cannot make the tracefs instance " INSTANCE_NAME ": %m");
	instance->adopted = !tracefs_instance_is_new(instance->handle) &&
			    file_has(instance, "trace_clock", "[mono]") &&
			    file_has(instance, "tracing_on", "1");
	/* Setting the clock also empties the buffers. */
	if (!instance->adopted && ((r = write_file(instance, "tracing_on", "0", error)) < 0 ||
				   (r = write_file(instance, "trace_clock", "mono", error)) < 0))
		return r;
	if (!instance->adopted || config->buffer_bytes)
		size_buffers(instance, config, topology);
	instance->queue_handler = kallsyms_address_of(symbols, "generic_smp_call_function_single_interrupt");
	filter_by_function(instance, symbols);
	return instance_aim(instance, &topology->watched, error) ?: switch_events(instance, 0, FEATURE_SENDS, error) ?:
		write_file(instance, "tracing_on", "1", error);
}

int instance_start_rest(struct instance *instance, struct error *error)
{
	return switch_events(instance, FEATURE_SENDS + 1, N_FEATURES - 1, error);
}

bool instance_was_adopted(const struct instance *instance)
{
	return instance->adopted;
}

const struct dialect *instance_dialect(const struct instance *instance)
{
	return &instance->dialect;
}

struct tep_handle *instance_formats(const struct instance *instance)
{
	return instance->formats;
}

int instance_open_buffer(const struct instance *instance, unsigned int cpu)
{
	AUTO(string) file = xasprintf("per_cpu/cpu%u/trace_pipe_raw", cpu);

	return tracefs_instance_file_open(instance->handle, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool instance_read_lost(const struct instance *instance, unsigned int cpu, uint64_t *ret)
{
	static const char *const counters[] = { "\noverrun: ", "\ncommit overrun: ", "\ndropped events: " };
	AUTO(string) file = xasprintf("per_cpu/cpu%u/stats", cpu);
	AUTO(string) text = tracefs_instance_file_read(instance->handle, file, NULL);

	if (!text)
		return false;
	*ret = 0;
	FOREACH (counter, counters) {
		const char *line = strstr(text, *counter);

		*ret += line ? strtoull(line + strlen(*counter), NULL, 10) : 0;
	}
	return true;
}
