// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/hint.h"

#include "common/base/text.h"
#include "common/query/answer.h"

static void add_option(char **command, const char *name, const char *value)
{
	AUTO(string) word = value ? shell_quote(value) : NULL;

	if (word)
		append(command, " --%s %s", name, word);
}

char *hint_at_why(const struct cli_options *options, json_object *answer, const char *cpu)
{
	char *hint = xasprintf("`ipictl why%s%s", answer_has_local(answer) ? " --all" : "",
			       !cpu && options->isolated ? " --isolated" : "");

	add_option(&hint, "cpu", cpu ?: options->cpu);
	add_option(&hint, "since", options->since);
	add_option(&hint, "until", options->until);
	add_option(&hint, "db", options->db);
	/* Standard input has been used up. */
	add_option(&hint, "from", streq(options->from, "-") ? "CAPTURE" : options->from);
	add_option(&hint, "config", options->config);
	append(&hint, "` says what to change.");
	return hint;
}
