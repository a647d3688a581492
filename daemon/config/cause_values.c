// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/cause_values.h"

#include "common/base/text.h"

int cause_set_globs(struct globs *globs, enum field like, const char *value, struct error *error)
{
	if (*value)
		return globs_add(globs, like, value, error);
	globs_clear(globs);
	return 0;
}

int cause_set_text(char **text, bool continues, const char *value, size_t limit, struct error *error)
{
	size_t size = 4 * strlen(value) + 1;
	AUTO(string) escaped = NEW(char, size);

	if (!*value)
		return fail(error, -EINVAL, "the text is empty");
	if (!continues)
		free(TAKE(*text));
	text_escape(escaped, size, value, strlen(value));
	append(text, "%s%s", continues ? " " : "", escaped);
	return strlen(*text) > limit ? fail(error, -EINVAL, "the text is longer than %zu bytes", limit) : 0;
}
