// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/processes.h"

#include <sys/stat.h>

#include "common/base/times.h"

#define PROCESSES_MAX 256
#define MAPS_BYTES_MAX (64 * MIB)
/* For a process that has ended, a map that was read at most so long before the copy still holds. */
#define LAST_MAP_NS (10 * NSEC_PER_SEC)
/* In /proc/PID/stat, after the name. The end of the code and the start of the stack follow. */
#define FIELDS_BEFORE_CODE 23

struct table *processes_new(void)
{
	return table_new(sizeof(struct process_key), sizeof(struct process), PROCESSES_MAX);
}

void processes_free(struct table *processes)
{
	TABLE_FOREACH (struct process, process, processes)
		memory_map_clear(&process->map);
	table_free(processes);
}

static bool runs_image(const char *folder, const struct program_image *image)
{
	AUTO(string) program_path = xasprintf("%s/exe", folder);
	AUTO(string) facts_path = xasprintf("%s/stat", folder);
	AUTO(string) facts = read_file(facts_path, 4 * KIB);
	char *at = facts ? strrchr(facts, ')') : NULL;
	struct stat program;

	for (int i = 0; at && i <= FIELDS_BEFORE_CODE; i++)
		at = strchr(at + 1, ' ');
	return at && strtoull(at, &at, 10) == image->code_start && strtoull(at, &at, 10) == image->code_end &&
	       strtoull(at, &at, 10) == image->stack_start && stat(program_path, &program) == 0 &&
	       program.st_ino == image->inode;
}

static bool read_map(struct process *process, uint32_t id)
{
	uint64_t started_ns = clock_ns(CLOCK_MONOTONIC);
	AUTO(string) folder = xasprintf("/proc/%" PRIu32, id);
	AUTO(string) path = xasprintf("%s/maps", folder);
	AUTO(string) text = read_file(path, MAPS_BYTES_MAX);

	/* Afterwards, as the program can change at any moment. */
	if (!text || !runs_image(folder, &process->key.image))
		return false;
	memory_map_update(&process->map, text, clock_ns(CLOCK_MONOTONIC));
	(void)snprintf(process->folder, sizeof(process->folder), "%s", folder);
	process->read_ns = started_ns;
	return true;
}

const struct process *processes_find(struct table *processes, const struct user_copy *copy)
{
	static uint64_t latest_serial;
	const struct process_key key = { copy->pid, copy->image };

	if (!table_find(processes, &key) && table_is_full(processes))
		memory_map_clear(&((struct process *)table_first(processes))->map);

	struct process *process = table_put_evicting(processes, &key);

	table_touch(processes, process);
	if (!process->serial)
		process->serial = ++latest_serial;
	/* A process whose first thread has ended shows its memory only through the others. */
	if (process->read_ns > copy->time_ns || read_map(process, copy->pid) || read_map(process, copy->tid))
		return process;
	return process->map.code_pages == copy->code_pages && process->read_ns + LAST_MAP_NS > copy->time_ns
		       ? process
		       : NULL;
}
