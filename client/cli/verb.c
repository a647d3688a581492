// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/verb.h"

#include "common/base/text.h"

int verb_find(const struct verb *const *verbs, const char *name, const struct verb **ret, struct error *error)
{
	struct suggestion nearest = { .word = name };
	AUTO(string) known = NULL;

	for (; *verbs; verbs++) {
		const struct verb *verb = *verbs;

		if (streq(verb->name, name)) {
			*ret = verb;
			return 0;
		}
		suggest(&nearest, verb->name);
		append(&known, "%s%s", known ? ", " : "", verb->name);
	}
	error_format(error, "'%.100s' is not a verb (%s)", name, known);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

const struct verb *verb_spot(const struct verb *const *verbs, char *const *argv)
{
	for (; *argv; argv++)
		for (const struct verb *const *verb = verbs; *verb; verb++)
			if (streq((*verb)->name, *argv))
				return *verb;
	return NULL;
}
