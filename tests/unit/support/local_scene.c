// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/local_scene.h"

#define TICK_TIMER 0xaa
#define DEVICE_IRQ 61

struct scene *local_scene_new(void)
{
	static struct causes *causes;
	struct scene *scene = scene_new(SEND_MARKS_QUEUED);

	if (!causes)
		assert_int_equal(causes_load(NULL, &causes, &(struct error){ "" }), 0);
	analysis_set_causes(scene->analysis, causes);
	scene_record_local_hits(scene);
	scene_describe(scene, TRADER, TRADER, "trader");
	scene_describe(scene, STRAY, STRAY, "backup");
	scene_describe(scene, KWORKER, KWORKER, "kworker/2:1");
	scene_on(scene, 2, TRADER, CONTEXT_TASK);
	return scene;
}

void scene_emit_in(struct scene *scene, enum context context, struct event event)
{
	enum context own = scene->context;

	scene->context = context;
	scene_emit(scene, event);
	scene->context = own;
}

void scene_enter_irq(struct scene *scene, uint64_t irq, const char *name, enum vector vector)
{
	scene_emit_in(scene, CONTEXT_HARDIRQ,
		      (struct event){ .type = EVENT_IRQ_ENTRY,
				      .token = irq,
				      .name = { name, strlen(name) + 1 },
				      .vector = vector });
}

void scene_leave_irq(struct scene *scene, uint64_t irq)
{
	scene_emit_in(scene, CONTEXT_HARDIRQ, (struct event){ .type = EVENT_IRQ_EXIT, .token = irq });
}

void scene_softirq(struct scene *scene, enum event_type type, uint64_t number)
{
	scene_emit_in(scene, type == EVENT_SOFTIRQ_RAISE ? scene->context : CONTEXT_SOFTIRQ,
		      (struct event){ .type = type, .token = number });
}

void scene_timer(struct scene *scene, enum context context, enum event_type type, const char *function,
		 uint64_t token)
{
	scene_emit_in(
		scene, context,
		(struct event){ .type = type, .function = scene_address(scene, function), .token = token });
}

void scene_device_irq(struct scene *scene, const char *name, uint64_t ns)
{
	scene_enter_irq(scene, DEVICE_IRQ, name, VECTOR_NONE);
	scene->now_ns += ns - STEP_NS;
	scene_leave_irq(scene, DEVICE_IRQ);
}

void scene_tick(struct scene *scene)
{
	scene_enter_irq(scene, IRQ_NONE, "timer", VECTOR_TIMER);
	scene_timer(scene, CONTEXT_HARDIRQ, EVENT_HRTIMER_ENTRY, "tick_nohz_handler", TICK_TIMER);
	scene_timer(scene, CONTEXT_HARDIRQ, EVENT_CALLBACK_EXIT, NULL, TICK_TIMER);
	scene_leave_irq(scene, IRQ_NONE);
}

void scene_nmi(struct scene *scene, const char *handler, uint64_t ns, bool handled)
{
	scene->now_ns += ns;
	scene_emit_in(scene, CONTEXT_NMI,
		      (struct event){ .type = EVENT_NMI,
				      .function = scene_address(scene, handler),
				      .flags = ns,
				      .detail = handled });
}

void scene_give_way(struct scene *scene, uint64_t state, int priority, uint32_t next, int next_priority)
{
	scene_emit(scene, (struct event){ .type = EVENT_SWITCH,
					  .flags = state,
					  .token = (uint64_t)priority,
					  .task = next,
					  .detail = (uint64_t)next_priority });
	scene->tid = next;
}
