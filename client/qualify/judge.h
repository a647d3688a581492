// SPDX-License-Identifier: GPL-2.0-or-later
/* The verdict on a run. */
#pragma once

#include "client/cli/options.h"

/*
 * `answer` is that of run.h, with `coverage`. Sets its `verdict`, `summary` and `max_single_ns`, adds notes
 * on the gaps that could not be explained, and returns the exit status.
 */
int qualify_judge(const struct budget *limit, json_object *answer);
