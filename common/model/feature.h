// SPDX-License-Identifier: GPL-2.0-or-later
/* What a source of events can see. Status shows it, and coverage stores it with each span. */
#pragma once

#include "common/base/json.h"

/* X(constant, name, whether Cost=no turns it off, what an answer lacks without it) */
#define FEATURES(X)                                                                                          \
	X(COST, "cost", true, "hits have no victim and no cost")                                             \
	X(HANDLER_TIMES, "handler_times", true, "calls served by one interrupt share it equally")            \
	X(OSNOISE, "osnoise", true, "no osnoise_ns")                                                         \
	X(TASK_NAMES, "task_names", false, "a task goes by one name, even if it had several")                \
	X(OWNERS, "owners", false, "no cgroup, unit, pod or container")                                      \
	X(CALLS_WITHOUT_IPI, "calls_without_ipi", false, "calls that needed no IPI can go unseen")           \
	X(SENDS, "sends", false, "no IPI is seen")                                                           \
	X(WORK, "work_items", false, "work items are not seen, and a kworker stays the sender")              \
	X(DELAYED_WORK, "delayed_work", false, "whoever armed delayed work is not known")                    \
	X(STACKS, "stacks", false, "a hit gets its function's general cause")                                \
	X(MODULES, "modules", false, "modules that are loaded later have no symbols")                        \
	X(TIMELY_NAMES, "timely_names", false, "some hits lack the names of their tasks or functions")       \
	X(USER_STACKS, "user_stacks", false, "hits have no caller")                                          \
	X(KTHREAD_WORK, "kthread_work", false, "RCU's threads stay the senders of what others ask for")      \
	X(POD_NAMES, "pod_names", false, "pods and their containers have no names")                          \
	X(VM_NAMES, "vm_names", false, "hits have no vm and no vcpu")                                        \
	X(VM_EXITS, "vm_exits", true, "no exit_ns")                                                          \
	X(TIMERS, "timers", true, "ticks and timers are not seen")                                           \
	X(IRQS, "irqs", true, "device interrupts are not seen")                                              \
	X(SOFTIRQS, "softirqs", true, "softirqs are not seen")                                               \
	X(NMIS, "nmis", true, "NMIs are not seen")                                                           \
	X(PREEMPTIONS, "preemptions", true, "tasks that take the CPU are not seen")                          \
	X(FAULTS, "faults", true, "page faults are not seen")

enum feature {
#define X(constant, ...) FEATURE_##constant,
	FEATURES(X)
#undef X
	N_FEATURES,
};

/* For sets of features. */
#define FEATURE_BIT(feature) (1U << (feature))

/* Those for local hits come last. Noise=no turns them off. */
static inline bool feature_is_local(enum feature feature)
{
	return feature >= FEATURE_TIMERS;
}

struct feature_info {
	const char *name;
	/* Its events are written by the watched CPU itself. */
	bool costs_target;
	const char *consequence;
};

extern const struct feature_info feature_info[N_FEATURES];

/* Zeroed, every feature is on. Plain data: two of them compare with memcmp(). */
struct features {
	/* Why a feature is off, as "cause: consequence"; empty where it is on. */
	char missing[N_FEATURES][160];
};

static inline bool features_have(const struct features *features, enum feature feature)
{
	return !features->missing[feature][0];
}

/* Of the cause that such a reason starts with. */
size_t feature_cause_length(const char *reason);

/* A feature that is off already keeps its first cause. */
void features_turn_off(struct features *features, enum feature feature, const char *cause, ...) PRINTF(3);
/* All that Cost=no turns off. */
void features_turn_off_cost(struct features *features);
bool features_have_any_local(const struct features *features);
void features_turn_off_local(struct features *features, const char *cause);
void features_turn_on(struct features *features, enum feature feature);

/* The `features` of a status: for each name, `available` and, if it is not, `reason`. */
json_object *features_to_json(const struct features *features);
