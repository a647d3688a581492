// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/net_namespaces.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/doctor/host_state.h"
#include "common/base/json.h"
#include "common/base/text.h"

#define DEVICES "class/net/"
#define MASK_FILE "/rps_cpus"

struct survey {
	const char *root;
	queue_visitor *visit;
	void *context;
	dev_t own_sysfs;
	/* For the inode of each namespace, whether its queues were seen. */
	json_object *seen;
};

/* The process chooses what is mounted in its view, so no path may lead out of the sysfs. */
static bool read_mask(int sysfs, const char *path, struct cpuset *ret)
{
	struct open_how how = { .flags = O_RDONLY | O_CLOEXEC, .resolve = RESOLVE_BENEATH | RESOLVE_NO_XDEV };
	int fd = (int)syscall(SYS_openat2, sysfs, path, &how, sizeof(how));
	char text[CPUS_MAX / 2];
	bool is_read =
		fd >= 0 && read_again(fd, text, sizeof(text)) && cpuset_parse_mask(text_trim(text), ret);

	close_fd(&fd);
	return is_read;
}

static bool visit_queues(const struct survey *survey, unsigned int pid, int sysfs)
{
	AUTO(string) folder = xasprintf("/proc/self/fd/%d/", sysfs);
	AUTO(string) pattern = xasprintf("%s" DEVICES GLOB_ANY_NAME "/queues/rx-*" MASK_FILE, folder);
	glob_t found = { 0 };
	bool all_read = glob(pattern, GLOB_BRACE, NULL, &found) == 0;

	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *path = found.gl_pathv[i] + strlen(folder);
		struct cpuset mask;

		if (!read_mask(sysfs, path, &mask)) {
			all_read = false;
			continue;
		}
		path[strlen(path) - strlen(MASK_FILE)] = '\0';
		survey->visit(survey->context, pid, path + strlen(DEVICES), &mask);
	}
	globfree(&found);
	return all_read;
}

static bool visit_process(const struct survey *survey, unsigned int pid)
{
	AUTO(string) path = xasprintf("%s/proc/%u/root/sys", survey->root, pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct statfs system;
	struct stat status;
	bool is_seen = fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == SYSFS_MAGIC &&
		       fstat(fd, &status) == 0 && status.st_dev != survey->own_sysfs &&
		       visit_queues(survey, pid, fd);

	close_fd(&fd);
	return is_seen;
}

/* `pid` is 0 for a namespace that a name keeps alive. */
static void add_namespace(struct survey *survey, const char *path, unsigned int pid)
{
	struct stat status;

	if (stat(path, &status) < 0) {
		if (errno == EACCES)
			json_set_bool(survey->seen, "forbidden", false);
		return;
	}

	AUTO(string) key = xasprintf("%ju", (uintmax_t)status.st_ino);

	if (!json_flag(survey->seen, key))
		json_set_bool(survey->seen, key, pid && visit_process(survey, pid));
}

static void add_namespaces(struct survey *survey, const char *folder, const char *below, bool are_processes)
{
	AUTO(string) pattern = xasprintf("%s%s%s", survey->root, folder, below);
	size_t skipped = strlen(survey->root) + strlen(folder);
	glob_t found = { 0 };

	if (glob(pattern, 0, NULL, &found) == GLOB_NOSPACE)
		must(NULL);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO(string) path = xasprintf("%s%s", found.gl_pathv[i], are_processes ? "/ns/net" : "");

		add_namespace(survey, path,
			      are_processes ? (unsigned int)strtoul(path + skipped, NULL, 10) : 0);
	}
	globfree(&found);
}

bool net_namespaces_visit(const char *root, queue_visitor *visit, void *context)
{
	AUTO(string) sysfs_path = xasprintf("%s/sys", root);
	AUTO(string) own_path = xasprintf("%s/proc/self/ns/net", root);
	AUTO(json) seen = json_new_object();
	struct stat sysfs, own;

	/* A kernel without network namespaces has no such file. */
	if (stat(own_path, &own) < 0 || stat(sysfs_path, &sysfs) < 0)
		return errno == ENOENT;

	AUTO(string) own_key = xasprintf("%ju", (uintmax_t)own.st_ino);
	struct survey survey = { root, visit, context, sysfs.st_dev, seen };

	json_set_bool(seen, own_key, true);
	add_namespaces(&survey, "/proc/", "[0-9]*", true);
	add_namespaces(&survey, "/run/netns/", "*", false);
	json_object_object_foreach (seen, key, is_seen)
		if (key && !json_object_get_boolean(is_seen))
			return false;
	return true;
}
