// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define DELETED " (deleted)"

/* Takes a descriptor of O_PATH. To open a device or a pipe could do harm, or hang. */
static int open_if_regular(int handle, struct stat *about)
{
	AUTO(string) path = xasprintf("/proc/self/fd/%d", handle);
	int fd = handle >= 0 && fstat(handle, about) == 0 && S_ISREG(about->st_mode)
			 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			 : -1;

	close_fd(&handle);
	return fd;
}

/* No link leads out of that root. With no process, it is this machine's. */
static int open_in_root(const struct process *process, const char *path, uint64_t flags, struct stat *about)
{
	AUTO(string) root_path = xasprintf("%s/root", process ? process->folder : "/proc/self");
	struct open_how how = { O_PATH | O_CLOEXEC | flags, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int root = open(root_path, O_PATH | O_CLOEXEC);
	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	close_fd(&root);
	return open_if_regular(handle, about);
}

int files_open_mapped(const struct process *process, const struct mapping *mapping)
{
	AUTO(string) link =
		xasprintf("%s/map_files/%" PRIx64 "-%" PRIx64, process->folder, mapping->start, mapping->end);
	struct stat about;
	int fd = open_if_regular(open(link, O_PATH | O_CLOEXEC), &about);

	/* Another file may have been mapped there since the map was read. A stacked file system can show the
	 * map another inode. */
	if (fd >= 0 && about.st_ino != mapping->inode) {
		AUTO(string) own = xasprintf("/proc/self/fd/%d", fd);
		char path[PATH_MAX] = "";

		if (readlink(own, path, sizeof(path) - 1) < 0 || !streq(path, mapping->path))
			close_fd(&fd);
	}
	return fd;
}

int files_open_debug(const struct process *process, const struct mapping *mapping,
		     const struct question *question)
{
	/* Before and after the file's own folder. */
	static const char *const around[][2] = { { "", "" }, { "", "/.debug" }, { DEBUG_FOLDER, "" } };
	const char *id = question->build_id, *slash = strrchr(mapping->path, '/');
	AUTO(string) path = NULL;
	struct stat about;

	_Static_assert(2 + ARRAY_SIZE(around) == DEBUG_PLACES, "two by build id, and the rest by name");
	if (question->place >= DEBUG_PLACES || strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])
		return -1;
	if (question->place < 2)
		path = xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
	else if (slash && *question->text && !strchr(question->text, '/'))
		path = xasprintf("%s%.*s%s/%s", around[question->place - 2][0], (int)(slash - mapping->path),
				 mapping->path, around[question->place - 2][1], question->text);

	/* A container's debug files are often on its host. */
	int fd = path ? open_in_root(question->place == 1 ? NULL : process, path, 0, &about) : -1;
	struct stat owner;

	/* The process chooses the name, and must not have another user's private file read by it. */
	if (fd >= 0 && !(about.st_mode & S_IROTH) &&
	    (stat(process->folder, &owner) < 0 || owner.st_uid != about.st_uid))
		close_fd(&fd);
	return fd;
}

/* The last number of a line of /proc/PID/status. */
static uint64_t read_status(const char *status, const char *label)
{
	const char *line = strstr(status, label);
	const char *last = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;

	return last ? strtoull(last, NULL, 10) : UINT64_MAX;
}

int files_open_jit_map(const struct process *process)
{
	AUTO(string) status_path = xasprintf("%s/status", process->folder);
	AUTO(string) status = read_file(status_path, MIB);
	AUTO(string) path = xasprintf("/tmp/perf-%" PRIu64 ".map", read_status(status ?: "", "\nNStgid:"));
	struct stat about;
	int fd = open_in_root(process, path, O_NOFOLLOW, &about);

	if (fd >= 0 && about.st_uid != read_status(status ?: "", "\nUid:"))
		close_fd(&fd);
	return fd;
}

char *files_name(const struct mapping *mapping)
{
	char *name = xstrdup(basename(mapping->path));
	size_t length = strlen(name);

	if (length > strlen(DELETED) && streq(name + length - strlen(DELETED), DELETED))
		name[length - strlen(DELETED)] = '\0';
	return name;
}
