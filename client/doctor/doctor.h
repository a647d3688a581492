// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs every check. */
#pragma once

#include "client/doctor/host_state.h"

/* Watches the `watched` CPUs of this machine for a second. */
struct host_state *doctor_watch(const struct topology *topology);
/*
 * An answer as the query verbs give it. The watch must have ended. `fixes` is NULL, or an object that gets
 * each check's array of fixes.
 */
json_object *doctor_answer(const struct host_state *host, json_object *fixes);
/* Both of those, without the daemon's history. */
json_object *doctor_examine(const struct topology *topology);
/* The rows that have a problem, those with a `rank` first and in that order. */
json_object *doctor_problems(json_object *answer);

/* The answer for people. Lines are broken to fit `width`, unless that is 0. */
void doctor_print(json_object *answer, size_t width);
/* "1.2 ms in 40 hits", to be freed; or NULL for a row that has no `rank`. */
char *doctor_describe_saving(json_object *answer, json_object *row);
/* Of the word that starts a text. A command in backquotes is one word, so that it can be copied. */
size_t doctor_word_length(const char *text);
