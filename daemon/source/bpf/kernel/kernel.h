// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the programs know of the kernel. libbpf finds each member's real place by its name. Every type here
 * must be in every kernel: for one that is not, libbpf would search the modules, which needs CAP_SYS_ADMIN.
 */
#pragma once

#include "daemon/source/bpf/layout.h"

typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	uint64_t id;
	const char *name;
};

struct cgroup {
	int level;
	struct kernfs_node *kn;
	struct cgroup_root *root;
	struct cgroup *ancestors[];
};

struct cgroup_root {
	int hierarchy_id;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct thread_info {
	uint32_t cpu;
	uint64_t preempt_count;
};

struct sched_entity {
	uint64_t nr_migrations;
};

struct inode {
	unsigned long i_ino;
};

struct file {
	struct inode *f_inode;
};

struct mm_struct {
	unsigned long exec_vm, start_code, end_code, start_stack;
	struct file *exe_file;
};

struct hlist_head {
	void *first;
};

struct task_struct {
	struct thread_info thread_info;
	void *stack;
	unsigned int flags;
	int prio, exit_state, pid, tgid, softirq_disable_cnt;
	struct sched_entity se;
	char comm[16];
	struct css_set *cgroups;
	struct mm_struct *mm;
	struct hlist_head preempt_notifiers;
	unsigned int in_execve : 1;
};

struct work_struct {
	void (*func)(struct work_struct *work);
};

struct kthread_work {
	void (*func)(struct kthread_work *work);
};

struct worker_pool {
	int cpu;
};

struct pool_workqueue {
	struct worker_pool *pool;
};

struct timer_list {
	void (*function)(struct timer_list *timer);
};

struct hrtimer {
	int (*function)(struct hrtimer *timer);
};

struct irqaction {
	const char *name;
};

struct __call_single_node {
	unsigned int u_flags;
};

struct rq {
	unsigned int nr_running;
};

#pragma clang attribute pop

struct bpf_raw_tracepoint_args {
	uint64_t args[0];
};

extern const struct rq runqueues __ksym;
extern void *bpf_rdonly_cast(const void *address, uint32_t type) __ksym;

/* A read through the result costs no call, and gives 0 where it would fault. */
#define AS(type, address)                                                                                    \
	((struct type *)bpf_rdonly_cast((const void *)(address),                                             \
					(uint32_t)bpf_core_type_id_kernel(struct type)))

/* Keeps the compiler from reasoning about a value, where the verifier could not follow. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

#define INLINE static inline __attribute__((always_inline))
#define SELDOM static __attribute__((noinline))
/* Newer versions of libbpf define it. */
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

/* The verifier does no arithmetic on a pointer that it knows, but forgets what it knew of one that was
 * copied. */
INLINE uint64_t address_of(const void *pointer)
{
	uint64_t address = 0;

	(void)bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

/* Any type will do that starts with a number of this width. */
INLINE uint64_t read_word(uint64_t address)
{
	return AS(sched_entity, address - bpf_core_field_offset(struct sched_entity, nr_migrations))
		->nr_migrations;
}

/* A member that is a pointer, as a number. Read by its own type, it stays a pointer to newer verifiers. */
#define WORD_IN(type, address, member) read_word((address) + bpf_core_field_offset(struct type, member))

/* As read_word() gives them. */
#define EIGHT_BYTES(text) (*(const uint64_t *)(const char[9]){ text })

/* Newer kernels can preempt a program. One that was preempted within a record would hold up its whole ring.
 */
#ifdef CAN_DISABLE_PREEMPTION
extern void bpf_preempt_disable(void) __ksym;
extern void bpf_preempt_enable(void) __ksym;
#define WITHOUT_PREEMPTION(call) (bpf_preempt_disable(), (call), bpf_preempt_enable())
#else
#define WITHOUT_PREEMPTION(call) (call)
#endif

/* `args` are the tracepoint's. */
#define PROGRAM(name)                                                                                        \
	INLINE void run_##name(uint64_t *args);                                                              \
	int name(uint64_t *args);                                                                            \
	SEC("raw_tp") int name(uint64_t *args)                                                               \
	{                                                                                                    \
		run_##name(args);                                                                            \
		return 0;                                                                                    \
	}                                                                                                    \
	INLINE void run_##name(__attribute__((unused)) uint64_t *args)
