// SPDX-License-Identifier: GPL-2.0-or-later
/* One frame: the header, the last line, and how the room between them is shared. */
#pragma once

#include "client/screen/state.h"

void draw_frame(struct screen *screen);
