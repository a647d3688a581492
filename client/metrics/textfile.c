// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/metrics/textfile.h"

#include <sys/stat.h>

#include "common/base/atomic_file.h"

#define READABLE_BY_ALL 0644

static int replace(const char *path, const char *text)
{
	AUTO(atomic_file) file = NULL;
	int r = atomic_file_open(path, READABLE_BY_ALL, &file);

	if (r < 0)
		return r;
	/* Whatever the umask is. */
	if (fchmod(fileno(atomic_file_stream(file)), READABLE_BY_ALL) < 0)
		return negative_errno();
	(void)fputs(text, atomic_file_stream(file));
	return atomic_file_commit(file);
}

int textfile_write(const char *path, const char *text, struct error *error)
{
	struct stat status;

	/* The rename would replace a device, or a link such as /dev/stdout. */
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return fail(error, -EEXIST,
			    "--textfile: %s is not a regular file; name one such as ipid.prom", path);

	int r = replace(path, text);

	if (r < 0)
		return fail(error, -EIO, "cannot write %s: %s; it needs a folder that you may write to", path,
			    strerror(-r));
	return 0;
}
