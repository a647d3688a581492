// SPDX-License-Identifier: GPL-2.0-or-later
/* The verbs. One table feeds dispatch, the check of options, and --help. */
#pragma once

#include "common/base/util.h"

struct options;

struct verb {
	const char *name;
	const char *summary;
	/* What follows the options, for the usage line; or NULL. */
	const char *operands;
	/* If not 0, the exit status for every error. */
	int error_status;
	/* The groups of options that it takes, from enum option_group. */
	unsigned int takes;
	/* Returns the exit status, or a negative errno; -EINVAL is wrong usage. */
	int (*run)(const struct options *options, struct error *error);
	/* What follows `ipictl VERB`, and what that answers. The general help shows the first. */
	struct example {
		const char *arguments;
		const char *meaning;
	} examples[4];
};

/* Ends with a row that has no name. */
extern const struct verb verbs[];

int verb_find(const char *name, const struct verb **ret, struct error *error);
/* The first word that is a verb, even in a command line that is wrong; or NULL. */
const struct verb *verb_spot(char *const *argv);

#define CHECK_CANNOT_TELL 3

int verb_top(const struct options *options, struct error *error);
int verb_events(const struct options *options, struct error *error);
int verb_export(const struct options *options, struct error *error);
int verb_why(const struct options *options, struct error *error);
int verb_hist(const struct options *options, struct error *error);
int verb_cpus(const struct options *options, struct error *error);
int verb_doctor(const struct options *options, struct error *error);
int verb_alerts(const struct options *options, struct error *error);
int verb_rules(const struct options *options, struct error *error);
int verb_status(const struct options *options, struct error *error);
int verb_metrics(const struct options *options, struct error *error);
int verb_check(const struct options *options, struct error *error);
int verb_diff(const struct options *options, struct error *error);
