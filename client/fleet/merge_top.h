// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums of Top's rows over hosts. */
#pragma once

#include "client/fleet/merge.h"

struct top_sums;

/* Rows are one group if they agree in these keys. */
struct top_sums *top_sums_new(json_object *keys);
void top_sums_free(struct top_sums *sums);

int top_sums_add(struct top_sums *sums, json_object *rows, const char *host, struct error *error);
size_t top_sums_count(const struct top_sums *sums);
/* In the order in which they were met, with the keys of spread_describe(). To be released. */
json_object *top_sums_row(const struct top_sums *sums, size_t index);
