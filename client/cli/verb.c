// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/cli/verb.h"

#include "client/cli/options.h"
#include "common/base/text.h"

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
		.name = "events",
		.summary = "Single hits, each with its stack",
		.takes = TAKES_QUERY | TAKES_FILTERS | TAKES_FOLLOW,
		.run = verb_events,
		.examples = {
			{ "--isolated --follow", "hits on the isolated CPUs as they come" },
			{ "--cpu 2 --sort stolen --limit 5", "the five hits that cost CPU 2 most" },
			{ "--cause unknown --limit 1 --json", "the latest unexplained hit, with its stack" },
		},
	},
	{
		.name = "why",
		.summary = "What causes the hits, and what to change",
		.takes = TAKES_QUERY | TAKES_FILTERS,
		.run = verb_why,
		.examples = {
			{ "--cpu 2", "each cause of hits on CPU 2, with its remedy" },
			{ "--isolated --unit telemetry.service", "what one service does to the isolated CPUs" },
			{ "--from trace.dat --sort stolen", "the causes in a capture, the costliest first" },
		},
	},
	{
		.name = "hist",
		.summary = "How long hits take, how far apart they are, and when they come",
		.takes = TAKES_QUERY | TAKES_FILTERS | TAKES_MEASURE,
		.run = verb_hist,
		.examples = {
			{ "--isolated", "the time that each hit took from the isolated CPUs" },
			{ "--of delay --function 'flush_tlb*'", "how long TLB shootdowns took to arrive" },
			{ "--of gap --cpu 2", "how long CPU 2 is left alone" },
			{ "--of time --isolated --since today", "when the hits came" },
		},
	},
	{
		.name = "check",
		.summary = "Whether the hits stay within a budget; exits with 0, 2 (over it) or 3 (cannot tell)",
		.operands = "[-- COMMAND...]",
		.error_status = CHECK_CANNOT_TELL,
		.takes = TAKES_QUERY | TAKES_FILTERS | TAKES_GROUPING | TAKES_BUDGET | TAKES_COMMAND,
		.run = verb_check,
		.examples = {
			{ "--isolated --max-ipis 0 -- ./latency-test", "fail if any IPI comes while the test runs" },
			{ "--cpu 2 --since 5min --max-stolen 100us", "a probe for Nagios or Icinga" },
			{ "--from trace.dat --max-hits 10", "judge a capture" },
		},
	},
	{
		.name = "diff",
		.summary = "What changed between two windows, databases or captures",
		.operands = "BEFORE [AFTER]",
		.takes = TAKES_QUERY | TAKES_FILTERS | TAKES_GROUPING | TAKES_OPERANDS,
		.run = verb_diff,
		.examples = {
			{ "--isolated 14:30", "the time since a change at 14:30, against as long before it" },
			{ "yesterday..today today.. --by cause", "two windows" },
			{ "old-kernel.db new-kernel.dat", "two files, each a database or a capture" },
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
		.name = "alerts",
		.summary = "What the rules have raised",
		.takes = TAKES_QUERY | TAKES_FILTERS | TAKES_RULE | TAKES_FOLLOW,
		.run = verb_alerts,
		.examples = {
			{ "--follow", "alerts as they are raised" },
			{ "--since today --rule stuck-work", "today's alerts of one rule" },
			{ "--from trace.dat --config new.conf", "what a config's rules would have raised" },
		},
	},
	{
		.name = "rules",
		.summary = "The alert rules in force, and where each came from",
		.takes = TAKES_RULE | TAKES_FORMAT | TAKES_SOURCE,
		.run = verb_rules,
		.examples = {
			{ "--rule isolated-ipi", "what one rule fires on" },
			{ "--json", "every rule with all its keys, for a script" },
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
	{
		.name = "doctor",
		.summary = "What in this machine's set-up lets noise in, and the fix",
		.takes = TAKES_CPUS | TAKES_FORMAT,
		.run = verb_doctor,
		.examples = {
			{ "--isolated", "check the isolated CPUs; changes nothing and needs no daemon" },
			{ "--cpu 4-7", "what it would take to make these CPUs quiet" },
		},
	},
	{
		.name = "metrics",
		.summary = "Counters for Prometheus",
		.takes = TAKES_METRICS | TAKES_SOURCE,
		.run = verb_metrics,
		.examples = {
			{ "--listen 9742", "serve http://127.0.0.1:9742/metrics" },
			{ "--textfile /var/lib/prometheus/node-exporter/ipid.prom", "for node_exporter" },
			{ "--from trace.dat", "print a capture's totals" },
		},
	},
	{
		.name = "export",
		.summary = "A report, a trace, flame-graph stacks or a copy of the database",
		.takes = TAKES_CPUS | TAKES_WINDOW | TAKES_FILTERS | TAKES_SOURCE | TAKES_EXPORT,
		.run = verb_export,
		.examples = {
			{ "--isolated --since today --output report.html", "one page to attach to a ticket" },
			{ "--from trace.dat --format perfetto --output trace.json", "each send and its handler, for Perfetto" },
			{ "--cpu 2 --format folded", "the senders' stacks, for flamegraph.pl" },
			{ "--format db --output history.db", "a consistent copy, to read with --db" },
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

const struct verb *verb_spot(char *const *argv)
{
	const struct verb *verb = NULL;
	struct error ignored;

	while (*argv && verb_find(*argv, &verb, &ignored) < 0)
		argv++;
	return verb;
}
