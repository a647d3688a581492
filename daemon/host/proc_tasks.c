// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/proc_tasks.h"

#include <limits.h>
#include <unistd.h>

#include "common/machine/container.h"
#include "common/machine/proc_ids.h"

/* /proc has longer names for kernel threads than events do. */
#define TASK_NAME_MAX 15
#define PROC_FILE_MAX 65536

/* Set before any other thread reads a task. Empty outside a cgroup namespace. */
static char cgroup_root[PATH_MAX];

int proc_check_namespaces(struct error *error)
{
	AUTO(string) found = NULL;
	int r = container_check_pids(error) ?: container_find_cgroup_root("", getpid(), &found, error);

	if (r == 0)
		(void)snprintf(cgroup_root, sizeof(cgroup_root), "%s", found);
	return r;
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

/* Returns the hierarchy's id: that of name=systemd on a cgroup v1 host, else 0. */
static uint32_t read_cgroup(uint32_t tid, char *path, size_t size)
{
	AUTO(string) text = read_task_file(tid, "cgroup");
	const char *found = "";
	uint32_t hierarchy = 0;

	for (char *rest = text, *line; !hierarchy && (line = strsep(&rest, "\n"));) {
		const char *named = after_prefix(strchrnul(line, ':'), ":name=systemd:");

		found = named ?: after_prefix(line, "0::") ?: found;
		hierarchy = named ? (uint32_t)strtoul(line, NULL, 10) : 0;
	}

	AUTO(string) on_host = container_resolve_cgroup(cgroup_root, found);
	const char *deleted = strstr(on_host, " (deleted)");

	(void)snprintf(path, size, "%.*s", (int)(deleted ? (size_t)(deleted - on_host) : strlen(on_host)),
		       on_host);
	return hierarchy;
}

bool proc_describe_task(uint32_t tid, struct task_facts *facts)
{
	AUTO(string) comm = read_task_file(tid, "comm");
	AUTO(string) status = read_task_file(tid, "status");
	const char *tgid = status ? strstr(status, "\nTgid:") : NULL;

	if (!comm || !*comm || !tgid)
		return false;
	facts->pid = (uint32_t)strtoul(tgid + strlen("\nTgid:"), NULL, 10);
	facts->has_threads = !strstr(status, "\nThreads:\t1\n");
	facts->is_blocked = strstr(status, "\nState:\tD");
	/* A program that the kernel started has that parent too. */
	facts->is_kernel_thread =
		(tid == KTHREADD_TID || strstr(status, "\nPPid:\t2\n")) && !strstr(status, "\nVmSize:");
	memcpy(facts->comm, comm, MIN(own_name_length(comm), TASK_NAME_MAX));
	(void)read_cgroup(tid, facts->cgroup, sizeof(facts->cgroup));
	return true;
}

uint32_t proc_cgroup_hierarchy(void)
{
	char path[NAME_MAX_BYTES];

	return read_cgroup((uint32_t)getpid(), path, sizeof(path));
}

struct listing {
	task_visitor *visit;
	void *context;
};

static void list_task(void *context, uint32_t tid)
{
	const struct listing *listing = context;
	struct task_facts facts = { 0 };

	if (proc_describe_task(tid, &facts))
		listing->visit(listing->context, tid, &facts);
}

void proc_list_tasks(task_visitor *visit, void *context)
{
	proc_visit_threads(list_task, &(struct listing){ visit, context });
}
