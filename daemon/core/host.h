// SPDX-License-Identifier: GPL-2.0-or-later
/* All that the analysis may ask of the world. The live machine, a capture and a test each answer it. */
#pragma once

#include "common/base/names.h"

/* It makes every kernel thread. */
#define KTHREADD_TID 2

#define VM_NAME_BYTES 256

/* What is not known stays zero. */
struct task_facts {
	uint32_t pid;
	/* Its process has more than one. */
	bool has_threads;
	bool is_kernel_thread;
	/* It is in uninterruptible sleep. Only a host with prepare_task() tells. */
	bool is_blocked;
	/* 15 bytes, each of which may be escaped. */
	char comm[64];
	char cgroup[NAME_MAX_BYTES];
	/* Only name_vm() tells. */
	char vm[VM_NAME_BYTES];
};

/* NULL is unknown. They are valid until the loop runs. */
struct pod_facts {
	const char *namespace_name, *pod_name, *container_name;
};

typedef void task_visitor(void *context, uint32_t tid, const struct task_facts *facts);

enum lookup {
	LOOKUP_DONE,
	LOOKUP_RUNNING,
	/* It has taken too long to be worth waiting for. */
	LOOKUP_OVERDUE,
};

struct host {
	/* The name of the function that holds `address`, or NULL. Valid until the next call. */
	const char *(*find_symbol)(void *context, uint64_t address);
	/* Asked about a task that no event has described. */
	bool (*describe_task)(void *context, uint32_t tid, struct task_facts *facts);

	/*
	 * The live machine reads /proc on other threads, so it has to be asked ahead. The first two start a
	 * reading unless there is one from `since_ns` or later. Other hosts leave all four NULL.
	 */
	enum lookup (*prepare_task)(void *context, uint32_t tid, uint64_t since_ns);
	enum lookup (*prepare_symbols)(void *context, uint64_t since_ns);
	/* A hint that prepare_task() will follow. */
	void (*expect_task)(void *context, uint32_t tid, uint64_t since_ns);
	/* Whether loading a module can change what the address means. */
	bool (*may_be_in_module)(void *context, uint64_t address);

	/* Two more things to ask ahead, and then to get. Only the live machine has these four. */
	enum lookup (*prepare_pod)(void *context, const char *uid, const char *container_id,
				   uint64_t since_ns);
	struct pod_facts (*describe_pod)(void *context, const char *uid, const char *container_id);
	enum lookup (*prepare_vm)(void *context, uint32_t pid, uint64_t since_ns);
	bool (*name_vm)(void *context, uint32_t pid, struct task_facts *facts);
	void *context;
	/* The cgroup hierarchy that systemd keeps its units in; 0 is the unified one. */
	uint32_t cgroup_hierarchy;
	/* Whether a task's facts tell that. */
	bool knows_kernel_threads;
	/* As in struct capabilities. */
	bool source_tells_tasks;
	/* It has no high-resolution timers, so each timer interrupt is a tick. */
	bool lacks_hrtimer_tick;
	/* The daemon's own process, or 0. */
	uint32_t own_pid;
	/* Of a kernel address, in bytes; 0 is 8. */
	size_t address_size;
};
