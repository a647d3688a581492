// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The field table. It drives --by, filters, rule keys, the senders table, JSON, CSV, bus dictionaries
 * and help. A new field is one row here and the code that fills it.
 */
#pragma once

#include "common/base/util.h"

/* X(constant, key, key in a rule, heading, whether a value can hold blanks, meaning) */
#define HIT_FIELDS(X)                                                                                        \
	X(KIND, "kind", "Kind", "KIND", false, "call, resched, irq_work, work or other")                     \
	X(FUNCTION, "function", "Function", "FUNCTION", false, "what the CPU was made to run")               \
	X(CALLSITE, "callsite", "Callsite", "CALLSITE", false, "the kernel function that sent it")           \
	X(CONTEXT, "context", "Context", "CONTEXT", false,                                                   \
	  "task, softirq, hardirq or nmi, on the sending CPU")                                               \
	X(COMM, "comm", "Comm", "COMM", true, "the sending thread's name")                                   \
	X(CGROUP, "cgroup", "Cgroup", "CGROUP", true, "the sender's cgroup path")                            \
	X(UNIT, "unit", "Unit", "UNIT", false, "the sender's systemd unit")                                  \
	X(POD, "pod", "Pod", "POD", false, "the sender's pod UID")                                           \
	X(CONTAINER, "container", "Container", "CONTAINER", false, "the sender's container ID")              \
	X(VIA, "via", "Via", "VIA", false, "the work function through which a kworker sent it")              \
	X(CAUSE, "cause", "Cause", "CAUSE", false, "an id from the cause catalogue, or unknown")             \
	X(VICTIM, "victim", "Victim", "VICTIM", true, "the task that was running on the CPU")

/* The cause of a hit that no entry of the catalogue fits. */
#define CAUSE_UNKNOWN "unknown"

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
	bool has_blanks;
};

extern const struct field_info fields[N_FIELDS + 1];

/* What tells one stream of hits on a CPU from another. Interned names; NULL is unknown. */
struct sender {
	const char *field[N_FIELDS];
};

void sender_mark_names(const struct sender *sender);
/* Where there is no room for another sender: all but its kind becomes `other`. */
void sender_fold(struct sender *sender, const char *other);
bool field_has_key(const char *key);
int field_parse(const char *key, enum field *ret, struct error *error);

enum column_type {
	COLUMN_TEXT,
	COLUMN_ID, /* a CPU or a pid: `u` on the bus, where other numbers are `t` */
	COLUMN_COUNT,
	COLUMN_NS,
	COLUMN_TIME,
	COLUMN_BOOL,
	COLUMN_LIST,
};

/* A key of a row in an answer: every field, and what is measured about hits. */
struct column {
	const char *key;
	const char *heading;
	enum column_type type;
};

const struct column *column_find(const char *key);
