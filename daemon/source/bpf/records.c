// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/records.h"

_Static_assert((int)IN_SOFTIRQ == CONTEXT_SOFTIRQ && (int)IN_HARDIRQ == CONTEXT_HARDIRQ &&
		       (int)IN_NMI == CONTEXT_NMI,
	       "a record's context");
_Static_assert((int)IPI_CALL == VECTOR_CALL && (int)IPI_RESCHEDULE == VECTOR_RESCHEDULE &&
		       (int)IPI_IRQ_WORK == VECTOR_IRQ_WORK,
	       "a record's vector");

/* The event that each record gives, and the words that it has at least. */
static const struct {
	enum event_type event;
	uint8_t words;
} types[N_RECORD_TYPES] = {
	[RECORD_TASK] = { EVENT_TASK, sizeof(struct task_words) / 8 },
	[RECORD_CGROUP] = { EVENT_NONE, sizeof(struct cgroup_words) / 8 },
	[RECORD_STACK] = { EVENT_NONE, 1 },
	[RECORD_ORIGIN] = { EVENT_ORIGIN, sizeof(struct origin_words) / 8 },
	[RECORD_QUEUE] = { EVENT_QUEUE, 4 },
	[RECORD_SEND] = { EVENT_SEND, 3 },
	[RECORD_SEND_MASK] = { EVENT_SEND, 3 },
	[RECORD_WORK_QUEUE] = { EVENT_WORK_QUEUE, 3 },
	[RECORD_WORK_START] = { EVENT_WORK_START, 2 },
	[RECORD_WORK_END] = { EVENT_WORK_END, 2 },
	[RECORD_IPI_ENTRY] = { EVENT_INTERRUPT_ENTRY, 0 },
	[RECORD_IPI_EXIT] = { EVENT_INTERRUPT_EXIT, 0 },
	[RECORD_FUNCTION_ENTRY] = { EVENT_FUNCTION_ENTRY, 2 },
	[RECORD_FUNCTION_EXIT] = { EVENT_FUNCTION_EXIT, 2 },
	[RECORD_OSNOISE] = { EVENT_OSNOISE, 2 },
	[RECORD_SWITCH] = { EVENT_SWITCH, sizeof(struct switch_words) / 8 },
	[RECORD_MIGRATE] = { EVENT_MIGRATE, 1 },
	[RECORD_EXIT] = { EVENT_EXIT, 0 },
	[RECORD_PROCESS_MOVE] = { EVENT_CGROUP_MOVE, 1 },
	[RECORD_MODULE] = { EVENT_MODULE, 0 },
	[RECORD_IRQ_ENTRY] = { EVENT_IRQ_ENTRY, 0 },
	[RECORD_IRQ_EXIT] = { EVENT_IRQ_EXIT, 0 },
	[RECORD_PLATFORM_ENTRY] = { EVENT_IRQ_ENTRY, 0 },
	[RECORD_PLATFORM_EXIT] = { EVENT_IRQ_EXIT, 0 },
	[RECORD_SOFTIRQ_RAISE] = { EVENT_SOFTIRQ_RAISE, 0 },
	[RECORD_SOFTIRQ_ENTRY] = { EVENT_SOFTIRQ_ENTRY, 0 },
	[RECORD_SOFTIRQ_EXIT] = { EVENT_SOFTIRQ_EXIT, 0 },
	[RECORD_CALLBACK_ARM] = { EVENT_CALLBACK_ARM, 2 },
	[RECORD_HRTIMER_ENTRY] = { EVENT_HRTIMER_ENTRY, 2 },
	[RECORD_WHEEL_TIMER_ENTRY] = { EVENT_WHEEL_TIMER_ENTRY, 2 },
	[RECORD_CALLBACK_EXIT] = { EVENT_CALLBACK_EXIT, 2 },
	[RECORD_TICK_STOP] = { EVENT_TICK_STOP, 0 },
	[RECORD_NMI] = { EVENT_NMI, 2 },
	[RECORD_FAULT] = { EVENT_FAULT, 0 },
	[RECORD_GUEST_EXIT] = { EVENT_GUEST_EXIT, 0 },
	[RECORD_GUEST_ENTRY] = { EVENT_GUEST_ENTRY, 1 },
};

static struct bytes words_from(const struct record *record, size_t first)
{
	return (struct bytes){ (const char *)&record->words[first], record->length * sizeof(uint64_t) -
									    sizeof(*record) -
									    first * sizeof(uint64_t) };
}

