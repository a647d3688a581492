// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/stacks.h"

#include "common/base/hash.h"
#include "common/base/table.h"

#define STACKS_MAX 16384

struct known_stack {
	/* Of the addresses and the context. */
	XXH128_hash_t digest;
	const char *text;
};

struct stacks {
	struct names *names;
	struct functions *functions;
	size_t address_size;
	struct table *known;
};

struct stacks *stacks_new(struct names *names, struct functions *functions, size_t address_size)
{
	struct stacks *stacks = NEW(struct stacks, 1);

	*stacks = (struct stacks){ names, functions, address_size,
				   table_new(sizeof(XXH128_hash_t), sizeof(struct known_stack), STACKS_MAX) };
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (stacks)
		table_free(stacks->known);
	free(stacks);
}

void stacks_forget(struct stacks *stacks)
{
	table_clear(stacks->known);
}

void stacks_mark_names(struct stacks *stacks)
{
	/* A full table is a flood's, and few of its stacks will come again. */
	if (table_is_full(stacks->known))
		stacks_forget(stacks);
	TABLE_FOREACH (struct known_stack, known, stacks->known)
		names_mark(known->text);
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
	for (; name && *prefixes; prefixes++)
		if (after_prefix(name, *prefixes))
			return true;
	return false;
}

static bool is_tracer(const char *name)
{
	static const char *const prefixes[] = {
		"trace_event_",   "__traceiter_",  "perf_trace_",     "event_triggers_",
		"stacktrace_",    "__trace_stack", "kprobe_trace_",   "kprobe_dispatcher",
		"kprobe_ftrace_", "bpf_prog_",     "bpf_get_stack",   "bpf_trace_run",
		"__bpf_trace_",   "ftrace_",       "arch_ftrace_ops", NULL
	};

	return !name || has_any_prefix(name, prefixes);
}

/* What lies beyond belongs to the task that the interrupt landed on, and says nothing about the send. */
static bool is_interrupt_entry(const char *name, enum context context)
{
	static const char *const hard[] = { "asm_",     "call_on_irq_stack", "el1h_64_",
					    "el0t_64_", "end_repeat_nmi",    NULL };
	static const char *const soft[] = { "handle_softirqs", "__do_softirq", NULL };

	return context != CONTEXT_TASK &&
	       (has_any_prefix(name, hard) || (context == CONTEXT_SOFTIRQ && has_any_prefix(name, soft)));
}

size_t stack_depth(const struct stacks *stacks, const struct event *event)
{
	return MIN(event->flags, event->frames.size / stacks->address_size);
}

uint64_t stack_address(const struct stacks *stacks, const struct event *event, size_t index)
{
	uint64_t address = 0;

	memcpy(&address, event->frames.data + index * stacks->address_size, stacks->address_size);
	return address == UINT64_MAX ? 0 : address;
}

static const char *spell_out(struct stacks *stacks, const struct event *event)
{
	char text[NAME_MAX_BYTES];
	size_t length = 0, depth = 0;

	for (size_t i = 0; i < stack_depth(stacks, event) && depth < STACK_DEPTH_MAX; i++) {
		uint64_t address = stack_address(stacks, event, i);

		if (address == 0)
			break;

		const char *name = functions_find_caller(stacks->functions, address).name;

		if (depth == 0 && is_tracer(name))
			continue;

		const char *frame = name ?: "[unknown]";
		size_t frame_length = strlen(frame);

		if (length + (depth > 0) + frame_length >= sizeof(text))
			break;
		if (depth++ > 0)
			text[length++] = ';';
		memcpy(text + length, frame, frame_length + 1);
		length += frame_length;
		if (is_interrupt_entry(name, event->context))
			break;
	}
	return length ? names_intern_bytes(stacks->names, text, length) : NULL;
}

const char *stacks_intern(struct stacks *stacks, const struct event *event)
{
	size_t count = stack_depth(stacks, event);
	XXH128_hash_t digest =
		XXH3_128bits_withSeed(event->frames.data, count * stacks->address_size, event->context);
	struct known_stack *known = table_find(stacks->known, &digest);

	if (known)
		return known->text;

	const char *text = spell_out(stacks, event);

	/* There may be room for its name the next time. */
	if (!streq(text, NAME_OTHER)) {
		known = table_put_evicting(stacks->known, &digest);
		known->text = text;
	}
	return text;
}

bool stack_has_frame(const char *stack, const char *function)
{
	size_t length = strlen(function);

	for (const char *at = stack; (at = strstr(at, function)); at++)
		if ((at == stack || at[-1] == ';') && (at[length] == ';' || !at[length]))
			return true;
	return false;
}
