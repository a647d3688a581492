// SPDX-License-Identifier: GPL-2.0-or-later
/* What the form of a capture leaves open. Zeroed, nothing is. */
#pragma once

#include <stdbool.h>

struct capture_traits {
	/* Its events' times tell only their order. */
	bool lacks_times;
	/* Its machine may have had more CPUs than it names. */
	bool lacks_cpu_count;
	/* It is from trace-cmd, which can leave out all CPUs but one and still give their count. */
	bool may_be_of_one_cpu;
	/* Some of its task names end after 8 bytes. */
	bool cuts_names;
};