static struct bytes comm_of(const uint64_t comm[2])
{
	return (struct bytes){ (const char *)comm, 2 * sizeof(*comm) };
}

struct bytes record_cgroup_path(const struct shared *shared, uint64_t id)
{
	const struct cgroup_words *cgroup = &shared->cgroups[slot_of(id, CGROUP_SLOT_BITS)];

	return cgroup->id == id && *cgroup->path
		       ? (struct bytes){ cgroup->path, strnlen(cgroup->path, sizeof(cgroup->path)) }
		       : (struct bytes){ 0 };
}

/* From the scheduler's own bits to those that its tracepoint shows. */
static uint64_t shown_state(uint32_t state)
{
	enum {
		SHOWN_BITS = 0x7f,
		DEAD = 0x80,
		IDLE = 0x402,
		ON_RT_LOCK_OR_FROZEN = 0x9000,
		SHOWN_DEAD = 0x10,
		SHOWN_IDLE = 0x80
	};

	if ((state & IDLE) == IDLE)
		return SHOWN_IDLE;
	if (state & ON_RT_LOCK_OR_FROZEN)
		return SWITCH_BLOCKS;
	return state & DEAD ? SHOWN_DEAD : state & SHOWN_BITS;
}

static void read_task(const struct shared *shared, const struct record *record, struct event *event)
{
	const struct task_words *task = (const struct task_words *)record->words;

	event->tid = 0;
	event->task = record->tid;
	event->token = task->pid;
	event->name = comm_of(task->comm);
	event->old_name = record_cgroup_path(shared, task->cgroup);
	event->flags = (record->number & TASK_IS_KERNEL_THREAD ? TOLD_KERNEL_THREAD : 0) |
		       (record->number & TASK_IS_EXITING ? TOLD_EXITING : 0);
}

static void read_origin(const struct shared *shared, const struct record *record, struct event *event)
{
	const struct origin_words *origin = (const struct origin_words *)record->words;

	event->task = origin->tid;
	event->token = origin->pid;
	event->name = comm_of(origin->comm);
	event->old_name = record_cgroup_path(shared, origin->cgroup);
	event->function = origin->via;
	event->flags = origin->hops;
	event->detail = origin->context % N_CONTEXTS;
}

static void read_switch(const struct record *record, struct event *event)
{
	const struct switch_words *words = (const struct switch_words *)record->words;

	event->task = words->tid;
	event->name = comm_of(words->comm);
	event->old_name = comm_of(words->old_comm);
	event->flags = shown_state(record->number);
	event->token = words->old_priority;
	event->detail = words->priority;
}

static void read_platform_interrupt(const struct record *record, struct event *event)
{
	static const char *const entries[] = {
#define X(stem) #stem "_entry",
		PLATFORM_INTERRUPTS(X)
#undef X
	};
	static struct event blanks[N_PLATFORM_INTERRUPTS];
	size_t index = record->number % N_PLATFORM_INTERRUPTS;

	if (!blanks[index].type)
		blanks[index] = event_spec_blank(event_spec_named(entries[index]));
	event->name = blanks[index].name;
	event->token = IRQ_NONE;
	event->vector = record->type == RECORD_PLATFORM_ENTRY ? blanks[index].vector : VECTOR_NONE;
}

static void keep_stack(struct cpu_area *area, const struct record *record)
{
	struct told_stack *stack = &area->stacks[record->number % N_STACK_IDS];
	struct bytes frames = words_from(record, 0);

	stack->n_frames = MIN(frames.size / sizeof(uint64_t), STACK_FRAMES_MAX);
	memcpy(stack->frames, frames.data, stack->n_frames * sizeof(uint64_t));
}

