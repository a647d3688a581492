// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether the live machine has looked up all that an event will make the analysis ask for. */
#pragma once

#include "daemon/analysis/work.h"

/* For the event that is next. It starts the look-ups that are missing, and takes in those that are done. */
enum lookup readiness_for(const struct basics *basics, const struct work_items *work,
			  const struct event *event);
/* For an event that waits behind others, so that its look-ups run meanwhile. */
void get_ready_for(const struct basics *basics, const struct event *event);
