// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs every check. */
#pragma once

#include "client/doctor/host_state.h"

/* An answer as the query verbs give it, without its window. The watch must have ended. */
json_object *doctor_answer(const struct host_state *host);
/* Watches the `watched` CPUs of this machine for a second, and gives the whole answer. */
json_object *doctor_examine(const struct topology *topology);
/* The answer for people. Lines are broken to fit `width`, unless that is 0. */
void doctor_print(json_object *answer, size_t width);
