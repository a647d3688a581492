// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/temp_folder.h"

#include <ftw.h>

int temp_folder_make(char **ret_path, struct error *error)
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

void temp_folder_remove(const char *path)
{
	(void)nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}
