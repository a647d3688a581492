// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/temp_folder.h"

#include <ftw.h>

#include "common/base/out_of_memory.h"

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static void remove_tree(const void *path)
{
	(void)nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

int temp_folder_make(char **ret_path, struct error *error)
{
	const char *parent = temporary_folder("/tmp");
	AUTO(string) folder = xasprintf("%s/ipictl-XXXXXX", parent);

	/* Its reserve has to be there before the folder is. */
	out_of_memory_set_cleanup(NULL, NULL);
	if (!mkdtemp(folder))
		return fail(error, -EIO, "cannot make a folder in %s: %m; set TMPDIR to one that is writable",
			    parent);
	*ret_path = TAKE(folder);
	out_of_memory_set_cleanup(remove_tree, *ret_path);
	return 0;
}

void temp_folder_remove(const char *path)
{
	remove_tree(path);
	out_of_memory_set_cleanup(NULL, NULL);
}
