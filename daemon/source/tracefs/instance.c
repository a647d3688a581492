// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/instance.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <tracefs.h>
#include <unistd.h>

#include "common/base/text.h"

struct instance {
	const char *mount_point, *name;
	/* Of the folder of all instances. */
	int lock_fd;
	struct tracefs_instance *handle;
	/* Opening any file of tracefs waits for a lock that another tracer can hold for ever. */
	int switch_fd, clock_fd;
	/* What tracing_cpumask has to say. */
	char *cpumask;
};

/* Each of them narrows what is traced unless it is empty. */
static const char *const pid_lists[] = { "set_event_pid", "set_event_notrace_pid" };

#define FIRST_NAME "ipid"

static const char *find_mount_point(void)
{
	/* The library allocates it anew for every call, and does not say who frees it. */
	static const char *mount_point;

	if (!mount_point)
		(void)tracefs_tracing_dir_is_mounted(false, &mount_point);
	return mount_point;
}

bool instance_was_left(void)
{
	AUTO(string) path = xasprintf("%s/instances/" FIRST_NAME, find_mount_point() ?: "");

	return access(path, F_OK) == 0;
}

int instance_lock(struct instance **ret, struct error *error)
{
	AUTO(instance) instance = NEW(struct instance, 1);

	instance->name = FIRST_NAME;
	instance->lock_fd = instance->switch_fd = instance->clock_fd = -1;
	tracefs_set_loglevel(TEP_LOG_NONE);
	tep_set_loglevel(TEP_LOG_NONE);
	if (!(instance->mount_point = find_mount_point()))
		return fail(error, -ENOENT,
			    "tracefs is not mounted; run: mount -t tracefs tracefs /sys/kernel/tracing");

	AUTO(string) path = xasprintf("%s/instances", instance->mount_point);

	instance->lock_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (instance->lock_fd < 0 || faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
		return fail(error, -EACCES, "cannot use %s: %m; %s", path,
			    errno == EROFS ? "mount tracefs writable"
					   : "run ipid as root, or replay a capture with --from");
	if (flock(instance->lock_fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK
			       ? fail(error, -EBUSY,
				      "another ipid is already running, as the service, in a container or "
				      "for an ipictl check; ask it "
				      "with ipictl, or run: systemctl stop ipid")
			       : fail(error, -EACCES,
				      "cannot lock %s: %m; an AppArmor or SELinux profile may forbid it",
				      path);
	*ret = TAKE(instance);
	return 0;
}

struct instance *instance_beside(const struct instance *first, const char *name)
{
	struct instance *instance = NEW(struct instance, 1);

	*instance = (struct instance){ .mount_point = first->mount_point,
				       .name = name,
				       .lock_fd = fcntl(first->lock_fd, F_DUPFD_CLOEXEC, 0),
				       .switch_fd = -1,
				       .clock_fd = -1 };
	return instance;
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
	free(instance->cpumask);
	free(instance);
}

const char *instance_mount_point(const struct instance *instance)
{
	return instance->mount_point;
}

bool instance_exists(const struct instance *instance)
{
	return faccessat(instance->lock_fd, instance->name, F_OK, 0) == 0;
}

int instance_make(struct instance *instance, struct error *error)
{
	close_files(instance);
	tracefs_instance_free(instance->handle);
	if (!(instance->handle = tracefs_instance_create(instance->name)))
		return fail(error, -EIO, "cannot make the tracefs instance %s: %m", instance->name);
	instance->switch_fd = instance_open_file(instance, "tracing_on");
	instance->clock_fd = instance_open_file(instance, "trace_clock");
	return 0;
}

int instance_remove(struct instance *instance, struct error *error)
{
	close_files(instance);
	if (unlinkat(instance->lock_fd, instance->name, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return 0;
	return fail(error, -EBUSY,
		    "cannot remove %s/instances/%s: %m; close its files, then run: ipid --cleanup",
		    instance->mount_point, instance->name);
}

int instance_open_file(const struct instance *instance, const char *file)
{
	return tracefs_instance_file_open(instance->handle, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

char *instance_read(const struct instance *instance, const char *file)
{
	return tracefs_instance_file_read(instance->handle, file, NULL);
}

bool instance_file_has(const struct instance *instance, const char *file, const char *part)
{
	AUTO(string) text = instance_read(instance, file);

	return text && strstr(text, part);
}

static int fail_to_write(const char *file, const char *text, struct error *error)
{
	return fail(error, -EIO, "cannot write '%.200s' to %s in tracefs: %m", text, file);
}

int instance_write(const struct instance *instance, const char *file, const char *text, struct error *error)
{
	return tracefs_instance_file_write(instance->handle, file, text) < 0
		       ? fail_to_write(file, text, error)
		       : 0;
}

void instance_make_writable(const struct instance *instance, const char *file)
{
	char *path = must(tracefs_instance_get_file(instance->handle, file));

	(void)chmod(path, 0640);
	tracefs_put_tracing_file(path);
}

int instance_append(const struct instance *instance, const char *file, const char *text, struct error *error)
{
	return tracefs_instance_file_append(instance->handle, file, text) < 0
		       ? fail_to_write(file, text, error)
		       : 0;
}

/* The kernel pads a mask to the number of its CPUs. */
static bool has_its_cpus(const struct instance *instance)
{
	AUTO(string) text = instance_read(instance, "tracing_cpumask");
	const char *found = text ? text_trim(text) : "?";

	return streq(found + strspn(found, "0,"), instance->cpumask + strspn(instance->cpumask, "0,"));
}

void instance_expect_cpus(struct instance *instance, const struct cpuset *cpus)
{
	free(instance->cpumask);
	instance->cpumask = cpuset_format_mask(cpus);
}

static int write_cpus(struct instance *instance, struct error *error)
{
	return has_its_cpus(instance) ? 0
				      : instance_write(instance, "tracing_cpumask", instance->cpumask, error);
}

int instance_set_cpus(struct instance *instance, const struct cpuset *cpus, struct error *error)
{
	/* Someone else's change stays, for the next check to find. */
	bool was_intact = has_its_cpus(instance);

	instance_expect_cpus(instance, cpus);
	return was_intact ? write_cpus(instance, error) : 0;
}

int instance_quick_check(const struct instance *instance, struct error *finding)
{
	char text[256];

	if (!read_again(instance->switch_fd, text, sizeof(text)) || *text != '1')
		return fail(finding, -ESTALE, "tracing_on is 0");
	if (!read_again(instance->clock_fd, text, sizeof(text)) || !strstr(text, "[mono]"))
		return fail(finding, -ESTALE, "trace_clock is not mono");
	return 0;
}

int instance_check(const struct instance *instance, struct error *finding)
{
	if (!has_its_cpus(instance))
		return fail(finding, -ESTALE, "tracing_cpumask has other CPUs");
	FOREACH (list, pid_lists)
		if (instance_file_has(instance, *list, "\n"))
			return fail(finding, -ESTALE, "%s is set", *list);
	return instance_quick_check(instance, finding);
}

/* Setting the clock also empties the buffers. */
int instance_halt_and_empty(struct instance *instance, struct error *error)
{
	int r = instance_write(instance, "tracing_on", "0", error)
			?: instance_write(instance, "trace_clock", "mono", error);

	FOREACH (list, pid_lists)
		if (instance_file_has(instance, *list, "\n"))
			(void)tracefs_instance_file_clear(instance->handle, *list);
	return r ?: write_cpus(instance, error);
}

int instance_resume(struct instance *instance, struct error *error)
{
	return instance_write(instance, "tracing_on", "1", error);
}
