// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the events against the kernel's own books: the buffers' loss counters, and /proc/interrupts. */
#pragma once

#include "daemon/instance.h"
#include "daemon/pipeline.h"

struct audit;

/* `handover` is what audit_hand_over() gave the previous daemon on this instance, or NULL. */
struct audit *audit_new(const struct instance *instance, const struct topology *topology,
			json_object *handover, uint64_t start_ns);
void audit_free(struct audit *audit);

/* An IPI is sent before it is counted. So read the counters, then drain, then compare. */
void audit_read(struct audit *audit);
void audit_compare(struct audit *audit, struct pipeline *pipeline, const struct cpuset *watched,
		   uint64_t reached_ns);
/* After the buffers were emptied: what the kernel counted before now needs no explanation. */
void audit_start_afresh(struct audit *audit, uint64_t now_ns);
/* Whether an excess waits for the next comparison to confirm it. */
bool audit_has_doubts(const struct audit *audit);
void audit_hand_over(const struct audit *audit, json_object *handover);
