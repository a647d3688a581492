// SPDX-License-Identifier: GPL-2.0-or-later
/* All that the analysis may ask of the world. The live machine, a capture and a test each answer it. */
#pragma once

#include "common/util.h"

/* What is not known stays zero. */
struct task_facts {
	uint32_t pid;
	char comm[16];
};

struct host {
	/* The name of the function that holds `address`, or NULL. Valid until the next call. */
	const char *(*find_symbol)(void *context, uint64_t address);
	/* Asked about a task that no event has described. */
	bool (*describe_task)(void *context, uint32_t tid, struct task_facts *facts);
	void *context;
};
