// SPDX-License-Identifier: GPL-2.0-or-later
/* The kinds of hit, and the contexts that one can be sent from. A new kind is one row here. */
#pragma once

#include "common/model/feature.h"

/* X(constant, name, the feature without which none is seen, meaning) */
#define NAMED_KINDS(X)                                                                                       \
	X(CALL, "call", FEATURE_SENDS, "a function that another CPU had it run")                             \
	X(RESCHED, "resched", FEATURE_SENDS, "a request to run the scheduler")                               \
	X(IRQ_WORK, "irq_work", FEATURE_SENDS, "an irq_work, from any CPU")                                  \
	X(WORK, "work", FEATURE_WORK, "a work item that was queued on it")
#define HIT_KINDS(X) NAMED_KINDS(X) X(OTHER, "other", FEATURE_SENDS, "a timer broadcast or a stop")

/* For help: "call, resched, ... or other". It starts past the first comma. */
#define KIND_AFTER_COMMA(constant, name, ...) ", " name
#define KIND_CHOICES (&(NAMED_KINDS(KIND_AFTER_COMMA) " or other")[2])

enum kind {
#define X(constant, ...) KIND_##constant,
	HIT_KINDS(X)
#undef X
	N_KINDS,
};

struct kind_info {
	const char *name;
	enum feature feature;
	const char *meaning;
};

extern const struct kind_info kinds[N_KINDS];

/* Each can interrupt those before it. */
enum context {
	CONTEXT_TASK,
	CONTEXT_SOFTIRQ,
	CONTEXT_HARDIRQ,
	CONTEXT_NMI,
	N_CONTEXTS,
};

extern const char *const context_names[N_CONTEXTS];

/* Both are NULL past the last. */
const char *kind_name(size_t index);
const char *context_name(size_t index);
