// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the events against the kernel's own books: the buffers' loss counters, and /proc/interrupts. */
#pragma once

#include "daemon/rollup/pipeline.h"
#include "daemon/source/tracefs/instance.h"

struct loss_check;

/* `handover` is what loss_check_hand_over() gave the previous daemon on this instance, or NULL. */
struct loss_check *loss_check_new(const struct instance *instance, const struct topology *topology,
				  json_object *handover, uint64_t start_ns);
void loss_check_free(struct loss_check *loss_check);

/* An IPI is sent before it is counted. So read the counters, then drain, then compare. */
void loss_check_read(struct loss_check *loss_check);
void loss_check_compare(struct loss_check *loss_check, struct pipeline *pipeline,
			const struct cpuset *watched, uint64_t reached_ns);
/* After the buffers were emptied: what the kernel counted before now needs no explanation. */
void loss_check_start_afresh(struct loss_check *loss_check, uint64_t now_ns);
/* Whether an excess waits for the next comparison to confirm it. */
bool loss_check_has_doubts(const struct loss_check *loss_check);
void loss_check_hand_over(const struct loss_check *loss_check, json_object *handover);
