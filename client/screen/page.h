// SPDX-License-Identifier: GPL-2.0-or-later
/* The pages that take the senders' place, and scroll: why, every CPU, and help. */
#pragma once

#include "client/screen/state.h"

/* In the lines from `y` to before `end`. */
void page_draw(struct screen *screen, int y, int end);
