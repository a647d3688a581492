// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Anyone with root can change ipid's instance, and `trace-cmd reset` does. The warden notices, takes back
 * the coverage since its last good look, and has tracing set up again.
 */
#pragma once

#include <uv.h>

#include "daemon/audit.h"
#include "daemon/collector.h"
#include "daemon/shedder.h"

/* All stay the caller's. */
struct warden_parts {
	struct instance *instance;
	struct collector *collector;
	struct pipeline *pipeline;
	struct audit *audit;
	struct shedder *shedder;
};

struct warden;

/* The instance is taken to have been in order up to now. */
struct warden *warden_new(uv_loop_t *loop, const struct warden_parts *parts);
/* Only after the loop has ended. */
void warden_free(struct warden *warden);

/* The part of a look that cannot block, for the moment before coverage is stored. */
void warden_glance(struct warden *warden);
/*
 * Sees to it that a look starts after `time_ns`. Returns true once that is over, or not worth waiting for: a
 * look hangs while another tracer holds the kernel's lock, and then no one can change the instance either.
 */
bool warden_look_after(struct warden *warden, uint64_t time_ns);
/* After the loop has ended, on this thread. */
void warden_look_last(struct warden *warden);
