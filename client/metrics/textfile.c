// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/metrics/textfile.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static int fill(int fd, const char *text)
{
	int r = fchmod(fd, 0644) < 0 || dprintf(fd, "%s", text) < 0 ? negative_errno() : 0;

	return close(fd) < 0 && r == 0 ? negative_errno() : r;
}

int textfile_write(const char *path, const char *text, struct error *error)
{
	/* The collector reads only *.prom, so it never sees half a file. */
	AUTO(string) temporary = xasprintf("%s.XXXXXX", path);
	struct stat status;

	/* The rename would replace a device, or a link such as /dev/stdout. */
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return fail(error, -EEXIST,
			    "--textfile: %s is not a regular file; name one such as ipid.prom", path);

	int fd = mkostemp(temporary, O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : fill(fd, text);

	if (r == 0 && rename(temporary, path) < 0)
		r = negative_errno();
	if (r == 0)
		return 0;
	if (fd >= 0)
		(void)unlink(temporary);
	return fail(error, -EIO, "cannot write %s: %s; it needs a folder that you may write to", path,
		    strerror(-r));
}
