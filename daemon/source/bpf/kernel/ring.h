// SPDX-License-Identifier: GPL-2.0-or-later
/* A CPU's own state, and writing to its rings. Only an interrupt on the same CPU can come between. */
#pragma once

#include "daemon/source/bpf/kernel/kernel.h"

const volatile struct constants constants = { 0 };

/* The daemon puts a larger map in its place, with room for all that follows it. */
struct shared shared;

struct {
	__uint(type, 27); /* BPF_MAP_TYPE_RINGBUF */
	__uint(max_entries, 4096);
} bell SEC(".maps");

INLINE uint64_t this_cpu(void)
{
	return bpf_get_smp_processor_id();
}

INLINE uint8_t watch_of(uint64_t cpu)
{
	return shared.watch[cpu & (BPF_CPUS_MAX - 1)];
}

/* The comparison is for the verifier: no CPU has a higher number. */
INLINE struct cpu_area *area_of(uint64_t cpu)
{
	struct cpu_area *areas = shared.cpus;

	OPAQUE(areas);
	OPAQUE(cpu);
	if (unlikely(cpu >= constants.n_cpus))
		cpu = 0;
	OPAQUE(cpu);
	areas += cpu;
	OPAQUE(areas);
	return areas;
}

INLINE bool is_watched_here(uint8_t flag)
{
	return watch_of(this_cpu()) & flag;
}

INLINE struct cpu_area *own_area(void)
{
	return area_of(this_cpu());
}

INLINE struct ring *own_ring(void)
{
	return &own_area()->rings[RING_SENT];
}

#define SERVING_SOFTIRQ 0x100

INLINE uint32_t preempt_count(struct cpu_area *area, struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	(void)area;
	return (uint32_t)task->thread_info.preempt_count;
#else
	(void)task;
	if (unlikely(!area->preempt_count_address))
		area->preempt_count_address =
			address_of(bpf_this_cpu_ptr(&runqueues)) + (uint64_t)constants.preempt_count_offset;
	return (uint32_t)read_word(area->preempt_count_address);
#endif
}

INLINE uint64_t context_now(struct cpu_area *area, struct task_struct *task)
{
	uint32_t count = preempt_count(area, task);

	if (count & constants.nmi_bits)
		return IN_NMI;
	if (count & constants.hardirq_bits)
		return IN_HARDIRQ;
	/* PREEMPT_RT keeps that bit in the task. */
	if (bpf_core_field_exists(task->softirq_disable_cnt))
		count = (uint32_t)task->softirq_disable_cnt;
	return count & SERVING_SOFTIRQ ? IN_SOFTIRQ : IN_TASK;
}

/* A record between begin() and finish(). */
struct draft {
	struct record *record;
	uint32_t position, form;
};

enum room {
	ROOM_ORDINARY = 0,
	/* For a record without which an earlier one would count wrongly. */
	ROOM_MARGIN = RING_MARGIN_BYTES,
};

#define RECORD_BYTES(words) (sizeof(struct record) + (words) * sizeof(uint64_t))
#define WORDS_OF(type) (sizeof(type) / sizeof(uint64_t))

/*
 * Its `record` is NULL if there is no room. An interrupt can write between the clock, the check and the
 * claim: the reader keeps times from falling, and the ring has room past its margin.
 */
INLINE struct draft begin_at(uint64_t time_ns, struct ring *ring, enum record_type type, uint64_t words,
			     enum room room)
{
	char *base = (char *)&shared;

	if (unlikely(ring->head > ring->limit + room)) {
		__sync_fetch_and_add(&ring->dropped, 1);
		return (struct draft){ 0 };
	}

	uint32_t position = (uint32_t)__sync_fetch_and_add(&ring->head, RECORD_BYTES(words));
	uint64_t offset = ring->offset + (position & ring->mask);

#ifndef __TARGET_ARCH_x86
	/* The verifier has to see that the stamp is aligned. */
	offset &= ~(sizeof(uint64_t) - 1);
#endif
	OPAQUE(offset);
	if (unlikely(offset > constants.last_record_offset))
		return (struct draft){ 0 };

	struct record *record = (struct record *)(base + offset);

	__builtin_assume(record);
	record->time_ns = time_ns;
	return (struct draft){ record, position,
			       type | (uint32_t)(RECORD_BYTES(words) / sizeof(uint64_t)) << 16 };
}

INLINE struct draft begin(struct ring *ring, enum record_type type, uint64_t words, enum room room)
{
	return begin_at(bpf_ktime_get_ns(), ring, type, words, room);
}

INLINE void finish_with_stack(struct draft draft, uint32_t tid, uint64_t context, uint32_t number,
			      uint64_t stack)
{
	draft.record->form = draft.form | (uint32_t)(context << 8 | stack << 24);
	draft.record->tid = tid;
	draft.record->number = number;
#ifdef __TARGET_ARCH_x86
	asm volatile("" ::: "memory");
	*(volatile uint32_t *)&draft.record->stamp = ~draft.position;
#else
	/* The one way to keep stores in order that all kernels have. */
	(void)__sync_lock_test_and_set(&draft.record->stamp, ~draft.position);
#endif
}

INLINE void finish(struct draft draft, uint32_t tid, uint64_t context, uint32_t number)
{
	finish_with_stack(draft, tid, context, number, STACK_NONE);
}

/* These two return false if there was no room. */
INLINE bool write_number(struct ring *ring, enum record_type type, enum room room, uint32_t tid,
			 uint64_t context, uint32_t number)
{
	struct draft draft = begin(ring, type, 0, room);

	if (draft.record)
		finish(draft, tid, context, number);
	return draft.record;
}

INLINE bool write_pair(struct ring *ring, enum record_type type, enum room room, uint32_t tid,
		       uint64_t context, uint64_t first, uint64_t second)
{
	struct draft draft = begin(ring, type, 2, room);

	if (!draft.record)
		return false;
	draft.record->words[0] = first;
	draft.record->words[1] = second;
	finish(draft, tid, context, 0);
	return true;
}

SELDOM int count_unrecorded(uint64_t target, uint64_t kind, uint64_t hits, uint64_t interrupts)
{
	OPAQUE(kind);
	if (kind >= N_COUNTED_KINDS)
		return 0;

	struct unrecorded *unrecorded = &area_of(target)->unrecorded[kind];

	__sync_fetch_and_add(&unrecorded->hits, hits);
	__sync_fetch_and_add(&unrecorded->interrupts, interrupts);
	return 0;
}

/* It raises an irq_work on this CPU, so the daemon sets `bell` only for CPUs that it does not watch. */
INLINE void ring_bell_if_filling(struct ring *ring)
{
	uint64_t nothing = 0;

	if (unlikely(ring->head > ring->bell)) {
		ring->bell = UINT64_MAX;
		(void)bpf_ringbuf_output(&bell, &nothing, sizeof(nothing), 2 /* BPF_RB_FORCE_WAKEUP */);
	}
}
