// SPDX-License-Identifier: GPL-2.0-or-later
/* What a verb says of itself. Dispatch, the check of options, --help and completion all follow from it. */
#pragma once

#include "common/base/util.h"

struct cli_options;

/* Those with TAKES_FLEET, for an error's text. */
#define FLEET_VERBS "top, noise, why and diff"

struct verb {
	const char *name;
	const char *summary;
	/* What follows the options, for the usage line; or NULL. */
	const char *operands;
	/* If not 0, the exit status for every error. */
	int error_status;
	/* The groups of options that it takes, from enum option_group. */
	unsigned int takes;
	/* With TAKES_FLEET but not TAKES_GROUPING: the field that its rows are for, which --by may add to
	 * host. */
	const char *row_field;
	/* Returns the exit status, or a negative errno; -EINVAL is wrong usage. */
	int (*run)(const struct cli_options *options, struct error *error);
	/* What follows `ipictl VERB`, and what that answers. The general help shows the first. */
	struct example {
		const char *arguments;
		const char *meaning;
	} examples[4];
};

/* `verbs` ends with NULL. */
int verb_find(const struct verb *const *verbs, const char *name, const struct verb **ret,
	      struct error *error);
/* The first word that is a verb, even in a command line that is wrong; or NULL. It allocates nothing. */
const struct verb *verb_spot(const struct verb *const *verbs, char *const *argv);
