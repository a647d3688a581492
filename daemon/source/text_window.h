// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Holds back the latest events of a text. A stack comes some lines after its event, and where there are no
 * flags only the stack can tell that event's context.
 */
#pragma once

#include "daemon/source/text_symbols.h"

struct window;

struct window *window_new(const struct symbols *symbols, unsigned int n_cpus, struct event_sink sink);
void window_free(struct window *window);

/* Copies the event and what it points to. An EVENT_STACK gets its frames from window_add_frame(). */
void window_add(struct window *window, const struct event *event);
/* The CPU had an event that is of no use, so a stack that follows is of none either. */
void window_skip(struct window *window, unsigned int cpu);
/* For the stack that was added last; or, for a call chain, for the event that was. */
void window_add_frame(struct window *window, uint64_t address, bool of_chain);
void window_flush(struct window *window);

/* Of the event that was handed over last. */
uint64_t window_time_ns(const struct window *window);
/* Whether an event that can make a hit was handed over with no known context. */
bool window_lacked_context(const struct window *window);
