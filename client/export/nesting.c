// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Interrupts nest by themselves. Slices cross for three reasons:
 * - A call's stolen time includes a share of the interrupt around it, and so reaches past its end.
 * - A work item can sleep, and so can a softirq on PREEMPT_RT. Other things start and end meanwhile.
 * - A long preemption is cut into one hit a second, whatever runs at that moment.
 *
 * Invariant: no slice ends up empty, and only the parts of a cut preemption change their start or grow.
 */
#include "client/export/nesting.h"

static int compare_slices(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;
	int order = COMPARE(a->cpu, b->cpu) ?: COMPARE(a->start_ns, b->start_ns);

	/* Of two that start together, the outer one comes first. */
	order = order ?: COMPARE(b->has_true_end, a->has_true_end);
	order = order ?: COMPARE(b->end_ns, a->end_ns);
	return order ?: COMPARE(a->number, b->number);
}

static bool is_task(const struct slice *slice)
{
	return slice->kind == KIND_PREEMPT || slice->kind == KIND_WORK;
}

/* A cut that falls within an interrupt moves to the interrupt's end. */
static void move_cuts(struct slice *slices, size_t count)
{
	struct slice *previous = NULL;
	uint64_t interrupted_until_ns = 0;

	for (struct slice *slice = slices; slice < slices + count; slice++) {
		if (slice > slices && slice->cpu != slice[-1].cpu) {
			previous = NULL;
			interrupted_until_ns = 0;
		}
		if (!is_task(slice) && slice->has_true_end)
			interrupted_until_ns = MAX(interrupted_until_ns, slice->end_ns);
		if (slice->kind != KIND_PREEMPT)
			continue;
		if (previous && previous->tid == slice->tid && previous->end_ns == slice->start_ns &&
		    interrupted_until_ns > slice->start_ns && interrupted_until_ns < slice->end_ns)
			previous->end_ns = slice->start_ns = interrupted_until_ns;
		previous = slice;
	}
}

/* Only an NMI interrupts a call's handler, so anything else that was traced shows that it had ended. */
static bool can_hold(const struct slice *outer, const struct slice *inner)
{
	return outer->has_true_end || is_task(outer) || !inner->has_true_end || inner->kind == KIND_NMI;
}

/* For a slice that reaches past the end of the one that it starts in: whether it is the one to shorten. */
static bool ends_with_outer(const struct slice *outer, const struct slice *inner)
{
	if (outer->kind == KIND_PREEMPT)
		return inner->kind != KIND_PREEMPT;
	return outer->has_true_end && !inner->has_true_end;
}

/* Ends the open slices that cannot hold this one, innermost first, and returns the one that can. */
static struct slice *find_outer(struct slice *open, struct slice *slice)
{
	for (; open; open = open->outer) {
		if (open->start_ns == slice->start_ns)
			return open;
		if (open->end_ns > slice->start_ns && can_hold(open, slice) &&
		    (slice->end_ns <= open->end_ns || ends_with_outer(open, slice)))
			return open;
		open->end_ns = MIN(open->end_ns, slice->start_ns);
	}
	return NULL;
}

void slices_nest(struct slice *slices, size_t count)
{
	if (count == 0)
		return;
	qsort(slices, count, sizeof(*slices), compare_slices);
	move_cuts(slices, count);
	qsort(slices, count, sizeof(*slices), compare_slices);
	for (struct slice *slice = slices; slice < slices + count; slice++) {
		bool follows = slice > slices && slice[-1].cpu == slice->cpu;

		slice->outer = find_outer(follows ? slice - 1 : NULL, slice);
		if (slice->outer)
			slice->end_ns = MIN(slice->end_ns, slice->outer->end_ns);
	}
}
