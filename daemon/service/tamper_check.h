// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Anyone with root can change ipid's tracing, and `trace-cmd reset` does. This notices, takes back the
 * coverage since the last good check, and has tracing set up again.
 */
#pragma once

#include "daemon/service/loss_check.h"
#include "daemon/service/stack_throttle.h"

/* All stay the caller's. */
struct tamper_check_parts {
	struct source *source;
	struct pipeline *pipeline;
	struct loss_check *loss_check;
	struct stack_throttle *stack_throttle;
	unsigned int n_cpus;
};

struct tamper_check;

/* Tracing is taken to have been in order up to now. */
struct tamper_check *tamper_check_new(uv_loop_t *loop, const struct tamper_check_parts *parts);
void tamper_check_free(struct tamper_check *check);

/* The part of a check that cannot wait, for the moment before coverage is stored. */
void tamper_check_quickly(struct tamper_check *check);
/*
 * Sees to it that a check starts after `time_ns`, and says how far that is. A check hangs while another
 * tracer holds the kernel's lock, and then no one can change the tracing either.
 */
enum lookup tamper_check_after(struct tamper_check *check, uint64_t time_ns);
