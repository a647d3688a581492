// SPDX-License-Identifier: GPL-2.0-or-later
/* Interrupt handlers and softirqs as hits. */
#pragma once

#include "daemon/analysis/timers.h"

struct handlers;

struct handlers *handlers_new(struct local_hits *local, struct timers *timers);
void handlers_free(struct handlers *handlers);

void handlers_enter_irq(struct handlers *handlers, const struct event *event);
void handlers_exit_irq(struct handlers *handlers, const struct event *event);
/* For an IPI's entry, before its frame is opened. */
void handlers_note_ipi(struct handlers *handlers, const struct event *event);
void handlers_raise_softirq(struct handlers *handlers, const struct event *event);
void handlers_enter_softirq(struct handlers *handlers, const struct event *event);
void handlers_exit_softirq(struct handlers *handlers, const struct event *event);

/* After events of this CPU were lost. */
void handlers_forget(struct handlers *handlers, unsigned int cpu);
void handlers_mark_names(const struct handlers *handlers);
