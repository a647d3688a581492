// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/instance_internal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "daemon/core/log.h"
#include "daemon/source/tracefs/probes.h"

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
		return fail(error, -EBUSY,
			    "another ipid is already running, as the service or for an ipictl check; ask it "
			    "with ipictl, or run: systemctl stop ipid");
	return 0;
}

/* Only the events that ipid uses: all of a kernel's formats would take megabytes. */
static void read_formats(struct instance *instance)
{
	free(instance->constant_texts);
	instance->constant_texts = tracefs_instance_file_read(NULL, "printk_formats", NULL);
	tep_unref(instance->formats);
	instance->formats = must(tep_alloc());
	tep_set_long_size(instance->formats, sizeof(long));
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++) {
		int size = 0;
		AUTO(string) text = tracefs_event_file_read(NULL, spec->system, spec->name, "format", &size);

		if (text)
			(void)tep_parse_event(instance->formats, text, (unsigned long)size, spec->system);
	}
}

int instance_renew_probes(struct instance *instance, struct error *error)
{
	int r = probes_define(instance->tracefs, instance->n_cpus, error);

	if (r == 0)
		read_formats(instance);
	return r;
}

static int fall_back_on_probes(struct instance *instance, struct error *error)
{
	instance->uses_probes = true;
	if (instance_renew_probes(instance, error) == 0) {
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

static struct instance *instance_new(void)
{
	struct instance *instance = NEW(struct instance, 1);

	instance->lock_fd = instance->switch_fd = instance->clock_fd = -1;
	pthread_mutex_init(&instance->filters_lock, NULL);
	return instance;
}

int instance_open(unsigned int n_cpus, struct instance **ret, struct error *error)
{
	AUTO(instance) instance = instance_new();
	int r;

	instance->n_cpus = n_cpus;
	if ((r = find_and_lock(instance, error)) < 0)
		return r;
	read_formats(instance);
	/* An earlier ipid may have left all of its probes, or only some. */
	if ((!dialect_choose(instance->formats, &instance->dialect) ||
	     streq(instance->dialect.name, "kprobe")) &&
	    (r = fall_back_on_probes(instance, error)) < 0)
		return r;
	*ret = TAKE(instance);
	return 0;
}

static void close_files(struct instance *instance)
{
	close_fd(&instance->switch_fd);
	close_fd(&instance->clock_fd);
}

void instance_free(struct instance *instance)
{
	if (!instance)
		return;
	close_files(instance);
	close_fd(&instance->lock_fd);
	tracefs_instance_free(instance->handle);
	tep_unref(instance->formats);
	free(instance->constant_texts);
	FOREACH (filter, instance->filters)
		free(*filter);
	free(instance->cpumask);
	pthread_mutex_destroy(&instance->filters_lock);
	free(instance);
}

static int remove_from_kernel(struct instance *instance, struct error *error)
{
	close_files(instance);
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
	AUTO(instance) instance = instance_new();

	return find_and_lock(instance, error) ?: remove_from_kernel(instance, error);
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

const char *instance_constant_texts(const struct instance *instance)
{
	return instance->constant_texts;
}

int instance_open_file(const struct instance *instance, const char *file)
{
	return tracefs_instance_file_open(instance->handle, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int instance_open_buffer(const struct instance *instance, unsigned int cpu)
{
	AUTO(string) file = xasprintf("per_cpu/cpu%u/trace_pipe_raw", cpu);

	return instance_open_file(instance, file);
}
