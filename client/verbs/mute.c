// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl mute: silences rules for a time, as during maintenance. */
#include "client/backend/backend.h"
#include "client/render/mutes.h"
#include "common/base/times.h"

static int change(struct backend *backend, const struct cli_options *options, struct error *error)
{
	AUTO(json) keys = json_new_object();
	json_object *rules = json_get(options->filters, "rule");
	uint64_t ns;

	if (parse_duration(options->mute_for, &ns, error) < 0)
		return fail_within(error, -EINVAL, "--for");
	json_set_number(keys, "duration_ns", ns);
	if (rules)
		json_set(keys, "rule", json_object_get(rules));
	if (options->cpu)
		json_set_text(keys, "cpu", options->cpu);

	int r = backend_tell(backend, "Mute", keys, error);

	return r == -EACCES ? fail(error, r, "access denied; only root may mute rules") : r;
}

static int run(const struct cli_options *options, struct error *error)
{
	AUTO(backend) backend = NULL;
	AUTO(json) request = json_new_object();
	AUTO(json) answer = NULL;
	int r;

	if (options->isolated)
		return fail(error, -EINVAL, "mute does not take --isolated; leave it out, or give --cpu");
	if (!options->mute_for && (options->given & (TAKES_CPUS | TAKES_RULE)))
		return fail(error, -EINVAL, "say for how long, such as --for 30min; --for 0 ends a mute");
	if ((r = backend_open(options, &backend, error)) < 0 ||
	    (options->mute_for && (r = change(backend, options, error)) < 0) ||
	    (r = backend_ask(backend, "Rules", request, &answer, error)) < 0)
		return r;
	mutes_print(answer);
	if (!json_length(json_get(answer, "mutes")))
		puts("Nothing is muted.");
	return 0;
}

const struct verb verb_mute = {
	.name = "mute",
	.summary = "Silence alerts for a time; hits are still recorded",
	.takes = TAKES_CPUS | TAKES_RULE | TAKES_MUTE,
	.run = run,
	.examples = {
		{ "--for 30min", "no alerts during half an hour of maintenance" },
		{ "--for 2h --cpu 3 --rule isolated-ipi", "the same for one rule on one CPU" },
		{ "--for 0", "end every mute now" },
	},
};
