// SPDX-License-Identifier: GPL-2.0-or-later
/* What the stored cause catalogue says about a cause, and the present state of its settings. */
#pragma once

#include "common/query/placeholders.h"

/*
 * An object with `step`, `explanation`, `remedy` and `settings`. `catalogue` is the fact `causes`, or NULL.
 * `functions` names what the cause's hits ran, for a cause that the catalogue cannot explain.
 */
json_object *advice_for(const struct query *query, json_object *catalogue, const char *cause,
			const char *functions, const struct culprit *culprit);
