// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/window.h"

#include "common/base/cpuset.h"
#include "daemon/source/capture/text/event.h"

/* Events of other CPUs between an event and the end of its stack. */
#define WINDOW_EVENTS 1024
#define FRAMES_MAX 64
/* Events of its own CPU between the two. */
#define NESTED_MAX 16

struct held {
	struct event event;
	/* The latest event before it on its CPU that had no stack yet, or 0. */
	uint64_t previous;
	/* No event has more than one of these. */
	union {
		char names[2 * (TEXT_NAME_MAX + 1)];
		struct cpuset mask;
		uint64_t frames[FRAMES_MAX];
	};
};

/* Events are numbered from 1. Invariant: those from `first` to before `end` are in the ring. */
struct text_window {
	const struct symbols *symbols;
	struct event_sink sink;
	uint64_t first, end;
	/* The event that takes frames, or 0. */
	uint64_t open;
	/* For each CPU, the event that a stack would belong to, or 0. */
	uint64_t *latest;
	uint64_t time_ns;
	bool lacked_context;
	struct held ring[WINDOW_EVENTS];
};

struct text_window *text_window_new(const struct symbols *symbols, unsigned int n_cpus,
				    struct event_sink sink)
{
	struct text_window *window = NEW(struct text_window, 1);

	window->symbols = symbols;
	window->sink = sink;
	window->first = window->end = 1;
	window->latest = NEW(uint64_t, n_cpus);
	return window;
}

void text_window_free(struct text_window *window)
{
	if (window)
		free(window->latest);
	free(window);
}

static struct held *find(struct text_window *window, uint64_t number)
{
	return number >= window->first && number < window->end ? &window->ring[number % WINDOW_EVENTS] : NULL;
}

static void hand_over(struct text_window *window)
{
	struct event *event = &window->ring[window->first++ % WINDOW_EVENTS].event;
	const struct held *next = find(window, window->first);

	/* Its line has no time. */
	if (event->type == EVENT_LOSS && next)
		event->time_ns = MAX(event->time_ns, next->event.time_ns);
	window->lacked_context |= !event_tells_context(event) && event_type_makes_hits(event->type);
	window->time_ns = event->time_ns;
	if (event->type != EVENT_NONE)
		window->sink.handle(window->sink.context, event);
}

static bool has_frame(const struct held *stack, uint64_t address)
{
	for (size_t i = 0; i < stack->event.flags; i++)
		if (stack->frames[i] == address)
			return true;
	return false;
}

/* An interrupt can come between an event and its stack, and then its own events do. */
static struct held *find_owner(struct text_window *window, const struct held *stack)
{
	struct held *held = find(window, stack->previous);

	for (size_t back = 0; held && held->event.tid == stack->event.tid && back < NESTED_MAX; back++) {
		if (held->event.callsite ? has_frame(stack, held->event.callsite) : back == 0)
			return held;
		held = find(window, held->previous);
	}
	return NULL;
}

static void close_stack(struct text_window *window)
{
	struct held *stack = find(window, window->open);

	window->open = 0;
	if (!stack || stack->event.type != EVENT_STACK || stack->event.context_basis == CONTEXT_FROM_FLAGS)
		return;

	struct held *owner = find_owner(window, stack);

	if (!owner) {
		stack->event.type = EVENT_NONE;
		return;
	}
	window->latest[stack->event.cpu] = owner->previous;
	if (symbols_tell_context(window->symbols, stack->frames, stack->event.flags, &stack->event.context)) {
		owner->event.context = stack->event.context;
		owner->event.context_basis = CONTEXT_FROM_STACK;
	}
}

/* With a NUL, as the kernel's own names have. Returns the room after it. */
static char *copy_name(char *room, struct bytes *name)
{
	size_t size = MIN(name->size, TEXT_NAME_MAX);

	if (!name->data)
		return room;
	*(char *)mempcpy(room, name->data, size) = '\0';
	*name = (struct bytes){ room, size + 1 };
	return room + size + 1;
}

void text_window_add(struct text_window *window, const struct event *event)
{
	close_stack(window);
	if (window->end - window->first == WINDOW_EVENTS)
		hand_over(window);

	struct held *held = &window->ring[window->end % WINDOW_EVENTS];

	held->event = *event;
	held->previous = window->latest[event->cpu];
	window->open = window->end++;
	window->latest[event->cpu] =
		event->type == EVENT_STACK || event->type == EVENT_LOSS ? 0 : window->open;
	if (event->type == EVENT_STACK)
		held->event.frames = (struct bytes){ (const char *)held->frames, sizeof(held->frames) };
	else if (event->mask.data)
		held->event.mask.data = memcpy(&held->mask, event->mask.data, event->mask.size);
	else
		(void)copy_name(copy_name(held->names, &held->event.name), &held->event.old_name);
}

void text_window_skip(struct text_window *window, unsigned int cpu)
{
	close_stack(window);
	window->latest[cpu] = 0;
}

void text_window_add_frame(struct text_window *window, uint64_t address, bool of_chain)
{
	struct held *held = find(window, window->open);

	if (held && of_chain && held->event.type != EVENT_STACK) {
		text_window_add(window, &(struct event){ .type = EVENT_STACK,
							 .time_ns = held->event.time_ns,
							 .cpu = held->event.cpu,
							 .tid = held->event.tid,
							 .context = held->event.context,
							 .context_basis = held->event.context_basis });
		held = find(window, window->open);
	}
	if (held && held->event.type == EVENT_STACK && held->event.flags < FRAMES_MAX)
		held->frames[held->event.flags++] = address;
}

void text_window_flush(struct text_window *window)
{
	close_stack(window);
	while (window->first < window->end)
		hand_over(window);
}

uint64_t text_window_time_ns(const struct text_window *window)
{
	return window->time_ns;
}

bool text_window_lacked_context(const struct text_window *window)
{
	return window->lacked_context;
}
