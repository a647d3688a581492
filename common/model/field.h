// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The field table. It drives --by, filters, rule keys, the senders table, JSON, CSV, bus dictionaries
 * and help. A new field is one row here and the code that fills it.
 */
#pragma once

#include "common/model/kind.h"

/*
 * X(constant, key, key in a rule, heading, meaning, further members of struct field_info)
 * Stored digests and CSV columns are in this order, so a new row goes last.
 */
#define HIT_FIELDS(X)                                                                                        \
	X(KIND, "kind", "Kind", "KIND", KIND_CHOICES, .value = kind_name)                                    \
	X(FUNCTION, "function", "Function", "FUNCTION", "what the CPU was made to run",                      \
	  .needs = FEATURE_BIT(FEATURE_CALLS_WITHOUT_IPI))                                                   \
	X(CALLSITE, "callsite", "Callsite", "CALLSITE", "the kernel function that sent it", )                \
	X(CONTEXT, "context", "Context", "CONTEXT", "task, softirq, hardirq or nmi, on the sending CPU",     \
	  .value = context_name)                                                                             \
	X(COMM, "comm", "Comm", "COMM", "the sending thread's name", .has_blanks = true, .can_flood = true)  \
	X(CGROUP, "cgroup", "Cgroup", "CGROUP", "the sender's cgroup path", .has_blanks = true, OF_OWNER)    \
	X(UNIT, "unit", "Unit", "UNIT", "the sender's systemd unit", OF_OWNER)                               \
	X(POD, "pod", "Pod", "POD", "the sender's pod UID", OF_OWNER)                                        \
	X(CONTAINER, "container", "Container", "CONTAINER", "the sender's container ID", OF_OWNER)           \
	X(VIA, "via", "Via", "VIA", "the work item, timer, handler or softirq that sent it",                 \
	  .needs = FEATURE_BIT(FEATURE_WORK))                                                                \
	X(CAUSE, "cause", "Cause", "CAUSE", "an id from the cause catalogue, or unknown",                    \
	  .needs = FEATURE_BIT(FEATURE_STACKS) | FEATURE_BIT(FEATURE_CALLS_WITHOUT_IPI))                     \
	X(VICTIM, "victim", "Victim", "VICTIM", "the task that was running on the CPU",                      \
	  .is_of_target = true, .has_blanks = true, .can_flood = true, .needs = FEATURE_BIT(FEATURE_COST))   \
	X(IRQ, "irq", "IRQ", "IRQ", "the number of a device interrupt", .is_of_target = true,                \
	  .is_number = true)                                                                                 \
	X(WOKEN, "woken", "Woken", "WOKEN", "the task that a wake-up was for", .is_of_target = true,         \
	  .has_blanks = true, .can_flood = true, .needs = FEATURE_BIT(FEATURE_COST))                         \
	X(VICTIM_UNIT, "victim_unit", "VictimUnit", "VICTIM UNIT", "the victim's systemd unit",              \
	  .is_of_target = true, .can_flood = true,                                                           \
	  .needs = FEATURE_BIT(FEATURE_COST) | FEATURE_BIT(FEATURE_OWNERS))                                  \
	X(CALLER, "caller", "Caller", "CALLER",                                                              \
	  "the sender's own function, with UserStacks=", .has_blanks = true, .can_flood = true,              \
	  .needs = FEATURE_BIT(FEATURE_USER_STACKS))                                                         \
	X(NAMESPACE, "namespace", "Namespace", "NAMESPACE", "the sender's Kubernetes namespace", OF_POD)     \
	X(POD_NAME, "pod_name", "PodName", "POD NAME", "the name of the sender's pod", OF_POD)               \
	X(CONTAINER_NAME, "container_name", "ContainerName", "CONTAINER NAME",                               \
	  "the name of the sender's container in its pod", OF_POD)                                           \
	X(VICTIM_POD, "victim_pod", "VictimPod", "VICTIM POD", "the victim's pod UID", OF_VICTIM_POD)        \
	X(VICTIM_NAMESPACE, "victim_namespace", "VictimNamespace", "VICTIM NAMESPACE",                       \
	  "the victim's Kubernetes namespace", OF_VICTIM_POD)                                                \
	X(VICTIM_POD_NAME, "victim_pod_name", "VictimPodName", "VICTIM POD NAME",                            \
	  "the name of the victim's pod", OF_VICTIM_POD)                                                     \
	X(VM, "vm", "VM", "VM", "the virtual machine that was hit", .has_blanks = true, .can_flood = true,   \
	  OF_VCPU)                                                                                           \
	X(VCPU, "vcpu", "VCPU", "VCPU", "the number of the virtual CPU that was hit", .is_number = true,     \
	  OF_VCPU)

#define OF_OWNER .can_flood = true, .needs = FEATURE_BIT(FEATURE_OWNERS)
#define OF_POD .can_flood = true, .needs = FEATURE_BIT(FEATURE_OWNERS) | FEATURE_BIT(FEATURE_POD_NAMES)
#define OF_VICTIM_POD                                                                                        \
	.is_of_target = true, .can_flood = true,                                                             \
	.needs = FEATURE_BIT(FEATURE_COST) | FEATURE_BIT(FEATURE_OWNERS) | FEATURE_BIT(FEATURE_POD_NAMES)
#define OF_VCPU .is_of_target = true, .needs = FEATURE_BIT(FEATURE_COST) | FEATURE_BIT(FEATURE_VM_NAMES)

/* Those of the first release. Its SQL views and the places of its CSV columns never change. */
#define N_FIRST_FIELDS 12

/* The cause of a hit that no entry of the catalogue fits. */
#define CAUSE_UNKNOWN "unknown"
/* That of the IPIs that ipid sends as it starts and stops. */
#define CAUSE_OWN "ipid-start"

enum field {
#define X(constant, ...) FIELD_##constant,
	HIT_FIELDS(X)
#undef X
	N_FIELDS,
	/* A number, not a name: it can be grouped by, but has no place in struct sender. */
	FIELD_CPU = N_FIELDS,
};

struct field_info {
	const char *key;
	const char *rule_key;
	const char *meaning;
	/* Its values can hold blanks, so only commas separate a list of them. */
	bool has_blanks;
	/* It is kept as text like the others, but is a number in answers. */
	bool is_number;
	/* Tasks choose its values freely, so it is the first to become [other] when room runs out. */
	bool can_flood;
	/* The CPU that was hit tells it, so a hit with no send event can have it. */
	bool is_of_target;
	/* The features without which it can be unknown, by FEATURE_BIT(). */
	unsigned int needs;
	/* For a field with a fixed set of values: each of them, and NULL past the last. */
	const char *(*value)(size_t index);
};

extern const struct field_info fields[N_FIELDS + 1];

static inline bool field_is_task_name(enum field field)
{
	return field == FIELD_COMM || field == FIELD_VICTIM || field == FIELD_WOKEN;
}

bool field_has_key(const char *key);
/* A value as answers have it. NULL if it is unknown, as is a number that was folded into [other]. */
json_object *field_to_json(enum field field, const char *value);
