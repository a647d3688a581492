// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the events against what the kernel counted itself: its buffers' losses, and /proc/interrupts. */
#pragma once

#include <uv.h>

#include "daemon/rollup/pipeline.h"
#include "daemon/source/source.h"

struct loss_check;

/* `handover` is what loss_check_hand_over() gave the previous daemon with this tracing, or NULL. */
struct loss_check *loss_check_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline,
				  const struct topology *topology, json_object *handover);
void loss_check_free(struct loss_check *check);

/*
 * An IPI is sent before it is counted. So read the counters, which another thread does; then drain up to
 * `read_ns` at least; then compare. One at a time.
 */
void loss_check_read(struct loss_check *check, void (*done)(void *context, uint64_t read_ns), void *context);
void loss_check_compare(struct loss_check *check, uint64_t reached_ns);
/* After the buffers were emptied: what the kernel counted before now needs no explanation. */
void loss_check_start_afresh(struct loss_check *check, uint64_t now_ns);
/* Whether an excess waits for the next comparison to confirm it. */
bool loss_check_has_doubts(const struct loss_check *check);
void loss_check_hand_over(const struct loss_check *check, json_object *handover);
