// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The memory that the programs in kernel/ share with the daemon: one map, which outlives the daemon. It holds
 * a struct shared, a struct cpu_area for each CPU, and then the rings' bytes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/model/user_copy.h"

/* A later daemon adopts only a layout that it knows. Raise it with any change to this file. */
#define LAYOUT_VERSION 4

#define BPF_CPUS_MAX 1024
#define MASK_WORDS_MAX (BPF_CPUS_MAX / 64)
#define CACHE_LINE __attribute__((aligned(64)))

/* Of the kernel's types that the programs can do without, as its BTF gives them. */
#define STOPPER_MEMBERS(X)                                                                                   \
	X(cpu_stopper, thread)                                                                               \
	X(cpu_stopper, works)                                                                                \
	X(cpu_stopper, fn)                                                                                   \
	X(cpu_stop_work, list)                                                                               \
	X(cpu_stop_work, fn)                                                                                 \
	X(cpu_stop_work, done)                                                                               \
	X(cpu_stop_done, completion)                                                                         \
	X(set_affinity_pending, done)                                                                        \
	X(set_affinity_pending, stop_work)                                                                   \
	X(completion, done)                                                                                  \
	X(completion, wait) X(swait_queue_head, task_list) X(swait_queue, task) X(swait_queue, task_list)
#define READER_MEMBERS(X)                                                                                    \
	X(irq_work, func)                                                                                    \
	X(rb_irq_work, work)                                                                                 \
	X(rb_irq_work, waiters)                                                                              \
	X(rb_irq_work, full_waiters)                                                                         \
	X(wait_queue_head, head)                                                                             \
	X(wait_queue_entry, private)                                                                         \
	X(wait_queue_entry, func) X(wait_queue_entry, entry) X(poll_wqueues, polling_task)

enum {
#define X(type, member) OFFSET_##type##_##member,
	STOPPER_MEMBERS(X)
	READER_MEMBERS(X)
#undef X
		N_OFFSETS,
};

/* What is fixed when the programs are loaded. The verifier takes these for constants. */
struct constants {
	uint32_t n_cpus, mask_words;
	/* No record starts past this offset in the map. */
	uint64_t last_record_offset;
	/* From the per-CPU variable `runqueues` to the preempt count, and that count's bits. */
	int64_t preempt_count_offset;
	uint32_t hardirq_bits, nmi_bits;
	/* The addresses of the functions with these roles; see enum role. */
	uint64_t queue_handler, delayed_work_timer, tick;

	/* For kernel/messengers.h. Each of the first two is 0 unless all that goes with it was found. */
	uint64_t task_mover, reader_wakeup;
	uint64_t sleep_waker, poll_waker;
	int64_t cpu_stopper_offset, raised_list_offset, lazy_list_offset;
	uint32_t offsets[N_OFFSETS];
};

enum record_type {
	/* `number`, and then the words, are given for each. */

	/* The task's flags; a struct task_words. `tid` is that task's. */
	RECORD_TASK = 1,
	/* None; the cgroup's id and its path. */
	RECORD_CGROUP,
	/* The stack's id; the return addresses. */
	RECORD_STACK,
	/* None; the struct origin of the next record in this context. */
	RECORD_ORIGIN,
	/* The target; the function, the callsite, the entry's address and the ticket of a user copy. */
	RECORD_QUEUE,
	/* The target; the callback, the callsite and that ticket. */
	RECORD_SEND,
	/* None; the callback, the callsite and the mask. */
	RECORD_SEND_MASK,
	/* The target; the item, its function and that ticket. */
	RECORD_WORK_QUEUE,
	/* None; the item and its function. */
	RECORD_WORK_START,
	RECORD_WORK_END,
	/* An enum ipi. */
	RECORD_IPI_ENTRY,
	RECORD_IPI_EXIT,
	/* None; the function and the entry's address. */
	RECORD_FUNCTION_ENTRY,
	RECORD_FUNCTION_EXIT,
	/* None; the duration, and the interrupt's name. */
	RECORD_OSNOISE,
	/* The state of the task that leaves; a struct switch_words. */
	RECORD_SWITCH,
	/* The CPU that it leaves; the task. */
	RECORD_MIGRATE,
	RECORD_EXIT,
	/* The first thread of the process that moved; the cgroup's id. */
	RECORD_PROCESS_MOVE,
	RECORD_MODULE,
	/* The interrupt's number; for an entry, the handler's name. */
	RECORD_IRQ_ENTRY,
	RECORD_IRQ_EXIT,
	/* An enum platform_interrupt. */
	RECORD_PLATFORM_ENTRY,
	RECORD_PLATFORM_EXIT,
	/* The softirq. */
	RECORD_SOFTIRQ_RAISE,
	RECORD_SOFTIRQ_ENTRY,
	RECORD_SOFTIRQ_EXIT,
	/* None; the timer and its callback. */
	RECORD_CALLBACK_ARM,
	RECORD_HRTIMER_ENTRY,
	RECORD_WHEEL_TIMER_ENTRY,
	RECORD_CALLBACK_EXIT,
	/* The dependency. */
	RECORD_TICK_STOP,
	/* Whether the handler took it; the handler and its time. */
	RECORD_NMI,
	RECORD_FAULT,
	/* The virtual CPU's id; for an entry, the time of its exit, or 0. */
	RECORD_GUEST_EXIT,
	RECORD_GUEST_ENTRY,
	N_RECORD_TYPES,
};

