// SPDX-License-Identifier: GPL-2.0-or-later
/* What the screen asks the daemon, when, and how the answers enter its state. */
#pragma once

#include "client/screen/state.h"

int refresh_start_threads(struct screen *screen, struct error *error);
void refresh_now(struct screen *screen);
/* Returns how long to wait before calling it again, in nanoseconds. */
uint64_t refresh_if_due(struct screen *screen);
void refresh_toggle_pause(struct screen *screen);
/* Opens the page that explains the selected row, and asks for its text. */
void refresh_why(struct screen *screen);
/* From the table of CPUs to the senders of the selected one, and back. */
void refresh_step_to_senders(struct screen *screen);
void refresh_step_back(struct screen *screen);
/* Takes in the answers that have come. Fails only if the first question can never be answered. */
int refresh_collect(struct screen *screen, struct error *error);
