// SPDX-License-Identifier: GPL-2.0-or-later
/* The lines of a trace's text as they were printed: one that a mailer or a terminal wrapped is one again. */
#pragma once

#include "common/base/text_file.h"
#include "daemon/source/capture/text/event.h"

struct text_lines;

struct text_lines *text_lines_new(struct text_file *file, const struct grammar *grammar);
void text_lines_free(struct text_lines *lines);

/* Goes back to the first line. From the second reading on, it goes by what the first has learnt. */
void text_lines_rewind(struct text_lines *lines, bool has_read_all);
/* Valid until the next call. NULL at the end. */
const struct line *text_lines_next(struct text_lines *lines);
/* Reads the latest line's fields, as grammar_read() does, but refuses a last one that may have been cut. */
bool text_lines_read(struct text_lines *lines, const struct line *line, const struct event_spec *spec,
		     struct symbols *symbols, struct event *event);
