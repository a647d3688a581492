// SPDX-License-Identifier: GPL-2.0-or-later
/* The programs for what an IPI costs. A watched CPU pays for each instruction here with every IPI. */
#pragma once

#include "daemon/source/bpf/kernel/tasks.h"

/* NULL unless this CPU's costs are recorded. */
INLINE struct ring *ring_for_costs(void)
{
	uint64_t cpu = this_cpu();

	return watch_of(cpu) & WATCH_COST ? &area_of(cpu)->rings[RING_SENT] : 0;
}

INLINE void record_ipi(enum record_type type, uint32_t ipi)
{
	struct ring *ring = ring_for_costs();

	if (!ring)
		return;

	struct task_struct *task = current_task();

	(void)write_number(ring, type, ROOM_ORDINARY,
			   type == RECORD_IPI_ENTRY ? tell_task(ring, task) : (uint32_t)task->pid, IN_HARDIRQ,
			   ipi);
}

#ifdef __TARGET_ARCH_x86
#define IPI_PROGRAMS(name, ipi)                                                                              \
	PROGRAM(name##_entry)                                                                                \
	{                                                                                                    \
		record_ipi(RECORD_IPI_ENTRY, ipi);                                                           \
	}                                                                                                    \
	PROGRAM(name##_exit)                                                                                 \
	{                                                                                                    \
		record_ipi(RECORD_IPI_EXIT, ipi);                                                            \
	}

IPI_PROGRAMS(call, IPI_CALL)
IPI_PROGRAMS(reschedule, IPI_RESCHEDULE)
IPI_PROGRAMS(irq_work, IPI_IRQ_WORK)
#else
/* The tracepoint has a text, which is told by its first eight bytes. */
INLINE void record_named_ipi(enum record_type type, uint64_t text)
{
	uint64_t start = watch_of(this_cpu()) & WATCH_COST ? read_word(text) : 0;
	uint32_t ipi = start == EIGHT_BYTES("Function")   ? IPI_CALL
		       : start == EIGHT_BYTES("Reschedu") ? IPI_RESCHEDULE
		       : start == EIGHT_BYTES("IRQ work") ? IPI_IRQ_WORK
							  : 0;

	if (ipi)
		record_ipi(type, ipi);
}

PROGRAM(named_ipi_entry)
{
	record_named_ipi(RECORD_IPI_ENTRY, args[0]);
}

PROGRAM(named_ipi_exit)
{
	record_named_ipi(RECORD_IPI_EXIT, args[0]);
}
#endif

/* Nothing depends on its context. With no entry, it is a function that the CPU runs for itself. */
INLINE void record_function(enum record_type type, const uint64_t *args)
{
	struct ring *ring = ring_for_costs();

	if (ring && args[1])
		(void)write_pair(ring, type, ROOM_ORDINARY, (uint32_t)current_task()->pid, IN_HARDIRQ,
				 args[0], args[1]);
}

PROGRAM(function_entry)
{
	record_function(RECORD_FUNCTION_ENTRY, args);
}

PROGRAM(function_exit)
{
	record_function(RECORD_FUNCTION_EXIT, args);
}

PROGRAM(osnoise)
{
	struct ring *ring = ring_for_costs();

	if (!ring)
		return;

	struct draft draft = begin(ring, RECORD_OSNOISE, 4, ROOM_ORDINARY);

	if (!draft.record)
		return;
	draft.record->words[0] = args[3];
	(void)bpf_probe_read_kernel_str(&draft.record->words[1], 3 * sizeof(uint64_t), (const void *)args[1]);
	finish(draft, (uint32_t)current_task()->pid, IN_HARDIRQ, 0);
}
