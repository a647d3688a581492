// SPDX-License-Identifier: GPL-2.0-or-later
/* A rig whose CPU 2 takes a device's interrupt each millisecond, far more than the sample keeps. */
#pragma once

#include "tests/unit/support/local_scene.h"
#include "tests/unit/support/rig.h"

#define USEC_PER_MSEC UINT64_C(1000)
#define T0 (20000 * USEC_PER_DAY)
#define AT_MS(ms) (T0 + (uint64_t)(ms)*USEC_PER_MSEC)
#define USUAL_NS (5 * NSEC_PER_USEC)
#define ON_CPU2 "'cpu': '2', 'all': true"

static inline struct rig *busy_rig_new(void)
{
	struct rig *rig = rig_new(T0);

	rig->reads_recorder = true;
	rig->topology.noise = rig->topology.isolated;
	rig_restart(rig, T0);
	scene_describe(rig->scene, TRADER, TRADER, "trader");
	scene_on(rig->scene, 2, TRADER, CONTEXT_TASK);
	return rig;
}

/* One at the start of each of these milliseconds. */
static inline void interrupt_each_ms(struct rig *rig, uint64_t from_ms, uint64_t to_ms, uint64_t ns)
{
	for (uint64_t ms = from_ms; ms < to_ms; ms++) {
		rig_at(rig, AT_MS(ms));
		scene_device_irq(rig->scene, "eth0", ns);
	}
}

static inline void commit_at_ms(struct rig *rig, uint64_t ms)
{
	rig_at(rig, AT_MS(ms));
	rig_commit(rig);
}

static inline json_object *row_of(json_object *answer, size_t index)
{
	assert_true(index < json_length(json_get(answer, "rows")));
	return json_object_array_get_idx(json_get(answer, "rows"), index);
}
