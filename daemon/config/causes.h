// SPDX-License-Identifier: GPL-2.0-or-later
/* The cause catalogue: data/causes.conf, compiled in, and a site's additions. */
#pragma once

#include "common/base/json.h"
#include "common/model/field.h"

/* What is known about a hit. NULL is unknown. */
struct evidence {
	const char *function, *callsite, *via;
	/* Function names, innermost first, joined by semicolons. */
	const char *stack;
	/* This daemon sent it. */
	bool own;
	/* All sent kinds are alike here. */
	enum kind kind;
	/* Only of a local hit. The reason is a word from docs/causes.md, such as why a tick runs. */
	const char *comm, *reason;
};

struct causes;

/* `folder` holds a site's NAME.conf files; it may be missing, or NULL. */
int causes_load(const char *folder, struct causes **ret, struct error *error);
void causes_free(struct causes *causes);
DEFINE_AUTO(causes, causes_free);

/* The id of the first cause that fits, valid as long as the catalogue; or CAUSE_UNKNOWN. */
const char *causes_match(const struct causes *causes, const struct evidence *evidence);
/* Whether there is a cause of this id, and it is for local hits. */
bool causes_is_local(const struct causes *causes, const char *id);
/*
 * An object with a member for each id: `step` (a few words for a chain, such as "static key"),
 * `explanation`, `remedy` (or null), `remedies` (see remedy_list.h), `settings` (an array of the files that
 * hold what they change), `local` (whether it is for local hits) and `stack_functions` (an array of globs:
 * the functions whose hits can need a stack to get this cause).
 */
json_object *causes_describe(const struct causes *causes);
