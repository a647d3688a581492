// SPDX-License-Identifier: GPL-2.0-or-later
/* A consistent copy of the database, which holds its own coverage. */
#include <sys/stat.h>
#include <unistd.h>

#include "client/export/export.h"

static int pass_on(struct exporter *exporter, int fd)
{
	char buffer[1 << 16];
	struct stat status;
	off_t done = 0;
	ssize_t length = fstat(fd, &status);

	while (length >= 0 && !ferror(exporter->out) &&
	       (length = pread(fd, buffer, sizeof(buffer), done)) > 0) {
		(void)fwrite(buffer, 1, (size_t)length, exporter->out);
		done += length;
	}
	if (length < 0)
		return fail(exporter->error, -EIO, "cannot read the copy of the database: %m");
	if (length == 0 && (done == 0 || done != status.st_size))
		return fail(exporter->error, -EIO,
			    "ipid took its copy back for another client before all was read; export to a "
			    "faster place");
	return 0;
}

int export_database(struct exporter *exporter)
{
	int fd = backend_copy(exporter->backend, exporter->error);

	if (fd < 0)
		return fd;

	int r = pass_on(exporter, fd);

	close_fd(&fd);
	return r;
}
