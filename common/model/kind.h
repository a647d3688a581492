// SPDX-License-Identifier: GPL-2.0-or-later
/* The kinds of hit, and the contexts that one can be sent from. A new kind is one row here. */
#pragma once

#include "common/model/feature.h"

/* X(constant, name, the feature without which none is seen, meaning) */
#define SENT_KINDS(X)                                                                                        \
	X(CALL, "call", FEATURE_SENDS, "a function that another CPU had it run")                             \
	X(RESCHED, "resched", FEATURE_SENDS, "a request to run the scheduler")                               \
	X(IRQ_WORK, "irq_work", FEATURE_SENDS, "an irq_work, from any CPU")                                  \
	X(WORK, "work", FEATURE_WORK, "a work item that was queued on it")                                   \
	X(OTHER, "other", FEATURE_SENDS, "a timer broadcast or a stop")
#define LOCAL_KINDS(X)                                                                                       \
	X(TICK, "tick", FEATURE_TIMERS, "a scheduler tick")                                                  \
	X(TIMER, "timer", FEATURE_TIMERS, "the callback of any other timer")                                 \
	X(IRQ, "irq", FEATURE_IRQS, "the handler of a device's or the platform's interrupt")                 \
	X(SOFTIRQ, "softirq", FEATURE_SOFTIRQS, "one run of a softirq")                                      \
	X(NMI, "nmi", FEATURE_NMIS, "a non-maskable interrupt")                                              \
	X(PREEMPT, "preempt", FEATURE_PREEMPTIONS, "another task's turn, while the victim waited")           \
	X(FAULT, "fault", FEATURE_FAULTS, "a page fault of the victim")
#define HIT_KINDS(X) SENT_KINDS(X) LOCAL_KINDS(X)

/* For help: "call, resched, ...". It starts past the first comma. */
#define KIND_AFTER_COMMA(constant, name, ...) ", " name
#define KIND_CHOICES (&(HIT_KINDS(KIND_AFTER_COMMA))[2])

enum kind {
#define X(constant, ...) KIND_##constant,
	HIT_KINDS(X)
#undef X
	N_KINDS,
};

/*
 * Another CPU or task asks for a sent hit, and a local one starts on the CPU itself. Local hits are far more
 * numerous, so each class has its own tables and budgets. Only who asks for local hits gets them.
 */
enum hit_class {
	CLASS_SENT,
	CLASS_LOCAL,
	N_CLASSES,
};

static inline enum hit_class class_of_kind(enum kind kind)
{
	return kind > KIND_OTHER ? CLASS_LOCAL : CLASS_SENT;
}

/* Kinds that share a budget: group 0 has all sent ones, and each local kind is a group of its own. */
#define N_KIND_GROUPS (N_KINDS - KIND_OTHER)

static inline unsigned int group_of_kind(enum kind kind)
{
	return class_of_kind(kind) == CLASS_SENT ? 0 : kind - KIND_OTHER;
}

struct kind_info {
	const char *name;
	enum feature feature;
	const char *meaning;
};

extern const struct kind_info kinds[N_KINDS];

/* N_KINDS if there is none of that name. */
enum kind kind_find(const char *name);
/* False for a sent kind, and for a name that is no kind. */
bool kind_is_local(const char *name);

/* Each can interrupt those before it. */
enum context {
	CONTEXT_TASK,
	CONTEXT_SOFTIRQ,
	CONTEXT_HARDIRQ,
	CONTEXT_NMI,
	N_CONTEXTS,
};

extern const char *const context_names[N_CONTEXTS];

/* False for a task, and for a name that is no context. */
bool context_is_interrupt(const char *name);

/* Both are NULL past the last. */
const char *kind_name(size_t index);
const char *context_name(size_t index);
