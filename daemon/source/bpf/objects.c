// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/objects.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MEMORY_PIN PINS_FOLDER "/memory"
#define BELL_PIN PINS_FOLDER "/bell"
/* Several grace periods. With nohz_full, no system call waits for one. */
#define UNPINNING_USEC 150000

static char *pin_of(const char *sort, const struct hook *hook)
{
	return xasprintf(PINS_FOLDER "/%s-%s-%s", sort, hook->tracepoint, hook->program);
}

void objects_init(struct objects *objects)
{
	memset(objects, -1, sizeof(*objects));
}

static void close_one(int *fd)
{
	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
}

void objects_close(struct objects *objects)
{
	FOREACH (link, objects->links)
		close_one(link);
	FOREACH (program, objects->programs)
		close_one(program);
	close_one(&objects->bell);
	close_one(&objects->memory);
}

int objects_check_pin_folder(struct error *error)
{
	struct statfs about;

	if (statfs("/sys/fs/bpf", &about) < 0 || (unsigned long)about.f_type != BPF_FS_MAGIC)
		return fail(error, -ENOENT, "the BPF file system is not mounted on /sys/fs/bpf");
	return 0;
}

bool objects_are_pinned(void)
{
	return access(PINS_FOLDER, F_OK) == 0;
}

static int open_pin(const char *path)
{
	int fd = bpf_obj_get(path);

	return MAX(fd, -1);
}

bool objects_open_pinned(struct objects *objects)
{
	objects->memory = open_pin(MEMORY_PIN);
	objects->bell = open_pin(BELL_PIN);
	HOOK_FOREACH (hook) {
		AUTO(string) program = pin_of("program", hook);
		AUTO(string) link = pin_of("link", hook);

		objects->programs[hook - hooks] = open_pin(program);
		objects->links[hook - hooks] = open_pin(link);
	}
	if (objects->memory < 0 || objects->bell < 0)
		objects_close(objects);
	return objects->memory >= 0;
}

static int pin(int fd, const char *path, struct error *error)
{
	if (fd >= 0 && bpf_obj_pin(fd, path) < 0 && errno != EEXIST)
		return fail(error, -errno, "cannot pin %s: %m", path);
	return 0;
}

/* The memory goes last, as the sign that all the rest is there. */
int objects_pin(const struct objects *objects, struct error *error)
{
	int r = 0;

	if (mkdir(PINS_FOLDER, 0700) < 0 && errno != EEXIST)
		return fail(error, -errno, "cannot make " PINS_FOLDER ": %m");
	HOOK_FOREACH (hook) {
		AUTO(string) program = pin_of("program", hook);
		AUTO(string) link = pin_of("link", hook);

		r = r ?: pin(objects->programs[hook - hooks], program, error) ?: pin(objects->links[hook - hooks], link, error);
	}
	return r ?: pin(objects->bell, BELL_PIN, error) ?: pin(objects->memory, MEMORY_PIN, error);
}

bool objects_have_attached(const struct objects *objects, enum hook_group group)
{
	bool any = false;

	HOOK_FOREACH (hook) {
		if (hook->group != group || objects->programs[hook - hooks] < 0)
			continue;
		if (objects->links[hook - hooks] < 0)
			return false;
		any = true;
	}
	return any;
}

int objects_attach(struct objects *objects, enum hook_group group, struct error *error)
{
	HOOK_FOREACH (hook) {
		int program = objects->programs[hook - hooks], *link = &objects->links[hook - hooks];

		if (hook->group != group || program < 0 || *link >= 0)
			continue;
		if ((*link = bpf_raw_tracepoint_open(hook->tracepoint, program)) < 0)
			return fail(error, -errno, "cannot attach to the tracepoint %s: %m",
				    hook->tracepoint);
	}
	return 0;
}

/*
 * The kernel lets go of a pin only after a grace period. Waiting for that makes the daemon's close() the one
 * that detaches, so that its IPIs come while the daemon counts them.
 */
static void await_unpinning(void)
{
	(void)usleep(UNPINNING_USEC);
}

void objects_detach(struct objects *objects, enum hook_group group)
{
	bool any = false;

	HOOK_FOREACH (hook) {
		AUTO(string) link = pin_of("link", hook);

		any |= hook->group == group && unlink(link) == 0;
	}
	if (any)
		await_unpinning();
	HOOK_FOREACH (hook)
		if (hook->group == group)
			close_one(&objects->links[hook - hooks]);
}

int objects_remove(struct objects *objects, struct error *error)
{
	DIR *folder = opendir(PINS_FOLDER);
	int r = 0;

	if (folder) {
		(void)unlink(MEMORY_PIN);
		for (const struct dirent *entry; (entry = readdir(folder));)
			(void)unlinkat(dirfd(folder), entry->d_name, 0);
		(void)closedir(folder);
		if (rmdir(PINS_FOLDER) < 0)
			r = fail(error, -errno, "cannot remove " PINS_FOLDER ": %m");
		await_unpinning();
	}
	objects_close(objects);
	return r;
}

uint64_t objects_count_skipped(const struct objects *objects, const struct hook *hook)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	if (objects->programs[hook - hooks] >= 0)
		(void)bpf_obj_get_info_by_fd(objects->programs[hook - hooks], &info, &size);
	return info.recursion_misses;
}
