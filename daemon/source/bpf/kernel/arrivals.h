// SPDX-License-Identifier: GPL-2.0-or-later
/* The programs for what an IPI costs. A watched CPU pays for each instruction here with every IPI. */
#pragma once

#include "daemon/source/bpf/kernel/tasks.h"

INLINE void record_ipi(enum record_type type, uint32_t ipi)
{
	uint64_t cpu = this_cpu();

	if (!(watch_of(cpu) & WATCH_COST))
		return;

	struct ring *ring = &area_of(cpu)->rings[RING_SENT];
	uint32_t tid = type == RECORD_IPI_ENTRY ? tell_task(ring, current_task()) : current_tid();

	(void)write_number(ring, type, ROOM_ORDINARY, tid, IN_HARDIRQ, ipi);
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
	uint64_t start = is_watched_here(WATCH_COST) ? read_word(text) : 0;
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
	uint64_t cpu = this_cpu();

	if (!(watch_of(cpu) & WATCH_COST) || !args[1])
		return;

	uint32_t tid = current_tid();
	struct draft draft = begin(&area_of(cpu)->rings[RING_SENT], type, 2, ROOM_ORDINARY);

	if (draft.record) {
		draft.record->words[0] = args[0];
		draft.record->words[1] = args[1];
		finish(draft, tid, IN_HARDIRQ, 0);
	}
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
	if (!is_watched_here(WATCH_COST))
		return;

	struct draft draft = begin(own_ring(), RECORD_OSNOISE, 4, ROOM_ORDINARY);

	if (!draft.record)
		return;
	draft.record->words[0] = args[3];
	(void)bpf_probe_read_kernel_str(&draft.record->words[1], 3 * sizeof(uint64_t), (const void *)args[1]);
	finish(draft, current_tid(), IN_HARDIRQ, 0);
}
