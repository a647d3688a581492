// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Copies a sender's registers and user stack into a slot, which the daemon frees again.
 *
 * All senders draw on one allowance. A quarter of what a sender has lately used counts against it once more,
 * so a heavy sender is refused first, and the next copy goes to whoever has had least. If the daemon falls
 * behind, a heavy sender also leaves some slots to the others.
 */
#pragma once

#include "daemon/source/bpf/kernel/stacks.h"
#include "daemon/source/bpf/kernel/tasks.h"

#define COPYING_BURST_NS (1000 * MILLISECOND)
/* In this time a sender's use falls to half. */
#define USE_HALF_LIFE_NS (1000 * MILLISECOND)
#define SPARED_SLOTS 32
/* In copies. */
#define HEAVY_USE 24

INLINE bool take_allowance(struct task_struct *task, uint64_t now_ns)
{
	const uint64_t *comm = (const uint64_t *)task->comm;
	uint64_t sender = comm[0] + comm[1] * 3 + cgroup_of(task)->kn->id;
	struct copying_use *use = &shared.copying.uses[slot_of(sender, COPYING_USE_BITS)];
	uint64_t halvings = (now_ns - use->since_ns) / USE_HALF_LIFE_NS, cost_ns = shared.copying.cost_ns;
	uint64_t until_ns = shared.copying.until_ns > now_ns ? shared.copying.until_ns : now_ns;

	if (halvings) {
		use->ns = halvings < 64 ? use->ns >> halvings : 0;
		use->since_ns = now_ns;
	}
	if (until_ns + use->ns / 4 >= now_ns + COPYING_BURST_NS)
		return false;
	if (use->ns >= HEAVY_USE * cost_ns &&
	    shared.copying.slots[(shared.copying.latest_ticket + 1 + SPARED_SLOTS) % COPY_SLOTS].ticket)
		return false;
	shared.copying.until_ns = until_ns + cost_ns;
	use->ns += cost_ns;
	return true;
}

INLINE void copy_stack(struct user_copy *copy)
{
	uint64_t pointer = copy->registers[COPY_STACK_POINTER], skipped = pointer % COPY_PAGE_BYTES;

	OPAQUE(skipped);
	skipped %= COPY_PAGE_BYTES;
	copy->pages = bpf_probe_read_user(copy->stack + skipped, (uint32_t)(COPY_PAGE_BYTES - skipped),
					  (const void *)pointer) == 0;
#pragma unroll
	for (uint64_t page = 1; page < COPY_PAGES; page++)
		if (bpf_probe_read_user(copy->stack + page * COPY_PAGE_BYTES, COPY_PAGE_BYTES,
					(const void *)(pointer - skipped + page * COPY_PAGE_BYTES)) == 0)
			copy->pages |= 1U << page;
}

INLINE uint64_t make_copy(struct task_struct *task, uint64_t registers)
{
	struct mm_struct *memory = AS(task_struct, task)->mm;
	uint64_t now_ns = bpf_ktime_get_ns(), cgroup = cgroup_of(task)->kn->id;

	if (shared.copying.refused_cgroups[slot_of(cgroup, CGROUP_SLOT_BITS)] == cgroup ||
	    !take_allowance(task, now_ns))
		return 0;

	uint64_t ticket = __sync_fetch_and_add(&shared.copying.latest_ticket, 1) + 1;
	struct copy_slot *slot = &shared.copying.slots[ticket % COPY_SLOTS];
	struct user_copy *copy = &slot->copy;

	if (__sync_val_compare_and_swap(&slot->ticket, 0, ticket) != 0)
		return 0;
	slot->cgroup = cgroup;
	copy->time_ns = now_ns;
	copy->pid = (uint32_t)task->tgid;
	copy->tid = (uint32_t)task->pid;
	copy->image = (struct program_image){ memory->exe_file->f_inode->i_ino, memory->start_code,
					      memory->end_code, memory->start_stack };
	copy->code_pages = memory->exec_vm;
	(void)bpf_probe_read_kernel(copy->registers, sizeof(copy->registers), (const void *)registers);
	copy_stack(copy);
	return ticket;
}

/*
 * Returns the copy's ticket, or 0. One call to several CPUs queues them in rising order, before any IPI and
 * with the same registers, and needs only one copy. `what` is as for stack_of_task().
 */
GLOBAL(uint64_t copy_user_stack(uint64_t what, uint64_t target))
{
	struct task_struct *task = current_task();
	struct cpu_area *area = own_area();
	const struct ring *ring = &area->rings[RING_SENT];

	/* In execve() the registers can be those of the program before. */
	if (task->flags & (TASK_IS_KERNEL_THREAD | TASK_IS_EXITING) || ring->head > ring->limit ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;

	uint64_t registers = address_of((const void *)bpf_task_pt_regs(task)),
		 call = what + (uint32_t)task->pid;

#pragma unroll
	for (uint64_t i = 0; i < COPY_REGISTERS; i++)
		call = (call + read_word(registers + i * sizeof(uint64_t))) * UINT64_C(0x9e3779b97f4a7c15);
	if (area->copied.call != call || target <= area->copied.target)
		area->copied.ticket = make_copy(task, registers);
	area->copied.call = call;
	area->copied.target = target;
	return area->copied.ticket;
}
