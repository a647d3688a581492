// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/answer.h"

void answer_mark_incomplete(json_object *answer, const char *note)
{
	json_object *coverage = json_get(answer, "coverage");

	json_set_bool(coverage, "complete", false);
	json_push_text(json_get(coverage, "notes"), "%s", note);
}
