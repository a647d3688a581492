// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/machine.h"

#include <dirent.h>

#include "daemon/source/kallsyms.h"

#define PROC_FILE_MAX 65536

DEFINE_AUTO_TYPE(directory, DIR, closedir);

struct machine {
	struct kallsyms *symbols;
};

int machine_new(struct machine **ret, struct error *error)
{
	struct kallsyms *symbols;
	int r = kallsyms_load("/proc/kallsyms", &symbols, error);

	if (r < 0)
		return r;
	*ret = NEW(struct machine, 1);
	(*ret)->symbols = symbols;
	return 0;
}

void machine_free(struct machine *machine)
{
	if (machine)
		kallsyms_free(machine->symbols);
	free(machine);
}

static const char *find_symbol(void *context, uint64_t address)
{
	return kallsyms_find(((struct machine *)context)->symbols, address);
}

static char *read_task_file(uint32_t tid, const char *file)
{
	AUTO(string) path = xasprintf("/proc/%u/%s", tid, file);

	return read_file(path, PROC_FILE_MAX);
}

/* /proc adds to a kworker's name what it last worked on: "kworker/1:2-events". Events do not. */
static size_t own_name_length(const char *name)
{
	const char *colon = after_prefix(name, "kworker/") ? strchr(name, ':') : NULL;

	return colon ? (size_t)(colon - name) + strcspn(colon, "-+\n") : strlen(name) - 1;
}

static bool describe_task(UNUSED void *context, uint32_t tid, struct task_facts *facts)
{
	AUTO(string) comm = read_task_file(tid, "comm");
	AUTO(string) status = read_task_file(tid, "status");
	const char *tgid = status ? strstr(status, "\nTgid:") : NULL;

	if (!comm || !*comm || !tgid)
		return false;
	facts->pid = (uint32_t)strtoul(tgid + strlen("\nTgid:"), NULL, 10);
	memcpy(facts->comm, comm, MIN(own_name_length(comm), sizeof(facts->comm) - 1));
	return true;
}

struct host machine_host(struct machine *machine)
{
	return (struct host){ .find_symbol = find_symbol,
			      .describe_task = describe_task,
			      .context = machine };
}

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

void machine_list_tasks(struct analysis *analysis)
{
	AUTO(directory) processes = opendir("/proc");

	for (uint32_t pid; (pid = next_id(processes));) {
		AUTO(string) path = xasprintf("/proc/%u/task", pid);
		AUTO(directory) threads = opendir(path);

		for (uint32_t tid; (tid = next_id(threads));)
			analysis_meet_task(analysis, tid);
	}
}
