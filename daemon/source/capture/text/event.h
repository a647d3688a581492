// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads an event's fields from text, by the patterns in the event table. */
#pragma once

#include "daemon/source/capture/text/line.h"
#include "daemon/source/capture/text/symbols.h"
#include "daemon/source/decode/dialect.h"

/* Of a task or a cgroup. */
#define TEXT_NAME_MAX 1024
#define QUEUE_HANDLER "generic_smp_call_function_single_interrupt"

struct grammar;

struct grammar *grammar_new(void);
void grammar_free(struct grammar *grammar);

/* The first use of the line's event, and each further one. NULL if ipid does not read it from text. */
const struct event_spec *grammar_find(const struct grammar *grammar, const struct line *line);
const struct event_spec *grammar_next_use(const struct grammar *grammar, const struct event_spec *spec);
/* Whether the line ends where the name of an event that ipid reads could go on. */
bool grammar_is_cut_name(const struct line *line);

enum reading {
	READ_NOTHING,
	/* Its last field ends with the line, and could have gone on. */
	READ_TO_THE_END,
	READ_WHOLE,
};

/*
 * Fills in what the line's fields tell. `mask` is left as text, and names have no NUL. `symbols` may be
 * NULL, as for symbols_scan().
 */
enum reading grammar_read(const struct event_spec *spec, const char *fields, struct symbols *symbols,
			  struct event *event);
/* Whether text that is no event's line has a part of one that ipid reads. */
bool looks_like_event(const char *text);
/* Whether fields end in a symbol with its offset, or in that and a module. */
bool ends_with_offset(const char *fields);
