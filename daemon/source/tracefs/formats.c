// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/formats.h"

#include <tracefs.h>

struct tep_handle *formats_read(void)
{
	struct tep_handle *formats = must(tep_alloc());

	tep_set_long_size(formats, sizeof(long));
	EVENT_SPEC_FOREACH (spec) {
		int size = 0;
		AUTO(string) text =
			event_spec_is_first_use(spec) && spec->scope != SCOPE_CAPTURES
				? tracefs_event_file_read(NULL, spec->system, spec->name, "format", &size)
				: NULL;

		if (text)
			(void)tep_parse_event(formats, text, (unsigned long)size, spec->system);
	}
	return formats;
}
