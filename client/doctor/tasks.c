// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/tasks.h"

#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#define TASK_FILE_MAX (1 << 20)
#define PF_KTHREAD 0x00200000UL

/* As proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_PROCESSOR = 39,
};

static char *read_thread_file(const char *root, const struct thread *thread, const char *name)
{
	AUTO(string) path = xasprintf("%s/proc/%u/task/%u/%s", root, thread->pid, thread->tid, name);

	return read_file(path, TASK_FILE_MAX);
}

/* False for a thread that has ended. */
static bool read_stat(const char *root, struct thread *thread)
{
	AUTO(string) text = read_thread_file(root, thread, "stat");
	/* The name can hold anything, so only the last parenthesis is sure to end it. */
	char *name = text ? strchr(text, '(') : NULL;
	char *rest = name ? strrchr(name, ')') : NULL;
	const char *field[STAT_PROCESSOR + 1];

	if (!rest)
		return false;
	(void)snprintf(thread->name, sizeof(thread->name), "%.*s", (int)(rest - name - 1), name + 1);
	for (size_t i = STAT_STATE - 1; i <= STAT_PROCESSOR; i++)
		if (!(field[i] = strsep(&rest, " ")))
			return false;
	thread->runnable = *field[STAT_STATE] == 'R';
	thread->of_kernel = strtoul(field[STAT_FLAGS], NULL, 10) & PF_KTHREAD;
	thread->cpu = (unsigned int)strtoul(field[STAT_PROCESSOR], NULL, 10);
	return *field[STAT_STATE] != 'Z' && *field[STAT_STATE] != 'X';
}

static bool read_affinity(const char *root, struct thread *thread)
{
	static const char key[] = "\nCpus_allowed_list:";
	AUTO(string) text = read_thread_file(root, thread, "status");
	char *list = text ? strstr(text, key) : NULL;
	struct error error;

	if (!list)
		return false;
	list += strlen(key);
	return cpuset_parse(strsep(&list, "\n"), CPUS_MAX, &thread->allowed, &error) >= 0;
}

static void read_service(const char *root, struct thread *thread)
{
	static const char prefix[] = "0::/";
	AUTO(string) text = read_thread_file(root, thread, "cgroup");
	char *rest = text, *path = NULL, *name;

	while (rest && !path) {
		char *line = strsep(&rest, "\n");

		path = after_prefix(line, prefix) ? line + strlen(prefix) : NULL;
	}
	do
		name = strsep(&path, "/");
	while (path && fnmatch("*.slice", name, 0) == 0 && !streq(name, "user.slice"));
	/* systemd puts an underscore before a name that the kernel might use. */
	if (name && fnmatch("*.service", name, 0) == 0)
		(void)snprintf(thread->service, sizeof(thread->service), "%s", name + (*name == '_'));
}

/* `ids` is "PID/task/TID". */
static void add_thread(struct tasks *tasks, const char *root, char *ids, const struct cpuset *cpus)
{
	struct thread thread = {
		.pid = (unsigned int)strtoul(ids, NULL, 10),
		.tid = (unsigned int)strtoul(basename(ids), NULL, 10),
	};

	if ((!*root && thread.pid == (unsigned int)getpid()) || !read_stat(root, &thread))
		return;
	tasks->sees_kernel |= thread.of_kernel;
	tasks->has_rcu_offload |= thread.of_kernel && fnmatch("rcuo[ps]/*", thread.name, 0) == 0;
	if (!cpuset_has(cpus, thread.cpu) || !read_affinity(root, &thread))
		return;
	read_service(root, &thread);
	tasks->threads = grow(tasks->threads, tasks->n_threads, sizeof(thread));
	tasks->threads[tasks->n_threads++] = thread;
}

struct tasks *tasks_read(const char *root, const struct cpuset *cpus)
{
	AUTO(string) pattern = xasprintf("%s/proc/[0-9]*/task/[0-9]*", root);
	struct tasks *tasks = NEW(struct tasks, 1);
	glob_t found = { 0 };

	if (glob(pattern, 0, NULL, &found) == GLOB_NOSPACE)
		must(NULL);
	for (size_t i = 0; i < found.gl_pathc; i++)
		add_thread(tasks, root, found.gl_pathv[i] + strlen(root) + strlen("/proc/"), cpus);
	globfree(&found);
	return tasks;
}

void tasks_confirm(struct tasks *tasks, const char *root)
{
	size_t kept = 0;

	for (size_t i = 0; i < tasks->n_threads; i++) {
		struct thread now = tasks->threads[i];

		if (!read_stat(root, &now) || now.cpu != tasks->threads[i].cpu)
			continue;
		now.runnable &= tasks->threads[i].runnable;
		tasks->threads[kept++] = now;
	}
	tasks->n_threads = kept;
}

size_t tasks_count_runnable(const struct tasks *tasks, unsigned int cpu)
{
	size_t count = 0;

	for (size_t i = 0; i < tasks->n_threads; i++)
		count += tasks->threads[i].runnable && tasks->threads[i].cpu == cpu;
	return count;
}

void tasks_release(struct tasks *tasks)
{
	free(tasks ? tasks->threads : NULL);
	free(tasks);
}
