// SPDX-License-Identifier: GPL-2.0-or-later
/* For each cause in `why`: the user functions that its hits came from. */
#pragma once

#include "common/model/single_hit.h"
#include "common/query/scan.h"

struct user_callers;

struct user_callers *user_callers_new(struct query *query);
void user_callers_free(struct user_callers *callers);
DEFINE_AUTO(user_callers, user_callers_free);

/* All buckets come before the single hits. `cause` is interned. */
int user_callers_add_bucket(struct user_callers *callers, const char *cause, const struct bucket *bucket);
void user_callers_add_hit(struct user_callers *callers, const char *cause, const struct single_hit *hit);
/* Sets the row's `callers`, `callers_note` and `sampled`. `first` is its main sender. */
int user_callers_describe(struct user_callers *callers, const char *cause, const struct sender *first,
			  json_object *row);
