// SPDX-License-Identifier: GPL-2.0-or-later
/* The databases that the paths of --db name, and the host name that each path suggests. */
#pragma once

#include "common/base/names.h"

#define FLEET_FILES_MAX 100000

struct found_file {
	char *path;
	/* Why it cannot be read, if the walk has shown that already. */
	char *failure;
};

struct found_files {
	struct found_file *at;
	size_t count;
	/* What lies in the folders and is no database. */
	size_t n_strays;
	char *first_stray;
};

/* Adds a file whatever it is, or the databases in a folder and below it. */
int found_files_add(struct found_files *files, const char *path, struct error *error);
void found_files_clear(struct found_files *files);

/* trade-01 for trade-01.db, trade-01/ipid.db and trade-01/var/lib/ipid/ipid.db. To be freed. */
char *host_name_of_path(const char *path);
