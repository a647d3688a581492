// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/kernel_threads.h"

static bool has_prefix_among(const char *comm, const char *const *prefixes)
{
	for (; comm && *prefixes; prefixes++)
		if (*comm == **prefixes && after_prefix(comm, *prefixes))
			return true;
	return false;
}

static bool has_service_name(const char *comm)
{
	static const char *const prefixes[] = { "kworker/", "ksoftirqd/",   "ktimers/", "migration/",
						"irq/",     "irq_work/",    "rcuc/",    "rcub/",
						"cpuhp/",   "idle_inject/", NULL };

	return has_prefix_among(comm, prefixes);
}

/* A capture does not tell, so there the name has to. */
bool is_kernel_thread(const struct host *host, const struct task *task)
{
	static const char *const unbound[] = { "rcu_preempt", "rcu_sched", "rcu_exp_",   "rcu_tasks_",
					       "rcuog/",      "rcuop/",    "rcuos/",     "kthreadd",
					       "kswapd",      "kcompactd", "khugepaged", "khungtaskd",
					       "kauditd",     "jbd2/",     NULL };

	if (task->is_kernel_thread || host->knows_kernel_threads)
		return task->is_kernel_thread;
	return has_service_name(task->comm) || has_prefix_among(task->comm, unbound);
}

bool is_kernel_helper(const struct host *host, const struct task *task)
{
	return is_kernel_thread(host, task) && has_service_name(task->comm);
}
