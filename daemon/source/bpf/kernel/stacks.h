// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Gives a send the id of its stack. To unwind takes thousands of instructions, so a stack that comes again
 * soon is remembered by its marks: every word of the task's stack that equals one of its return addresses.
 * Each return address fixes the size of its caller's frame, so while all marks hold, unwinding would give the
 * same.
 *
 * Some marks are only stale copies. One that fails although the stack turns out the same is dropped. So is
 * the outermost frame's, which a system call keeps at a random distance. That distance also gives a stack
 * with an aligned frame a few layouts, and each is remembered apart.
 */
#pragma once

#include "daemon/source/bpf/kernel/ring.h"

#define MILLISECOND UINT64_C(1000000)
/* A CPU unwinds 1,000 stacks a second at most, after a burst of as many. To find the marks counts as four. */
#define UNWINDING_COST_NS MILLISECOND
#define MARKING_COST_NS (4 * MILLISECOND)
#define UNWINDING_BURST_NS (1000 * MILLISECOND)
#define SOON_NS (100 * MILLISECOND)
#define TASK_STACK_BYTES 16384
/* The frames of this program and of the kernel's call to it, which lie below `args`. */
#define OWN_FRAMES_MAX 4

/* The verifier follows a global function once, and not for each way to it. */
#define GLOBAL(declaration)                                                                                  \
	declaration;                                                                                         \
	__attribute__((noinline)) declaration

/* What a loop changes lies in the map, where the verifier does not try to follow it. */
struct walk {
	struct unwound_stack *unwound;
	struct remembered_stack *stack;
	uint64_t base;
};

INLINE struct walk walk_of(uint64_t id, uint64_t base)
{
	struct cpu_area *area = own_area();

	return (struct walk){ &area->unwound[IN_TASK], &area->remembered[id % REMEMBERED_STACKS], base };
}

INLINE bool add_mark(struct walk *walk, struct stack_mark mark)
{
	uint64_t n = walk->stack->n_marks++;

	OPAQUE(n);
	if (n >= STACK_MARKS_MAX)
		return false;
	walk->unwound->marked |= mark.frames;
	walk->stack->marks[n] = mark;
	return true;
}

static long mark_word(uint32_t index, struct walk *walk)
{
	uint64_t offset = index * sizeof(uint64_t), word = read_word(walk->base + offset), frames = 0;

	/* Kernel code lies in the upper half of the address space. */
	if ((int64_t)word >= 0)
		return 0;
#pragma unroll
	for (int i = 0; i < STACK_MARKED_FRAMES_MAX; i++) {
		uint64_t difference = walk->unwound->frames[i] ^ word;

		OPAQUE(difference);

		/* With no branch, as the verifier would take each both ways. */
		uint64_t spread = difference | -difference;

		OPAQUE(spread);
		frames |= (~spread >> 63) << i;
	}
	return frames && !add_mark(walk, (struct stack_mark){ word, (uint32_t)offset, (uint32_t)frames });
}

static long keep_mark_if_it_holds(uint32_t index, struct walk *walk)
{
	struct stack_mark mark = walk->stack->marks[index % STACK_MARKS_MAX];

	if (read_word(walk->base + mark.offset) == mark.address)
		(void)add_mark(walk, mark);
	return 0;
}

static long note_mark_if_it_holds(uint32_t index, struct walk *walk)
{
	const struct stack_mark *mark = &walk->stack->marks[index % STACK_MARKS_MAX];

	if (read_word(walk->base + mark->offset) == mark->address)
		walk->unwound->marked |= mark->frames;
	return 0;
}

INLINE bool has_marked_enough(const struct unwound_stack *unwound)
{
	uint64_t needed = (UINT64_C(1) << (unwound->n_frames - 1) % 64) - (1 << OWN_FRAMES_MAX);

	return (unwound->marked & needed) == needed;
}

/*
 * These two are for the stack that was just unwound. The first finds too few where return addresses are
 * disguised, as by pointer authentication.
 */
GLOBAL(int find_marks(uint64_t id, uint64_t base, uint64_t bytes))
{
	struct walk walk = walk_of(id, base);
	uint64_t n_frames = walk.unwound->n_frames;

	if (n_frames <= OWN_FRAMES_MAX + 1 || n_frames > STACK_MARKED_FRAMES_MAX || bytes > TASK_STACK_BYTES)
		return 0;
	walk.unwound->marked = 0;
	(void)bpf_loop((uint32_t)(bytes / sizeof(uint64_t)), mark_word, &walk, 0);
	if (walk.stack->n_marks > STACK_MARKS_MAX || !has_marked_enough(walk.unwound))
		walk.stack->n_marks = 0;
	return 0;
}

/* False, with no change, if the marks are of another layout. */
GLOBAL(int drop_stale_marks(uint64_t id, uint64_t base))
{
	struct walk walk = walk_of(id, base);
	uint32_t n_marks = (uint32_t)walk.stack->n_marks;

	walk.unwound->marked = 0;
	(void)bpf_loop(n_marks, note_mark_if_it_holds, &walk, 0);
	if (!has_marked_enough(walk.unwound))
		return false;
	walk.stack->n_marks = 0;
	(void)bpf_loop(n_marks, keep_mark_if_it_holds, &walk, 0);
	return true;
}

