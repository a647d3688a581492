// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/sibling.h"

#include <ftw.h>
#include <libgen.h>

int sibling_find(char **ret_path, struct error *error)
{
	AUTO(string) self = realpath("/proc/self/exe", NULL);

	if (!self)
		return fail(error, -ENOENT, "cannot find ipid through /proc/self/exe: %m; mount /proc");
	*ret_path = xasprintf("%s/ipid", dirname(self));
	return 0;
}

int sibling_make_folder(char **ret_path, struct error *error)
{
	const char *parent = temporary_folder("/tmp");
	AUTO(string) folder = xasprintf("%s/ipictl-XXXXXX", parent);

	if (!mkdtemp(folder))
		return fail(error, -EIO, "cannot make a folder in %s: %m; set TMPDIR to one that is writable",
			    parent);
	*ret_path = TAKE(folder);
	return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

void sibling_remove_folder(const char *path)
{
	(void)nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}
