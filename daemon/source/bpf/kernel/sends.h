// SPDX-License-Identifier: GPL-2.0-or-later
/* The programs for calls and IPIs, on the CPU that sends them. */
#pragma once

#include "daemon/source/bpf/kernel/origins.h"
#include "daemon/source/bpf/kernel/user_copies.h"

/* Of a queue entry's flags. */
#define ENTRY_TYPE_BITS 0xf0
#define ENTRY_IS_IRQ_WORK 0x20

struct sender {
	uint64_t *args;
	uint64_t cpu, context;
	struct cpu_area *area;
	struct ring *ring;
	struct task_struct *task;
};

INLINE struct sender this_sender(uint64_t *args)
{
	struct sender sender = { .args = args, .cpu = this_cpu(), .task = current_task() };

	sender.area = area_of(sender.cpu);
	sender.ring = &sender.area->rings[RING_SENT];
	sender.context = context_now(sender.area, sender.task);
	return sender;
}

INLINE uint64_t stack_for(const struct sender *sender, uint8_t watch, uint64_t what)
{
	struct bpf_raw_tracepoint_args *args = (struct bpf_raw_tracepoint_args *)sender->args;

	if (!(watch & WATCH_STACKS) || sender->ring->head > sender->ring->limit)
		return STACK_NONE;
	return sender->context == IN_TASK ? stack_of_task(args, what)
					  : stack_of_interrupt(args, sender->context);
}

INLINE uint64_t user_copy_for(const struct sender *sender, uint64_t what, uint64_t target)
{
	return unlikely(shared.copying.cost_ns) && sender->context == IN_TASK ? copy_user_stack(what, target)
									      : 0;
}

/* After the record with its ticket, so that the daemon looks at the process while it is still there. */
INLINE void ring_bell_for_copy(struct ring *ring, uint64_t ticket)
{
	if (unlikely(ticket) && ring->bell != UINT64_MAX)
		ring->bell = 0;
}

INLINE uint64_t *unrecorded_calls(const struct sender *sender, uint64_t word)
{
	return &sender->area->unrecorded_calls[sender->context][word % MASK_WORDS_MAX];
}

INLINE void record_queue(const struct sender *sender)
{
	const uint64_t *args = sender->args;
	uint64_t target = (uint32_t)args[0], bit = UINT64_C(1) << target % 64;
	uint64_t stack = stack_for(sender, watch_of(target), args[1] + args[2]);
	uint32_t tid = tell_sender(sender->ring, sender->task, sender->context);
	uint64_t ticket = user_copy_for(sender, args[1] + args[2], target);
	struct draft draft = begin(sender->ring, RECORD_QUEUE, 4, ROOM_ORDINARY);

	if (unlikely(!draft.record)) {
		bool is_irq_work =
			(AS(__call_single_node, args[3])->u_flags & ENTRY_TYPE_BITS) == ENTRY_IS_IRQ_WORK;
		uint64_t kind = is_irq_work ? COUNTED_IRQ_WORK : COUNTED_CALL;

		*unrecorded_calls(sender, target / 64) |= bit;
		sender->area->unrecorded_kind[sender->context] = kind;
		count_unrecorded(target, kind, 1, 0);
		return;
	}
	*unrecorded_calls(sender, target / 64) &= ~bit;
	draft.record->words[0] = args[2];
	draft.record->words[1] = args[1];
	draft.record->words[2] = args[3];
	draft.record->words[3] = ticket;
	finish_with_stack(draft, tid, sender->context, (uint32_t)target, stack);
	ring_bell_for_copy(sender->ring, ticket);
}

/* By the rules of analysis/match.c. */
SELDOM int count_unrecorded_send(struct cpu_area *area, uint64_t context, uint64_t target, uint64_t callback)
{
	if (callback == constants.queue_handler)
		return count_unrecorded(target, area->unrecorded_kind[context % N_LEVELS], 0, 1);
	if (!callback)
		return count_unrecorded(target, COUNTED_RESCHED, 1, 1);
	return target == this_cpu() ? count_unrecorded(target, COUNTED_IRQ_WORK, 1, 1)
				    : count_unrecorded(target, COUNTED_OTHER, 1, 0);
}

/* The IPI of a call shares the fate of that call: alone, the daemon would take it for another. */
INLINE void record_send(const struct sender *sender)
{
	const uint64_t *args = sender->args;
	uint64_t target = (uint32_t)args[0], stack = STACK_NONE, ticket = 0;
	bool is_for_call = args[2] == constants.queue_handler;
	struct draft draft = { 0 };
	uint32_t tid = (uint32_t)sender->task->pid;

	if (!is_for_call) {
		stack = stack_for(sender, watch_of(target), args[1] + args[2]);
		if (constants.reader_wakeup && args[2] == constants.reader_wakeup) {
			tell_task(sender->ring, sender->task);
			tell_trace_reader(sender->ring, sender->context);
		} else {
			tell_sender(sender->ring, sender->task, sender->context);
			ticket = user_copy_for(sender, args[1] + args[2], target);
		}
	}
	sender->area->copied.call = 0;
	if (!is_for_call || !(*unrecorded_calls(sender, target / 64) >> target % 64 & 1))
		draft = begin(sender->ring, RECORD_SEND, 3, is_for_call ? ROOM_MARGIN : ROOM_ORDINARY);
	if (unlikely(!draft.record)) {
		count_unrecorded_send(sender->area, sender->context, target, args[2]);
		return;
	}
	draft.record->words[0] = args[2];
	draft.record->words[1] = args[1];
	draft.record->words[2] = ticket;
	finish_with_stack(draft, tid, sender->context, (uint32_t)target, stack);
	ring_bell_for_copy(sender->ring, ticket);
}

