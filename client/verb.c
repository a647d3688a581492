// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/verb.h"

#include "client/options.h"
#include "common/text.h"

const struct verb verbs[] = {
	{
		.name = "top",
		.summary = "Who hits which CPU",
		.takes = TAKES_QUERY | TAKES_FILTERS | TAKES_GROUPING,
		.run = verb_top,
		.examples = {
			{ "--isolated", "who hit the isolated CPUs in the last hour" },
			{ "--cpu 2 --since 10min --by unit --sort stolen", "which services cost CPU 2 most" },
			{ "--function 'flush_tlb*' --json", "TLB shootdowns, for a script" },
			{ "--from trace.dat", "the hits in a capture; needs no root and no daemon" },
		},
	},
	{
		.name = "cpus",
		.summary = "Which CPUs are watched and isolated, and their IPIs",
		.takes = TAKES_QUERY,
		.run = verb_cpus,
		.examples = {
			{ "--since today", "ipid's count of IPIs beside the kernel's" },
			{ "--isolated", "what isolates each isolated CPU" },
		},
	},
	{
		.name = "status",
		.summary = "What ipid can see, and whether it has lost anything",
		.takes = TAKES_SOURCE | TAKES_FORMAT,
		.run = verb_status,
		.examples = {
			{ "--json", "the daemon's state, for a script" },
			{ "--from trace.dat", "what a capture can and cannot tell" },
		},
	},
	{ 0 },
};

int verb_find(const char *name, const struct verb **ret, struct error *error)
{
	struct suggestion nearest = { .word = name };
	AUTO(string) known = NULL;

	for (const struct verb *verb = verbs; verb->name; verb++) {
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
