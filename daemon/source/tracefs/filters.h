// SPDX-License-Identifier: GPL-2.0-or-later
/* Filters, in the kernel's language, that keep an event to the watched CPUs. */
#pragma once

#include "common/base/cpuset.h"
#include "daemon/source/decode/dialect.h"

/* Best first; a kernel takes the first that it understands. The analysis drops what one lets through. */
enum filter_form {
	/* From Linux 6.6 on. */
	FILTER_CPU_LIST,
	FILTER_COMPARISONS,
	/* Clearing a filter can cost IPIs, so this one stands in for none. */
	FILTER_ALWAYS,
	N_FILTER_FORMS,
};

/* NULL if the form cannot express it. */
char *filter_for(const struct event_spec *spec, const struct cpuset *cpus, enum filter_form form);
/* The trigger that takes the stack of each such event which makes a hit. NULL likewise. */
char *stack_trigger_for(const struct event_spec *spec, const struct cpuset *cpus, enum filter_form form,
			uint64_t queue_handler);
