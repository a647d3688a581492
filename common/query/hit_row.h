// SPDX-License-Identifier: GPL-2.0-or-later
/* A single hit as a row of an answer. */
#pragma once

#include "common/query/listing.h"
#include "common/query/single_hits.h"

/* The stacks of an answer's hits, each read once and only when its cell is asked for. */
struct hit_stacks;

struct hit_stacks *hit_stacks_new(struct query *query);
void hit_stacks_free(struct hit_stacks *stacks);
DEFINE_AUTO(hit_stacks, hit_stacks_free);
/* A cell cannot fail, so this has the first failure. */
int hit_stacks_result(const struct hit_stacks *stacks);

struct hit_row {
	struct single_hit hit;
	struct hit_stacks *stacks;
};

void hit_row_add_columns(struct listing *listing);
/* A listing's `cell`, for a struct hit_row. */
json_object *hit_row_cell(const void *source, const char *key);
