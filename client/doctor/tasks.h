// SPDX-License-Identifier: GPL-2.0-or-later
/* The threads that are on some CPUs, or last ran there, from /proc. */
#pragma once

#include "common/base/cpuset.h"

struct thread {
	unsigned int pid, tid, cpu;
	/* A kworker's name is longer than a task's 15 bytes. */
	char name[64];
	/* Its system service, or "". */
	char service[256];
	bool runnable, of_kernel;
	struct cpuset allowed;
};

struct tasks {
	struct thread *threads;
	size_t n_threads;
	/* False in a container and under hidepid=, where the list lacks others' tasks too. */
	bool sees_kernel;
	/* Whether there are threads to run other CPUs' RCU callbacks. */
	bool has_rcu_offload;
};

struct tasks *tasks_read(const char *root, const struct cpuset *cpus);
/* Drops threads that have moved or ended since. A thread stays runnable only if it still is. */
void tasks_confirm(struct tasks *tasks, const char *root);
size_t tasks_count_runnable(const struct tasks *tasks, unsigned int cpu);
void tasks_release(struct tasks *tasks);
