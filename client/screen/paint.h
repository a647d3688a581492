// SPDX-License-Identifier: GPL-2.0-or-later
/* Text on the screen. Any bytes are safe here: what the locale cannot show is written as \xNN. */
#pragma once

#include <curses.h>

#include "common/base/util.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_BAR,
	STYLE_SELECTED,
	STYLE_HEADING,
	STYLE_GOOD,
	STYLE_DOUBTFUL,
	STYLE_BAD,
};

/* After the terminal is open. */
void paint_start(void);
bool paint_has_unicode(void);
bool paint_has_colour(void);

int paint_width(const char *text);
/* In at most `room` columns, with a mark if it is cut. Returns the column after it. */
int paint(int y, int x, int room, enum style style, const char *text);
/* To the end of the line at most. */
int paint_format(int y, int x, enum style style, const char *format, ...) PRINTF(4);
/* Ends before column `end`. */
void paint_right(int y, int end, enum style style, const char *text);
void paint_fill(int y, enum style style);
/* How many bytes of the text to put in a line of `room` columns: whole words if possible, and never none. */
size_t paint_wrap(const char *text, int room);
