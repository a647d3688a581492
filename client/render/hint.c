// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/render/hint.h"

#include "common/base/text.h"
#include "common/query/answer.h"

#define FURTHER_DBS_SHOWN 2

static void add_option(char **command, const char *name, const char *value)
{
	AUTO(string) word = value ? shell_quote(value) : NULL;

	if (word)
		append(command, " --%s %s", name, word);
}

static void add_databases(char **command, const struct cli_options *options)
{
	add_option(command, "db", options->db);
	for (size_t i = 0; i < MIN(options->n_further_dbs, FURTHER_DBS_SHOWN); i++)
		add_option(command, "db", options->further_dbs[i]);
	if (options->n_further_dbs > FURTHER_DBS_SHOWN)
		append(command, " ...");
}

char *hint_at_why(const struct cli_options *options, json_object *answer, json_object *row)
{
	const char *cpu = json_text(row, "cpu") ?: json_text(row, "worst_cpu");
	char *hint = xasprintf("`ipictl why%s%s", answer_has_local(answer) ? " --all" : "",
			       !cpu && options->isolated ? " --isolated" : "");

	add_option(&hint, "host", json_text(row, "host") ?: json_text(row, "worst_host"));
	add_option(&hint, "cpu", cpu ?: options->cpu);
	add_option(&hint, "since", options->since);
	add_option(&hint, "until", options->until);
	add_databases(&hint, options);
	/* Standard input has been used up. */
	add_option(&hint, "from", streq(options->from, "-") ? "CAPTURE" : options->from);
	add_option(&hint, "config", options->config);
	append(&hint, "` says what to change.");
	return hint;
}