#define VCPU_WITHOUT_ID UINT32_MAX

enum ipi {
	IPI_CALL = 1,
	IPI_RESCHEDULE,
	IPI_IRQ_WORK,
};

/* The x86 interrupts that have no number, by the stems of their tracepoints. */
#define PLATFORM_INTERRUPTS(X)                                                                               \
	X(local_timer)                                                                                       \
	X(thermal_apic) X(threshold_apic) X(deferred_error_apic) X(spurious_apic) X(x86_platform_ipi)

enum platform_interrupt {
#define X(stem) PLATFORM_##stem,
	PLATFORM_INTERRUPTS(X)
#undef X
	N_PLATFORM_INTERRUPTS,
};

/* As enum context. */
enum {
	IN_TASK,
	IN_SOFTIRQ,
	IN_HARDIRQ,
	IN_NMI,
	N_LEVELS,
};

#define RECORD_MAX_BYTES 1024
/* For a record whose time does not matter, and which this CPU wrote next after the ring's last. */
#define UNTIMED 0

struct record {
	/* The complement of the record's position. It is written last: until then the record is stale. */
	uint32_t stamp;
	union {
		struct {
			uint8_t type, context;
			/* In words of 8 bytes, this header included. */
			uint8_t length;
			/* One of the STACK_ values, or STACK_FIRST plus an id. */
			uint8_t stack;
		};
		uint32_t form;
	};
	/* Or UNTIMED. */
	uint64_t time_ns;
	/* The running task. */
	uint32_t tid;
	uint32_t number;
	uint64_t words[];
};

enum {
	STACK_NONE,
	/* It was wanted, but this CPU had used up its allowance. */
	STACK_WITHHELD,
	STACK_FIRST,
};

/* Of the kernel's flags for a task. */
#define TASK_IS_EXITING 0x4
#define TASK_IS_KERNEL_THREAD 0x200000

struct task_words {
	uint64_t comm[2];
	uint64_t cgroup;
	uint64_t pid;
};

struct switch_words {
	uint64_t old_comm[2], comm[2];
	uint32_t tid, old_priority, priority, unused;
};

/* Whom a work item, or the timer of one, acts for. */
struct origin_words {
	uint64_t comm[2];
	uint64_t cgroup;
	/* The function of the last work item that it was carried through, or 0. */
	uint64_t via;
	uint32_t tid, pid;
	/* For any context but a task's, the members above are zero. */
	uint32_t context, hops;
};

#define INTERRUPT_NAME_BYTES 128
#define CGROUP_PATH_BYTES 760
#define CGROUP_SLOT_BITS 9
#define STACK_FRAMES_MAX 56
/* Ids below it are remembered. Above it is one for each context, for a stack that is used once. */
#define REMEMBERED_STACKS 16
#define N_STACK_IDS (REMEMBERED_STACKS + N_LEVELS)
#define STACK_MARKS_MAX 64
#define STACK_MARKED_FRAMES_MAX 32
#define ORIGIN_SLOT_BITS 14
#define KWORKER_SLOTS 2048

static inline uint64_t slot_of(uint64_t key, unsigned int bits)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* Past a ring's limit, only what completes an earlier record is written, as far as this. */
#define RING_MARGIN_BYTES 4096

/* Positions count bytes from the start of tracing. A record that wraps runs on past the ring's end. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each writer has cache lines of its own. */
struct ring {
	/* The programs' own, but for `limit` and `bell`. */
	uint64_t head;
	/* The daemon raises it as it reads, and after a drop only once it has read all. */
	uint64_t limit;
	/* The programs wake the daemon when the head passes it. */
	uint64_t bell;
	uint32_t offset, mask;
	/* The task that the last RECORD_TASK was for. */
	struct told_task {
		uint64_t comm[2];
		/* The address of its set of cgroups. */
		uint64_t cgroups;
		uint32_t tid, migrations;
	} task;
	uint64_t dropped;

	/* The daemon's own. */
	CACHE_LINE uint64_t tail;
	uint64_t reported_dropped;
	/* Of the last record that it has looked at. */
	uint64_t time_ns;
};

/* From the tail to the limit. Each context can be writing a record that ends past the margin. */
static inline uint64_t ring_room(const struct ring *ring)
{
	return ring->mask + 1 - RING_MARGIN_BYTES - N_LEVELS * RECORD_MAX_BYTES;
}

enum {
	RING_SENT,
	RING_LOCAL,
	N_RINGS,
};

/* The kinds whose hits the programs count when they cannot record them. */
#define COUNTED_KINDS(X)                                                                                     \
	X(CALL) X(RESCHED) X(IRQ_WORK) X(WORK) X(OTHER) X(TICK) X(TIMER) X(IRQ) X(SOFTIRQ) X(NMI) X(FAULT)

