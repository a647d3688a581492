// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads an event's fields from text, by the patterns in the event table. */
#pragma once

#include "daemon/source/capture/text/line.h"
#include "daemon/source/capture/text/symbols.h"
#include "daemon/source/decode/dialect.h"

/* Of a task or a cgroup. */
#define TEXT_NAME_MAX 1024

struct grammar;

struct grammar *grammar_new(void);
void grammar_free(struct grammar *grammar);

/* The first use of the line's event, and each further one. NULL if ipid does not read it from text. */
const struct event_spec *grammar_find(const struct grammar *grammar, const struct line *line);
const struct event_spec *grammar_next_use(const struct grammar *grammar, const struct event_spec *spec);
/*
 * Fills in what the line's fields tell. `mask` is left as text, and names have no NUL. `symbols` may be
 * NULL, as for symbols_scan(). Returns false if the fields are not as they should be.
 */
bool grammar_read(const struct event_spec *spec, const char *fields, struct symbols *symbols,
		  struct event *event);
/* Whether text that is no event's line has a part of one that ipid reads. */
bool looks_like_event(const char *text);