struct mask_walk {
	struct cpu_area *area;
	uint64_t context, callback;
	/* Whether only the targets of unrecorded calls are to be counted, and taken off the mask. */
	uint64_t only_unrecorded;
};

static long count_target(uint32_t target, struct mask_walk *walk)
{
	uint64_t level = walk->context % N_LEVELS, word = target / 64 % MASK_WORDS_MAX,
		 bit = UINT64_C(1) << target % 64;
	uint64_t *mask = &walk->area->mask[level][word];

	if (*mask & bit && (!walk->only_unrecorded || walk->area->unrecorded_calls[level][word] & bit)) {
		*mask &= ~bit;
		count_unrecorded_send(walk->area, level, target, walk->callback);
	}
	return 0;
}

INLINE void count_targets(const struct sender *sender, bool only_unrecorded)
{
	struct mask_walk walk = { sender->area, sender->context, sender->args[2], only_unrecorded };

	(void)bpf_loop(constants.n_cpus, count_target, &walk, 0);
}

INLINE bool mask_has_watched_cpu(uint64_t address)
{
	uint64_t any = 0;

	for (uint32_t word = 0; word < constants.mask_words; word++)
		any |= read_word(address + word * sizeof(uint64_t)) & shared.watched[word % MASK_WORDS_MAX];
	return any;
}

INLINE void record_send_mask(const struct sender *sender)
{
	const uint64_t *args = sender->args;
	uint64_t *mask = sender->area->mask[sender->context];
	uint64_t stack = STACK_NONE, any_unrecorded = 0, n_words = constants.mask_words;
	bool is_for_call = args[2] == constants.queue_handler;

	sender->area->copied.call = 0;
	for (uint32_t word = 0; word < n_words; word++) {
		mask[word % MASK_WORDS_MAX] =
			read_word(args[0] + word * sizeof(uint64_t)) & shared.watched[word % MASK_WORDS_MAX];
		any_unrecorded |= *unrecorded_calls(sender, word);
	}
	if (!is_for_call) {
		stack = stack_for(sender, shared.watch_of_any, args[1] + args[2]);
		tell_sender(sender->ring, sender->task, sender->context);
	} else if (unlikely(any_unrecorded)) {
		count_targets(sender, true);
	}

	struct draft draft =
		begin(sender->ring, RECORD_SEND_MASK, 2 + n_words, is_for_call ? ROOM_MARGIN : ROOM_ORDINARY);

	if (unlikely(!draft.record)) {
		count_targets(sender, false);
		return;
	}
	draft.record->words[0] = args[2];
	draft.record->words[1] = args[1];
	for (uint32_t word = 0; word < n_words; word++)
		draft.record->words[2 + word % MASK_WORDS_MAX] = mask[word % MASK_WORDS_MAX];
	finish_with_stack(draft, (uint32_t)sender->task->pid, sender->context, 0, stack);
}

/*
 * The kernel skips a program that is already running on the CPU, as when an interrupt in the middle of one
 * send makes another. On a busy machine that is common, so a twin, attached just after it, then does its job.
 * A twin can be skipped likewise, which leaves a bit set. So each one clears those of the contexts above it.
 */
#define TWINS(name, twinned, is_wanted, record)                                                              \
	PROGRAM(name)                                                                                        \
	{                                                                                                    \
		if (!(is_wanted))                                                                            \
			return;                                                                              \
                                                                                                             \
		struct sender sender = this_sender(args);                                                    \
                                                                                                             \
		sender.area->handled[twinned] |= (uint8_t)(1 << sender.context);                             \
		record(&sender);                                                                             \
		ring_bell_if_filling(sender.ring);                                                           \
	}                                                                                                    \
	PROGRAM(name##_twin)                                                                                 \
	{                                                                                                    \
		bool wants = is_wanted;                                                                      \
                                                                                                             \
		if (!wants && !own_area()->handled[twinned])                                                 \
			return;                                                                              \
                                                                                                             \
		struct sender sender = this_sender(args);                                                    \
		uint8_t *handled = &sender.area->handled[twinned];                                           \
                                                                                                             \
		/* Only an interrupt can come in the middle of the first. */                                 \
		if (sender.context != IN_TASK && wants && unlikely(!(*handled >> sender.context & 1)))       \
			record(&sender);                                                                     \
		*handled &= (uint8_t)((1 << sender.context) - 1);                                            \
	}

TWINS(queue, TWINNED_QUEUE, watch_of(args[0]) & WATCH_SENDS, record_queue)
TWINS(send, TWINNED_SEND, watch_of(args[0]) & WATCH_SENDS, record_send)
TWINS(send_mask, TWINNED_SEND_MASK, mask_has_watched_cpu(args[0]), record_send_mask)
