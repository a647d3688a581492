// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/container.h"

#include <glob.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* The kernel's fixed inode numbers of the namespaces that it starts with. */
#define HOST_PID_NAMESPACE 0xEFFFFFFCU
#define HOST_UTS_NAMESPACE 0xEFFFFFFEU
/* It never leaves the root of a hierarchy. */
#define KTHREADD_PID 2
#define CGROUP_FILE_MAX (4 << 20)

/* A kernel without that kind of namespace has no such file. */
static bool is_hosts(const char *path, ino_t hosts)
{
	struct stat status;

	return stat(path, &status) < 0 || status.st_ino == hosts;
}

bool container_is_around(void)
{
	return getenv("container");
}

char *container_host_name(void)
{
	const char *given = getenv(HOST_NAME_VARIABLE);
	struct utsname system;

	if (given && *given)
		return xstrdup(given);
	/* The service has a namespace too, with a copy of the host's name. */
	if (container_is_around() && !is_hosts("/proc/self/ns/uts", HOST_UTS_NAMESPACE))
		return NULL;
	return uname(&system) == 0 ? xstrdup(system.nodename) : NULL;
}

int container_check_pids(struct error *error)
{
	if (is_hosts("/proc/self/ns/pid", HOST_PID_NAMESPACE))
		return 0;
	return fail(
		error, -EXDEV,
		"this container has process ids of its own, so ipid would blame the wrong tasks; give it the "
		"host's, with hostPID: true or --pid=host");
}

static char *read_cgroups(const char *root, pid_t pid)
{
	AUTO(string) path = xasprintf("%s/proc/%d/cgroup", root, (int)pid);

	return read_file(path, CGROUP_FILE_MAX) ?: xstrdup("");
}

/* Cuts `text`. On a host with cgroup v1 the first line is of another hierarchy, which gives NULL. */
static const char *find_v2_path(char *text)
{
	return after_prefix(strsep(&text, "\n"), "0::");
}

static bool lists_process(const char *path, pid_t pid)
{
	AUTO(string) text = read_file(path, CGROUP_FILE_MAX);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (strtol(line, NULL, 10) == pid)
			return true;
	return false;
}

/* The way up to kthreadd gives the depth. Of the cgroups at that depth, one has this process below it. */
static char *search_cgroups(const char *root, const char *way_up, const char *own, pid_t self)
{
	AUTO(string) top = xasprintf("%s/sys/fs/cgroup", root);
	AUTO(string) pattern = xstrdup(top);
	glob_t folders = { 0 };
	char *found = NULL;

	while ((way_up = after_prefix(way_up, "/..")))
		append(&pattern, "/*");
	if (glob(pattern, GLOB_ONLYDIR | GLOB_NOSORT, NULL, &folders) == GLOB_NOSPACE)
		must(NULL);
	for (size_t i = 0; !found && i < folders.gl_pathc; i++) {
		AUTO(string) list = xasprintf("%s%s/cgroup.procs", folders.gl_pathv[i], own);

		if (lists_process(list, self))
			found = xstrdup(folders.gl_pathv[i] + strlen(top));
	}
	globfree(&folders);
	return found;
}

int container_find_cgroup_root(const char *root, pid_t self, char **ret, struct error *error)
{
	AUTO(string) of_kthreadd = read_cgroups(root, KTHREADD_PID);
	AUTO(string) of_self = read_cgroups(root, self);

	if (!strstr(of_kthreadd, ":/..")) {
		*ret = xstrdup("");
		return 0;
	}

	const char *way_up = find_v2_path(of_kthreadd), *own = find_v2_path(of_self);
	char *found = way_up && own ? search_cgroups(root, way_up, own, self) : NULL;

	if (!found)
		return fail(error, -EXDEV,
			    "this container has a cgroup namespace of its own, so ipid would name the wrong "
			    "units and "
			    "pods; %sgive it the host's with --cgroupns=host",
			    way_up ? "mount the host's /sys/fs/cgroup there, or " : "");
	*ret = found;
	return 0;
}

char *container_resolve_cgroup(const char *cgroup_root, const char *path)
{
	size_t length = strlen(cgroup_root);

	if (*path != '/')
		return xstrdup("");
	for (const char *rest; (rest = after_prefix(path, "/..")) && (*rest == '/' || !*rest); path = rest) {
		const char *slash = memrchr(cgroup_root, '/', length);

		if (!slash)
			return xstrdup("");
		length = (size_t)(slash - cgroup_root);
	}
	if (!*path || streq(path, "/"))
		path = length ? "" : "/";
	return xasprintf("%.*s%s", (int)length, cgroup_root, path);
}
