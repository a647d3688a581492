// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the user has chosen to see. A choice is a request of Top whose window is still text, under `since`
 * and `until`, so that "5min" moves with the clock. With `noise`, it is a request of Noise. A function that
 * fails leaves the choice as it was.
 */
#pragma once

#include "client/cli/options.h"

int choice_from_options(const struct cli_options *options, json_object **ret, struct error *error);
/* Makes it the first choice: of every kind of hit, and with a row for each CPU or for each sender. */
void choice_start(json_object *choice, const struct cli_options *options, bool is_noise);
bool choice_is_noise(json_object *choice);
/* From a choice of Noise: the senders of its hits on one CPU, by their time. */
json_object *choice_of_senders(json_object *noise, const char *cpu);
json_object *choice_copy(json_object *choice);
/* As options, such as "--by unit --comm turbo*". To be freed. */
char *choice_describe(json_object *choice);
bool choice_has_filter(json_object *choice);
bool choice_has_same_window(json_object *choice, json_object *other);

/* These take what the user typed. An empty text restores the default. */
int choice_set_filter(json_object *choice, const char *text, struct error *error);
int choice_set_grouping(json_object *choice, const char *text, struct error *error);
int choice_set_window(json_object *choice, const char *text, struct error *error);

void choice_next_sort(json_object *choice);
void choice_reverse_sort(json_object *choice);
void choice_next_grouping(json_object *choice);
void choice_next_window(json_object *choice);
void choice_toggle_isolated(json_object *choice);
void choice_toggle_local(json_object *choice);

const char *choice_sort_key(json_object *choice);
bool choice_sorts_upwards(json_object *choice);

/* With an answer as `pinned`, the request has that answer's window. */
int choice_request(json_object *choice, json_object *pinned, json_object **ret, struct error *error);
/* Makes a request of Top choose the same hits for another method, in the window of `answer`. */
void request_pin_hits(json_object *request, json_object *answer);
/* Narrows a request to the hits in one row of Top. */
void request_narrow_to_row(json_object *request, json_object *row);
