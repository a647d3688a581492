// SPDX-License-Identifier: GPL-2.0-or-later
/* The stalls that a request asks about, on the stored clock. */
#pragma once

#include "common/query/context.h"
#include "common/query/stall_shares.h"

/* One for each stall and CPU. */
struct asked_stall {
	unsigned int cpu;
	struct stall_times times;
	/* It is about a virtual CPU, which may have been on another CPU. */
	bool may_be_elsewhere;
};

/* In the order in which they were asked. The caller frees `*ret`, after a failure too. */
int stall_request_read(struct query *query, struct asked_stall **ret, size_t *ret_count);