enum counted_kind {
#define X(name) COUNTED_##name,
	COUNTED_KINDS(X)
#undef X
	N_COUNTED_KINDS,
};

struct unrecorded {
	uint64_t hits, interrupts;
};

/* The tracepoints whose program can be interrupted by another send, which the kernel then does not give it.
 */
enum twinned {
	TWINNED_QUEUE,
	TWINNED_SEND,
	TWINNED_SEND_MASK,
	N_TWINNED,
};

/* A stack is known again by the places that held its return addresses, with no need to unwind it. */
struct remembered_stack {
	uint64_t what, digest;
	/* When it was last unwound. */
	uint64_t unwound_ns;
	uint64_t n_marks;
	struct stack_mark {
		uint64_t address;
		/* The second has a bit for each frame with that address. */
		uint32_t offset, frames;
	} marks[STACK_MARKS_MAX];
};

struct unwound_stack {
	uint64_t frames[STACK_FRAMES_MAX], n_frames;
	/* A bit for each frame that has a mark. */
	uint64_t marked;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct cpu_area {
	struct ring rings[N_RINGS];

	/* The programs' own. */
	CACHE_LINE uint64_t preempt_count_address;
	uint64_t timer_interrupt;
	/* The head of the ring for sent hits, when the last timer interrupt was recorded. */
	uint64_t sent_before_timer;
	/* The timer of delayed work whose callback is about to queue it, or 0. */
	uint64_t expired_timer;
	/* A bit for each context whose send the first of the twins has had. */
	uint8_t handled[N_TWINNED];
	/* For each context, the targets whose latest call was not recorded, and the kind of that call. */
	uint64_t unrecorded_calls[N_LEVELS][MASK_WORDS_MAX];
	uint64_t unrecorded_kind[N_LEVELS];
	uint64_t mask[N_LEVELS][MASK_WORDS_MAX];
	/* Unwinding is allowed while this is not far ahead of the clock. */
	uint64_t unwinding_ns;
	struct unwound_stack unwound[N_LEVELS];
	/* The latest call that asked for a copy of its user stack, until an IPI is sent. */
	struct {
		uint64_t call, target, ticket;
	} copied;
	/* What the stopper thread was to do when it last got this CPU, and from whom it took that. */
	struct stopper_turn {
		uint64_t tid, work, previous_task;
	} stopper;
	/* The latest exit from a guest. Its time is 0 once the guest has waited, or is back. */
	struct guest_exit {
		uint64_t exit_ns, heads, told_ns;
		uint32_t tid, migrations;
	} guest;
	uint64_t next_remembered;
	struct remembered_stack remembered[REMEMBERED_STACKS];

	/* With this CPU as the target; any CPU adds to them. */
	CACHE_LINE struct unrecorded unrecorded[N_COUNTED_KINDS];

	/* The daemon's own. */
	CACHE_LINE struct unrecorded reported[N_COUNTED_KINDS];
	uint64_t skipped[N_RINGS];
	struct told_stack {
		uint64_t n_frames, frames[STACK_FRAMES_MAX];
	} stacks[N_STACK_IDS];
};

/* What is recorded of a CPU. */
enum {
	WATCH_SENDS = 1,
	WATCH_COST = 2,
	WATCH_NOISE = 4,
	WATCH_STACKS = 8,
};

/* Two CPUs can write one slot at once, and `check` then fails. */
struct origin_slot {
	/* The item or timer. Its lowest bit is set while it waits on a watched CPU. */
	uint64_t token, check;
	struct origin_words origin;
};

struct kworker_slot {
	uint64_t tid, item, function;
	struct origin_slot queued;
};

#define COPY_SLOTS 128
#define COPYING_USE_BITS 10

struct copying {
	/* The allowance is spent up to this time. */
	CACHE_LINE uint64_t until_ns;
	uint64_t latest_ticket;
	/* By the sender's name and cgroup. */
	struct copying_use {
		uint64_t ns, since_ns;
	} uses[1 << COPYING_USE_BITS];
	struct copy_slot {
		/* 0 while it is free. */
		uint64_t ticket;
		uint64_t cgroup;
		struct user_copy copy;
	} slots[COPY_SLOTS];

	/* The daemon sets these two. A copy takes this much of a second's allowance; with 0 none is made. */
	uint64_t cost_ns;
	uint64_t refused_cgroups[1 << CGROUP_SLOT_BITS];
};

struct shared {
	uint32_t version, n_cpus;
	uint8_t watch[BPF_CPUS_MAX], watch_of_any;
	uint64_t watched[MASK_WORDS_MAX];
	/* The cgroups whose path the daemon was told. */
	uint64_t told_cgroups[1 << CGROUP_SLOT_BITS];

	CACHE_LINE struct origin_slot origins[1 << ORIGIN_SLOT_BITS];
	struct kworker_slot kworkers[KWORKER_SLOTS];
	struct copying copying;

	/* The daemon's own. */
	struct cgroup_words {
		uint64_t id;
		char path[CGROUP_PATH_BYTES];
	} cgroups[1 << CGROUP_SLOT_BITS];
	uint64_t reported_misses[96];

	CACHE_LINE struct cpu_area cpus[];
};
