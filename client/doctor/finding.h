// SPDX-License-Identifier: GPL-2.0-or-later
/* What one check has to say, gathered a sentence at a time. Its text is not yet escaped. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/json.h"

/* Some of the hits in the daemon's history. */
struct tally_of_hits {
	uint64_t hits, stolen_ns;
	/* Some of them were not timed. */
	bool lacks_time;
	/* See history_recurs(). */
	bool recurs;
};

struct finding {
	/* Only ever rises: a problem that was found stands, even if more could not be read. */
	enum {
		FINDING_OK,
		FINDING_UNKNOWN,
		FINDING_PROBLEM,
	} verdict;
	char *detail;
	char *remedy;
	/* The remedy can hang the machine, break a program or switch a safeguard off. */
	bool is_risky;
	/* The remedy as steps for --emit: objects with `type`, `target`, `value` and perhaps `parameter`. */
	json_object *fixes;
	bool has_savings;
	struct tally_of_hits saved;
};

/* What is set to the value. */
enum fix_type {
	/* A file under /proc or /sys. */
	FIX_FILE,
	/* The affinity of the IRQs whose handler has this name. Numbers can change with a boot. */
	FIX_IRQ,
	/* AllowedCPUs= of a unit. */
	FIX_UNIT,
	/* A parameter of the kernel. */
	FIX_BOOT,
	/* Stands for a part of the remedy that only a person can carry out. */
	FIX_BY_HAND,
};

void finding_clear(struct finding *finding);

void found_problem(struct finding *finding, const char *format, ...) PRINTF(2);
/* Only the first reason is kept, so that a thousand unreadable files give one sentence. */
void found_unknown(struct finding *finding, const char *format, ...) PRINTF(2);
/* Says nothing if there is a problem or a doubt, so a check can end with it unconditionally. */
void found_ok(struct finding *finding, const char *format, ...) PRINTF(2);
/* Commands go between backquotes, and never hold a name that someone else chose. */
void advise(struct finding *finding, const char *format, ...) PRINTF(2);

/* A fix that the finding has already is not added again. */
void add_fix(struct finding *finding, enum fix_type type, const char *target, const char *value);
/* This parameter of the kernel does what the latest fix does. */
void fix_also_by_boot(struct finding *finding, const char *format, ...) PRINTF(2);

static inline enum fix_type fix_type(json_object *fix)
{
	return (enum fix_type)json_number(fix, "type");
}

/* The first few of a list that can be long. */
struct examples {
	char text[1024];
	size_t count;
};

void examples_add(struct examples *examples, const char *format, ...) PRINTF(2);

/* Returned by value, so that its text can be an argument of printf(). A longer text ends in "...". */
struct phrase {
	char text[1100];
};

/* "a; b; c; and 4 more" */
struct phrase examples_phrase(const struct examples *examples);
/* "CPUs 2-3" */
struct phrase cpus_phrase(const struct cpuset *cpus);
