// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists of globs over the fields of a hit. Queries and rules match by the same code. */
#pragma once

#include "common/model/sender.h"

#define FILTER_GLOBS_MAX 1024
/* For globs_add(): the names of rules are like its values, free in form but without blanks. */
#define FIELD_LIKE_RULE FIELD_CAUSE

/* Before a field's key, it makes the key of a request that leaves hits out. */
#define IGNORE_KEY_PREFIX "ignore_"

struct globs {
	char **patterns;
	size_t count;
};

/* A sender passes if each field matches one of its `only` globs, if it has any, and none of `ignore`. */
struct filter {
	struct globs only[N_FIELDS];
	struct globs ignore[N_FIELDS];
};

/* Adds a list that is split at commas, and at blanks unless the field's values can hold them. */
int globs_add(struct globs *globs, enum field field, const char *list, struct error *error);
void globs_add_one(struct globs *globs, const char *pattern);
void globs_clear(struct globs *globs);
/* An unknown value matches "-" alone. */
bool globs_match(const struct globs *globs, const char *value);

/* Whether the globs on this one field let the value through. */
bool filter_takes(const struct filter *filter, enum field field, const char *value);
bool filter_passes(const struct filter *filter, const struct sender *sender);
bool filter_ignores_any(const struct filter *filter);

enum filter_verdict {
	FILTER_REFUSES,
	FILTER_PASSES,
	/* Only an opposite filter keeps it out. */
	FILTER_IGNORES,
	/* A field that decides it was folded into [other]. */
	FILTER_UNDECIDED,
	/* Only its sender decides it, and nothing is known of that. */
	FILTER_LACKS_SENDER,
};

/* For a sender from the records, whose fields may have been folded. */
enum filter_verdict filter_judge(const struct filter *filter, const struct sender *sender);
/* Whether it asks for a local kind by its exact name, which brings local hits in. No glob does. */
bool filter_names_local_kind(const struct filter *filter);
void filter_clear(struct filter *filter);
