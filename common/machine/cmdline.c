// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/cmdline.h"

#include <ctype.h>

/* Splits off the next parameter, without its quotes. */
static char *take_parameter(char **cursor)
{
	char *start = *cursor;
	char *out = start;
	bool quoted = false;

	for (char c; (c = **cursor);) {
		(*cursor)++;
		if (c == '"')
			quoted = !quoted;
		else if (quoted || !isspace((unsigned char)c))
			*out++ = c;
		else
			break;
	}
	*out = '\0';
	return start;
}

bool cmdline_next(char **cursor, char **name, char **value)
{
	if (!**cursor)
		return false;
	*value = take_parameter(cursor);
	*name = strsep(value, "=");
	return !streq(*name, "--");
}
