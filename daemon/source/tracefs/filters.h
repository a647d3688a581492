// SPDX-License-Identifier: GPL-2.0-or-later
/* Filters, in the kernel's language, that let through only what some use of an event needs. */
#pragma once

#include "common/base/cpuset.h"
#include "daemon/source/decode/event_table.h"

/* Best first; a kernel takes the first that it understands. The analysis drops what one lets through. */
enum filter_form {
	/* From Linux 6.6 on. */
	FILTER_CPU_LIST,
	FILTER_COMPARISONS,
	/* Clearing a filter can cost IPIs, so this one stands in for none. */
	FILTER_ALWAYS,
	N_FILTER_FORMS,
};

#define FILTER_PASS_ALL "common_pid >= 0"

struct event_use {
	const struct event_spec *spec;
	/* The address of its `only_function`, or 0. */
	uint64_t function;
};

/* NULL is every CPU. */
struct filter_cpus {
	const struct cpuset *watched;
	/* For SCOPE_KWORKERS. */
	const struct cpuset *kworkers;
};

/* False if one of the uses needs every event. */
bool filter_is_needed(const struct event_use *uses, size_t n_uses, const struct filter_cpus *cpus);
/* NULL if the form cannot express it. */
char *filter_for(const struct event_use *uses, size_t n_uses, const struct filter_cpus *cpus,
		 enum filter_form form);
/* The trigger that takes the stack of each such event which makes a hit. NULL likewise. */
char *stack_trigger_for(const struct event_use *uses, size_t n_uses, const struct cpuset *watched,
			enum filter_form form, uint64_t queue_handler);
/* The CPUs that the text of such a filter or trigger names. */
struct cpuset filter_named_cpus(const char *text);
