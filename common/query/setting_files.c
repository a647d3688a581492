// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/setting_files.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "common/base/text.h"

#define SETTING_MAX 255

int setting_file_check(const char *path, struct error *error)
{
	char escaped[SETTING_MAX + 1];

	text_escape(escaped, sizeof(escaped), path, strlen(path));
	if (streq(path, escaped) && !strstr(path, "/..") &&
	    (after_prefix(path, "/proc/") || after_prefix(path, "/sys/") ||
	     after_prefix(path, PLACEHOLDER_TRACING "/")))
		return 0;
	return fail(error, -EINVAL, "'%.100s' is not a plain path under /proc or /sys of at most %d bytes",
		    path, SETTING_MAX);
}

json_object *setting_files_find(const char *pattern)
{
	json_object *paths = json_new_array();
	glob_t found = { 0 };

	if (glob(pattern, GLOB_NOCHECK, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			json_push_text(paths, "%s", found.gl_pathv[i]);
	globfree(&found);
	return paths;
}

/* One read that cannot block, since a site's catalogue can name any file. */
char *setting_file_read(const char *path, char *buffer, size_t size)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	ssize_t length = read(fd, buffer, size - 1);
	int cause = errno;

	close(fd);
	errno = cause;
	if (length < 0)
		return NULL;
	buffer[length] = '\0';
	for (char *c = buffer; (c = strpbrk(c, "\t\n"));)
		*c = ' ';
	return text_trim(buffer);
}
