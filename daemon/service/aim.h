// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps the source aimed at the CPUs that are to be watched, and tells the pipeline which of them really are.
 * A CPU is added to the source first, and counts as watched only once the drain has passed that moment. One
 * that goes stops counting first.
 */
#pragma once

#include <uv.h>

#include "daemon/rollup/pipeline.h"
#include "daemon/source/source.h"

struct aim;

/* The source and the pipeline have `topology` already. */
struct aim *aim_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
		    const struct topology *topology);
void aim_free(struct aim *aim);

/* The CPUs in `changed` became isolated, or stopped being so, at some unknown moment after `since_ns`. */
void aim_at(struct aim *aim, const struct topology *topology, const struct cpuset *changed,
	    uint64_t since_ns);
/* After each drain. */
void aim_advance(struct aim *aim);
/* Whether the pipeline has the latest topology. It is overdue once it only lacks CPUs that the source does.
 */
enum lookup aim_progress(const struct aim *aim);