/* Returns false if it gives no event. */
static inline bool read_members(struct shared *shared, const struct record *record, struct event *event)
{
	const uint64_t *words = record->words;

	switch ((enum record_type)record->type) {
	case RECORD_TASK:
		read_task(shared, record, event);
		break;
	case RECORD_CGROUP:
		memcpy(&shared->cgroups[slot_of(words[0], CGROUP_SLOT_BITS)], words,
		       sizeof(struct cgroup_words));
		return false;
	case RECORD_STACK:
		keep_stack(&shared->cpus[event->cpu], record);
		return false;
	case RECORD_ORIGIN:
		read_origin(shared, record, event);
		break;
	case RECORD_QUEUE:
		event->token = words[2];
		__attribute__((fallthrough));
	case RECORD_SEND:
		event->user_copy = words[record->type == RECORD_QUEUE ? 3 : 2];
		event->target = record->number;
		event->function = words[0];
		event->callsite = words[1];
		break;
	case RECORD_SEND_MASK:
		event->function = words[0];
		event->callsite = words[1];
		event->mask = words_from(record, 2);
		break;
	case RECORD_WORK_QUEUE:
		event->user_copy = words[2];
		__attribute__((fallthrough));
	case RECORD_WORK_START:
	case RECORD_WORK_END:
	case RECORD_CALLBACK_ARM:
	case RECORD_HRTIMER_ENTRY:
	case RECORD_WHEEL_TIMER_ENTRY:
	case RECORD_CALLBACK_EXIT:
		event->target = record->number;
		event->token = words[0];
		event->function = words[1];
		break;
	case RECORD_IPI_ENTRY:
	case RECORD_IPI_EXIT:
		event->vector = record->number;
		break;
	case RECORD_FUNCTION_ENTRY:
	case RECORD_FUNCTION_EXIT:
		event->function = words[0];
		event->token = words[1];
		break;
	case RECORD_OSNOISE:
		event->flags = words[0];
		event->name = words_from(record, 1);
		return event_is_ipi_noise(event);
	case RECORD_SWITCH:
		read_switch(record, event);
		break;
	case RECORD_MIGRATE:
		event->target = record->number;
		event->task = words[0];
		break;
	case RECORD_PROCESS_MOVE:
		event->task = record->number;
		event->name = record_cgroup_path(shared, words[0]);
		break;
	case RECORD_IRQ_ENTRY:
		event->token = record->number;
		event->name = words_from(record, 0);
		return event_classify_handler(event);
	case RECORD_PLATFORM_ENTRY:
	case RECORD_PLATFORM_EXIT:
		read_platform_interrupt(record, event);
		break;
	case RECORD_IRQ_EXIT:
	case RECORD_SOFTIRQ_RAISE:
	case RECORD_SOFTIRQ_ENTRY:
	case RECORD_SOFTIRQ_EXIT:
		event->token = record->number;
		break;
	case RECORD_TICK_STOP:
		event->flags = record->number;
		break;
	case RECORD_GUEST_ENTRY:
		event->detail = ENTRY_TELLS_EXIT;
		event->flags = words[0];
		__attribute__((fallthrough));
	case RECORD_GUEST_EXIT:
		event->token = record->number == VCPU_WITHOUT_ID ? VCPU_ID_UNKNOWN : record->number;
		break;
	case RECORD_NMI:
		event->function = words[0];
		event->flags = words[1];
		event->detail = record->number;
		break;
	default:
		break;
	}
	return true;
}

static void read_stack(const struct cpu_area *area, const struct record *record, struct event *event)
{
	const struct told_stack *stack =
		&area->stacks[(unsigned int)(record->stack - STACK_FIRST) % N_STACK_IDS];

	event->flags = record->stack == STACK_WITHHELD ? 0 : MIN(stack->n_frames, STACK_FRAMES_MAX);
	event->frames = (struct bytes){ (const char *)stack->frames, event->flags * sizeof(uint64_t) };
}

static inline void begin_event(struct event *event, enum event_type type, const struct stream *stream,
			       const struct record *record)
{
	/* To copy zeroes is faster than the instruction by which the compiler would clear an event. */
	static const struct event zeroes;
	static const struct event *volatile blank = &zeroes;

	*event = *blank;
	event->time_ns = stream->time_ns;
	event->cpu = stream->cpu;
	event->tid = record->tid;
	event->type = type;
	event->context = record->context % N_CONTEXTS;
}

size_t record_read(struct shared *shared, const struct stream *stream, const struct record *record,
		   struct event events[STREAM_EVENTS_MAX])
{
	if (record->type == 0 || record->type >= N_RECORD_TYPES ||
	    record->length < sizeof(*record) / sizeof(uint64_t) + types[record->type].words) {
		events[0] = (struct event){ .time_ns = stream->time_ns,
					    .cpu = stream->cpu,
					    .type = EVENT_LOSS,
					    .flags = 1,
					    .token = LOSS_UNREADABLE };
		return 1;
	}
	begin_event(&events[0], types[record->type].event, stream, record);
	if (!read_members(shared, record, &events[0]))
		return 0;
	if (record->stack == STACK_NONE)
		return 1;
	begin_event(&events[1], EVENT_STACK, stream, record);
	read_stack(&shared->cpus[stream->cpu], record, &events[1]);
	return 2;
}
