// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Holds back the latest events of a text. A stack comes some lines after its event, and where there are no
 * flags only the stack can tell that event's context.
 */
#pragma once

#include "daemon/source/capture/text/symbols.h"

struct text_window;

struct text_window *text_window_new(const struct symbols *symbols, unsigned int n_cpus,
				    struct event_sink sink);
void text_window_free(struct text_window *window);

/* Copies the event and what it points to. An EVENT_STACK gets its frames from text_window_add_frame(). */
void text_window_add(struct text_window *window, const struct event *event);
/* The CPU had an event that is of no use, so a stack that follows is of none either. */
void text_window_skip(struct text_window *window, unsigned int cpu);
/* For the stack that was added last; or, for a call chain, for the event that was. */
void text_window_add_frame(struct text_window *window, uint64_t address, bool of_chain);
void text_window_flush(struct text_window *window);

/* Of the event that was handed over last. */
uint64_t text_window_time_ns(const struct text_window *window);
/* Whether an event that can make a hit was handed over with no known context. */
bool text_window_lacked_context(const struct text_window *window);
