// SPDX-License-Identifier: GPL-2.0-or-later
/* What one check has to say, gathered a sentence at a time. Its text is not yet escaped. */
#pragma once

#include "common/base/cpuset.h"

struct finding {
	/* Only ever rises: a problem that was found stands, even if more could not be read. */
	enum {
		FINDING_OK,
		FINDING_UNKNOWN,
		FINDING_PROBLEM,
	} verdict;
	char *detail;
	char *remedy;
};

void found_problem(struct finding *finding, const char *format, ...) PRINTF(2);
/* Only the first reason is kept, so that a thousand unreadable files give one sentence. */
void found_unknown(struct finding *finding, const char *format, ...) PRINTF(2);
/* Says nothing if there is a problem or a doubt, so a check can end with it unconditionally. */
void found_ok(struct finding *finding, const char *format, ...) PRINTF(2);
/* Commands go between backquotes, and never hold a name that someone else chose. */
void advise(struct finding *finding, const char *format, ...) PRINTF(2);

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
