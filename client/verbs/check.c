// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl check: a gate for CI and monitoring. It passes only what it has seen in full. */
#include "client/check/report.h"
#include "client/cli/verb.h"

static int check_usage(const struct cli_options *options, struct error *error)
{
	if (!(options->given & TAKES_BUDGET))
		return fail(error, -EINVAL,
			    "check needs a budget: --max-hits, --max-ipis, --max-interrupts, --max-stolen or "
			    "--max-single");
	if ((options->given & TAKES_COMMAND) && !options->command)
		return fail(error, -EINVAL,
			    "--skip-start and --skip-end are for a command; narrow a window with --since and "
			    "--until");
	if (options->command && (options->db || options->from || (options->given & TAKES_WINDOW)))
		return fail(error, -EINVAL,
			    "a command is its own window on this machine; leave out --since, --until, --db "
			    "and --from");
	return 0;
}

static int run(const struct cli_options *options, struct error *error)
{
	struct watched_command command = { 0 };
	struct check check = { .options = options, .command = options->command ? &command : NULL };
	int r = check_usage(options, error);

	if (r < 0)
		return r;
	r = options->command ? watched_command_run(options, &command, error)
			     : backend_open(options, &command.backend, error);
	if (r == 0 && (r = check_gather(&check, command.backend, error)) == 0)
		r = (int)check_report(&check);
	json_object_put(check.answer);
	backend_free(command.backend);
	return r;
}

const struct verb verb_check = {
	.name = "check",
	.summary = "Whether the hits stay within a budget; exits with 0, 2 (over it) or 3 (cannot tell)",
	.operands = "[-- COMMAND...]",
	.error_status = VERDICT_UNKNOWN,
	.takes = TAKES_QUERY | TAKES_SCOPE | TAKES_FILTERS | TAKES_GROUPING | TAKES_BUDGET | TAKES_COMMAND,
	.run = run,
	.examples = {
		{ "--isolated --max-ipis 0 --skip-start 1s --skip-end 500ms -- ./latency-test", "fail if any IPI comes between the test's start-up and its exit" },
		{ "--all --cpu 3 --max-single 20us -- ./latency-test", "judge ticks, IRQs and stray tasks too" },
		{ "--cpu 2 --since 5min --max-stolen 100us", "a probe for Nagios or Icinga" },
		{ "--from trace.dat --max-hits 10", "judge a capture" },
	},
};
