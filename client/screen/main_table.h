// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of senders, or of CPUs: the columns of the printed table, fitted to the screen. */
#pragma once

#include "client/screen/state.h"

/* In the lines from `y` to before `end`. */
void main_table_draw(struct screen *screen, int y, int end);
