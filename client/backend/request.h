// SPDX-License-Identifier: GPL-2.0-or-later
/* From options to a request, and to its answer. */
#pragma once

#include "client/backend/backend.h"

/* `now_usec` is what relative times count from. */
int request_build(const struct cli_options *options, uint64_t now_usec, json_object **ret,
		  struct error *error);
/* Either time can be NULL. An end such as +1ms counts from the start, if there is one. */
int request_set_window(json_object *request, const char *since, const char *until, uint64_t now_usec,
		       struct error *error);
/* For a verb with one question: opens the source that the options name, and asks what they ask. */
int request_answer(const struct cli_options *options, const char *method, json_object **ret,
		   struct error *error);
/* The same with backend_ask_lazy(). */
int request_lazy_answer(const struct cli_options *options, const char *method, json_object **ret,
			struct error *error);

/* For a verb that works on all rows and shows some. 0 is no limit. */
uint64_t request_row_limit(const struct cli_options *options);
void answer_cut(json_object *answer, uint64_t limit);
/* A copy of a nested object with these keys, which end with NULL. The bus leaves out those that are null. */
json_object *answer_with_nulls(json_object *object, const char *const *keys);
