// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether a filter's glob can match nothing, as far as its form and the cause catalogue tell. */
#pragma once

#include "common/base/json.h"
#include "common/model/filter.h"

struct suspect {
	/* As the fact `causes` has it; or NULL. */
	json_object *catalogue;
	enum field field;
	char *glob;
	bool is_ignore, with_local, is_of_rule;

	/* Why it can match nothing, or NULL; and what was probably meant, or NULL. The second is to be freed.
	 */
	const char *reason;
	char *meant;
};

enum suspicion {
	/* No recorded value could change the verdict. */
	SUSPECT_IS_SETTLED,
	SUSPECT_LOOKS_RIGHT,
	SUSPECT_LOOKS_WRONG,
};

/* Sets `reason` and `meant`. */
enum suspicion suspect_judge(struct suspect *suspect);
/* The same by hand. It takes over `meant`, and returns true. */
bool suspect_accuse(struct suspect *suspect, const char *reason, char *meant);
bool suspect_matches(const struct suspect *suspect, const char *value);
bool suspect_is_literal(const struct suspect *suspect);

/* Whether the opposite filter takes away all that the filter on this field lets through. */
bool filter_ignores_all(const struct filter *filter, enum field field, bool with_local);
