// SPDX-License-Identifier: GPL-2.0-or-later
/* An alert, as the rules raise it and as the journal, the bus and the store take it. */
#pragma once

#include "common/base/json.h"
#include "daemon/config/rule.h"

/* Who sent some hits. A pid of 0 is unknown. */
struct offender {
	struct sender sender;
	uint32_t pid;
	uint64_t hits, stolen_ns;
};

/* What a rule found reached. */
enum condition {
	CONDITION_HITS,
	CONDITION_STOLEN,
	CONDITION_SINGLE,
	CONDITION_OSNOISE,
	CONDITION_NEW,
	CONDITION_STUCK,
	CONDITION_WAITING,
	N_CONDITIONS,
};

extern const char *const condition_names[N_CONDITIONS];

/* Whether the top sender is the one that took the most time, not the one with the most hits. */
static inline bool condition_is_about_time(enum condition condition)
{
	return condition == CONDITION_STOLEN || condition == CONDITION_SINGLE ||
	       condition == CONDITION_OSNOISE;
}

struct alert {
	char rule[RULE_NAME_MAX + 1];
	int priority;
	/* For one that was held back, that of the alert before it. */
	enum condition condition;
	/* The rules give the source's clock; the pipeline fills in the other. */
	uint64_t time_ns, time_usec;
	unsigned int cpu;
	bool isolated;
	/* From the first of its hits to the last. */
	uint64_t span_ns;
	uint64_t hits;
	bool has_cost;
	uint64_t stolen_ns;
	/* The most for one of its hits; 0 if the tracer measured none. */
	uint64_t osnoise_ns;
	/* It sums up the hits that a cooldown kept from alerting. */
	bool held_back;
	/* For stuck work: its sender was seen to hang. */
	bool sender_hangs;
	struct offender top;
};

struct alert_sink {
	void (*raise)(void *context, struct alert *alert);
	void *context;
};

/* One sentence that can be acted on alone. */
char *alert_message(const struct alert *alert);
/* The keys of an `alerts` row. */
json_object *alert_to_json(const struct alert *alert);
void alert_to_journal(const struct alert *alert);
