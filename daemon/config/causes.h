// SPDX-License-Identifier: GPL-2.0-or-later
/* The cause catalogue: data/causes.conf, compiled in, and a site's additions. */
#pragma once

#include "common/base/json.h"
#include "common/model/field.h"

struct causes;

/* `folder` holds a site's NAME.conf files; it may be missing, or NULL. */
int causes_load(const char *folder, struct causes **ret, struct error *error);
void causes_free(struct causes *causes);
DEFINE_AUTO(causes, causes_free);

/* Whether there is a cause of this id, and it is for local hits. */
bool causes_is_local(const struct causes *causes, const char *id);
/*
 * An object with a member for each id: `step` (a few words for a chain, such as "static key"),
 * `explanation`, `remedy` (or null), `remedies` (see remedy_list.h), `settings` (an array of the files that
 * hold what they change), `local` (whether it is for local hits) and `stack_functions` (an array of globs:
 * the functions whose hits can need a stack to get this cause).
 */
json_object *causes_describe(const struct causes *causes);
