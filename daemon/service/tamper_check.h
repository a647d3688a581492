// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Anyone with root can change ipid's instance, and `trace-cmd reset` does. The tamper_check notices, takes
 * back the coverage since its last good look, and has tracing set up again.
 */
#pragma once

#include <uv.h>

#include "daemon/collector.h"
#include "daemon/service/loss_check.h"
#include "daemon/service/stack_throttle.h"

/* All stay the caller's. */
struct tamper_check_parts {
	struct instance *instance;
	struct collector *collector;
	struct pipeline *pipeline;
	struct loss_check *loss_check;
	struct stack_throttle *stack_throttle;
};

struct tamper_check;

/* The instance is taken to have been in order up to now. */
struct tamper_check *tamper_check_new(uv_loop_t *loop, const struct tamper_check_parts *parts);
/* Only after the loop has ended. */
void tamper_check_free(struct tamper_check *tamper_check);

/* The part of a look that cannot block, for the moment before coverage is stored. */
void tamper_check_glance(struct tamper_check *tamper_check);
/*
 * Sees to it that a look starts after `time_ns`. Returns true once that is over, or not worth waiting for: a
 * look hangs while another tracer holds the kernel's lock, and then no one can change the instance either.
 */
bool tamper_check_look_after(struct tamper_check *tamper_check, uint64_t time_ns);
/* After the loop has ended, on this thread. */
void tamper_check_look_last(struct tamper_check *tamper_check);
