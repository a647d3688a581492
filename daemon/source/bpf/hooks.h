// SPDX-License-Identifier: GPL-2.0-or-later
/* Which program of kernel/ runs at which tracepoint. */
#pragma once

#include "common/base/util.h"
#include "daemon/source/bpf/layout.h"

/* Attaching and detaching send IPIs, so a group is switched only at a start that sends some anyway. */
enum hook_group {
	HOOKS_ALWAYS,
	/* Cost=yes; and those for local hits. */
	HOOKS_COST,
	HOOKS_NOISE,
	/* Cost=yes too, but in a module that may be loaded later. */
	HOOKS_KVM,
	N_HOOK_GROUPS,
};

struct hook {
	const char *tracepoint, *program;
	enum hook_group group;
	/*
	 * For a program that the kernel skips when it is already running, and that has no twin: the record
	 * that it writes. Else 0.
	 */
	enum record_type skippable;
};

#define HOOKS_MAX 96

/* In the order of attaching. A kernel has only some of the tracepoints. */
extern const struct hook hooks[];
extern const size_t n_hooks;

#define HOOK_FOREACH(hook) for (const struct hook *(hook) = hooks; (hook) < hooks + n_hooks; (hook)++)
