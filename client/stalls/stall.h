// SPDX-License-Identifier: GPL-2.0-or-later
/* A moment at which a task did not get on, as its user reports it. */
#pragma once

#include "common/base/cpuset.h"

/* Stands for the CPUs that the options name, or else the isolated ones. */
#define STALL_NO_CPU CPUS_MAX

struct stall {
	/* Its start, on the clock of its list. */
	uint64_t at_ns;
	/* 0 is unknown. */
	uint64_t took_ns;
	unsigned int cpu;
};
