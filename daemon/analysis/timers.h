// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Ticks and other timers as hits: why the tick runs, and who armed a timer.
 *
 * The timer's interrupt is no hit beside its callbacks. It is cut where each further callback begins, and
 * each piece is one callback's hit.
 */
#pragma once

#include "daemon/analysis/local_hits.h"

struct timers;

struct timers *timers_new(struct local_hits *local);
void timers_free(struct timers *timers);
/* Says that callbacks have events. Otherwise that is learnt from the first of them. */
void timers_expect_callbacks(struct timers *timers);

/* Gives a timer interrupt the hit that it is if no callback runs in it. */
void timers_enter_interrupt(struct timers *timers, struct frame *frame, const struct event *event);
void timers_arm(struct timers *timers, const struct event *event);
void timers_enter_callback(struct timers *timers, const struct event *event);
void timers_exit_callback(struct timers *timers, const struct event *event);
void timers_note_tick_stop(struct timers *timers, const struct event *event);
/* local_hit_report_frame() for a frame that may hold a timer's hit, whose cause is known only now. */
void timers_report_frame(struct timers *timers, struct frame *frame, uint64_t end_ns);

/* After events of this CPU were lost. */
void timers_forget(struct timers *timers, unsigned int cpu);
void timers_mark_names(const struct timers *timers);
