// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/proc_ids.h"

#include <dirent.h>

#include "common/base/util.h"

DEFINE_AUTO_TYPE(directory, DIR, closedir);

/* The next entry that is a number, or 0. */
static uint32_t next_id(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		uint32_t id = (uint32_t)strtoul(entry->d_name, NULL, 10);

		if (id)
			return id;
	}
	return 0;
}

void proc_visit_threads(void (*visit)(void *context, uint32_t tid), void *context)
{
	AUTO(directory) processes = opendir("/proc");

	for (uint32_t pid; (pid = next_id(processes));) {
		AUTO(string) path = xasprintf("/proc/%u/task", pid);
		AUTO(directory) threads = opendir(path);

		for (uint32_t tid; (tid = next_id(threads));)
			visit(context, tid);
	}
}
