// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/atomic_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "common/base/times.h"

struct atomic_file {
	FILE *stream;
	char *path;
	/* The name from which it is renamed. It has no extension, so that no reader of *.prom takes it. */
	char *draft;
	bool draft_exists;
};

void atomic_file_free(struct atomic_file *file)
{
	if (!file)
		return;
	if (file->stream)
		(void)fclose(file->stream);
	if (file->draft_exists)
		(void)unlink(file->draft);
	free(file->draft);
	free(file->path);
	free(file);
}

/* Where the file system allows, the draft has no name until it is whole, so a kill leaves nothing. */
int atomic_file_open(const char *path, mode_t mode, struct atomic_file **ret)
{
	AUTO(atomic_file) file = NEW(struct atomic_file, 1);
	AUTO(string) copy = xstrdup(path);
	const char *folder = dirname(copy);
	int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

	file->path = xstrdup(path);
	file->draft = xasprintf("%s/.ipid-%d-%" PRIu64, folder, getpid(), wall_clock_usec());
	if (fd < 0) {
		fd = open(file->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
		file->draft_exists = fd >= 0;
	}
	if (fd < 0)
		return negative_errno();
	file->stream = must(fdopen(fd, "w"));
	*ret = TAKE(file);
	return 0;
}

FILE *atomic_file_stream(const struct atomic_file *file)
{
	return file->stream;
}

int atomic_file_commit(struct atomic_file *file)
{
	int fd = fileno(file->stream);
	AUTO(string) nameless = xasprintf("/proc/self/fd/%d", fd);

	if (fflush(file->stream) != 0 || ferror(file->stream) || fsync(fd) < 0)
		return negative_errno();
	if (!file->draft_exists && linkat(AT_FDCWD, nameless, AT_FDCWD, file->draft, AT_SYMLINK_FOLLOW) < 0)
		return negative_errno();
	file->draft_exists = rename(file->draft, file->path) < 0;
	return file->draft_exists ? negative_errno() : 0;
}
