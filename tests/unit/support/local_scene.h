// SPDX-License-Identifier: GPL-2.0-or-later
/* The events of local hits, for a scene. Each function moves the clock on by STEP_NS for each event. */
#pragma once

#include "daemon/config/causes.h"
#include "tests/unit/support/scene.h"

#define TRADER 100
#define STRAY 200
#define KWORKER 30
#define NORMAL 120
#define SLEEPS 1

/* On CPU 2, in the task TRADER, with the shipped causes. STRAY and KWORKER are known too. */
struct scene *local_scene_new(void);

/* In that context; the scene's own stays. */
void scene_emit_in(struct scene *scene, enum context context, struct event event);
void scene_enter_irq(struct scene *scene, uint64_t irq, const char *name, enum vector vector);
void scene_leave_irq(struct scene *scene, uint64_t irq);
void scene_softirq(struct scene *scene, enum event_type type, uint64_t number);
void scene_timer(struct scene *scene, enum context context, enum event_type type, const char *function,
		 uint64_t token);
/* A whole interrupt of a device, whose handler takes `ns`. The clock moves on by that and one step. */
void scene_device_irq(struct scene *scene, const char *name, uint64_t ns);
/* A whole timer interrupt with the tick in it. */
void scene_tick(struct scene *scene);
/* The handler has run for `ns` when its event comes. */
void scene_nmi(struct scene *scene, const char *handler, uint64_t ns, bool handled);
void scene_give_way(struct scene *scene, uint64_t state, int priority, uint32_t next, int next_priority);

#define assert_local(seen, kind, function, cause, stolen_ns)                                                 \
	do {                                                                                                 \
		assert_field((seen), KIND, (kind));                                                          \
		assert_field((seen), FUNCTION, (function));                                                  \
		assert_field((seen), CAUSE, (cause));                                                        \
		assert_true(hit_has(&(seen).hit, MEASURE_STOLEN));                                           \
		assert_int_equal((seen).hit.ns[MEASURE_STOLEN], (stolen_ns));                                \
	} while (0)