GLOBAL(int marks_hold(uint64_t id, uint64_t base))
{
	const struct remembered_stack *stack = walk_of(id, base).stack;

	for (uint64_t i = 0; i < STACK_MARKS_MAX; i++) {
		if (i >= stack->n_marks)
			return i > 0;
		if (read_word(base + stack->marks[i].offset) != stack->marks[i].address)
			return false;
	}
	return true;
}

GLOBAL(uint32_t tell_stack(uint64_t context, uint32_t id))
{
	struct cpu_area *area = own_area();
	const struct unwound_stack *unwound = &area->unwound[context % N_LEVELS];
	uint64_t n = unwound->n_frames;

	OPAQUE(n);
	if (n == 0 || n > STACK_FRAMES_MAX)
		return STACK_NONE;

	struct draft draft = begin(&area->rings[RING_SENT], RECORD_STACK, n, ROOM_ORDINARY);

	if (!draft.record)
		return STACK_NONE;
	(void)bpf_probe_read_kernel(draft.record->words, (uint32_t)(n * sizeof(uint64_t)), unwound->frames);
	finish(draft, 0, IN_TASK, id);
	return STACK_FIRST + id;
}

/* False if this CPU has used up its allowance. */
INLINE bool unwind(void *args, struct cpu_area *area, uint64_t context, uint64_t now_ns)
{
	struct unwound_stack *unwound = &area->unwound[context % N_LEVELS];

	if (area->unwinding_ns > now_ns + UNWINDING_BURST_NS)
		return false;
	area->unwinding_ns = (area->unwinding_ns > now_ns ? area->unwinding_ns : now_ns) + UNWINDING_COST_NS;

	/* It fills the rest with zeroes. */
	long bytes = bpf_get_stack(args, unwound->frames, sizeof(unwound->frames), 0);

	unwound->n_frames = bytes > 0 ? (uint64_t)bytes / sizeof(uint64_t) : 0;
	return true;
}

/* These two return a record's `stack`. */
GLOBAL(uint32_t stack_of_interrupt(struct bpf_raw_tracepoint_args *args, uint64_t context))
{
	if (!unwind(args, own_area(), context, bpf_ktime_get_ns()))
		return STACK_WITHHELD;
	return tell_stack(context, REMEMBERED_STACKS + (uint32_t)context % N_LEVELS);
}

INLINE uint64_t digest_of(const struct unwound_stack *unwound)
{
	uint64_t digest = 0;

#pragma unroll
	for (int i = 0; i < STACK_FRAMES_MAX; i++)
		digest = (digest + unwound->frames[i]) * UINT64_C(0x9e3779b97f4a7c15);
	return digest;
}

/* Of the stack that was just unwound. `bytes` of the task's stack lie above `base`. */
GLOBAL(uint32_t remember_stack(uint64_t what, uint64_t base, uint64_t bytes, uint64_t now_ns))
{
	struct cpu_area *area = own_area();
	uint64_t digest = digest_of(&area->unwound[IN_TASK]);

	for (uint32_t id = 0; id < REMEMBERED_STACKS; id++) {
		struct remembered_stack *stack = &area->remembered[id];

		if (stack->what != what || stack->digest != digest ||
		    (stack->n_marks && !drop_stale_marks(id, base)))
			continue;
		/* An isolated CPU is spared the search. */
		if (!stack->n_marks && now_ns - stack->unwound_ns < SOON_NS &&
		    !is_watched_here(WATCH_NOISE)) {
			area->unwinding_ns += MARKING_COST_NS;
			find_marks(id, base, bytes);
		}
		stack->unwound_ns = now_ns;
		return STACK_FIRST + id;
	}

	uint32_t id = area->next_remembered++ % REMEMBERED_STACKS, result = tell_stack(IN_TASK, id);
	struct remembered_stack *stack = &area->remembered[id];

	if (result != STACK_NONE) {
		stack->what = what;
		stack->digest = digest;
		stack->unwound_ns = now_ns;
		stack->n_marks = 0;
	}
	return result;
}

/* `what` tells apart the sends that one place makes. */
GLOBAL(uint32_t stack_of_task(struct bpf_raw_tracepoint_args *args, uint64_t what))
{
	struct cpu_area *area = own_area();
	/* By way of the map, the verifier forgets that it was a pointer. */
	volatile uint64_t *scratch = &area->unwound[IN_TASK].marked;

	*scratch = (uint64_t)args;

	uint64_t base = *scratch;

	for (uint32_t id = 0; id < REMEMBERED_STACKS; id++)
		if (area->remembered[id].what == what && marks_hold(id, base))
			return STACK_FIRST + id;

	uint64_t now_ns = bpf_ktime_get_ns();

	if (!unwind(args, area, IN_TASK, now_ns))
		return STACK_WITHHELD;
	*scratch = (uint64_t)bpf_get_current_task_btf()->stack;
	return remember_stack(what, base, *scratch + TASK_STACK_BYTES - base, now_ns);
}
