// SPDX-License-Identifier: GPL-2.0-or-later
/* What /proc/interrupts counted: IPIs for the class of sent hits, and all its other rows for local ones. */
#pragma once

#include "common/query/context.h"

typedef void kernel_count_visitor(void *context, unsigned int cpu, uint64_t count);

/*
 * Gives the stored counts of a part of the query's window. A count belongs to the part in which it starts,
 * so parts that fill the window give each once. The window's first part also has those that reach into it.
 */
int kernel_counts_visit(const struct query *query, enum hit_class class, uint64_t from_usec, uint64_t to_usec,
			kernel_count_visitor *visit, void *context);
