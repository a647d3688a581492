// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/mutes.h"

#include "common/base/times.h"
#include "common/query/mutes.h"

void mutes_print(json_object *answer)
{
	JSON_FOREACH (mute, json_get(answer, "mutes")) {
		AUTO(string) scope = mute_scope_text(mute);

		printf("Muted until %s: %s\n", format_time(json_number(mute, "until_usec"), false).text,
		       scope);
	}
}
