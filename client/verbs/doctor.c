// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl doctor: what in this machine's set-up lets noise in. */
#include "client/doctor/doctor.h"

#include <unistd.h>

#include "client/backend/bus.h"
#include "client/render/render.h"
#include "common/base/times.h"
#include "common/query/answer.h"

#define DAEMON_PATIENCE_USEC (2 * USEC_PER_SEC)

/* A call would wait for a stuck bus far longer than its own timeout. */
static bool bus_greets_in_time(sd_bus *bus)
{
	while (sd_bus_is_ready(bus) <= 0) {
		int r = sd_bus_process(bus, NULL);

		if (r < 0 || (r == 0 && sd_bus_wait(bus, DAEMON_PATIENCE_USEC) <= 0))
			return false;
	}
	return true;
}

/* Takes all that the daemon calls isolated: its Isolated=, and sources that only root can read. */
static int ask_daemon(struct cpuset *ret)
{
	AUTO(bus) bus = NULL;
	AUTO(json) status = NULL;
	struct error error;
	int r = bus_connect(&bus, &error);

	if (r < 0)
		return r;
	if (!bus_greets_in_time(bus))
		return -ETIMEDOUT;
	if ((r = sd_bus_set_method_call_timeout(bus, DAEMON_PATIENCE_USEC)) < 0 ||
	    (r = bus_ask(bus, "Status", NULL, &status, &error)) < 0)
		return r;
	return cpuset_parse(json_text(status, "isolated_cpus") ?: "", CPUS_MAX, ret, &error);
}

/* Chooses the CPUs to examine, and moves this process off them and off every isolated one. */
static int choose_cpus(const struct cli_options *options, const struct cpuset *configured,
		       struct topology *topology, struct error *error)
{
	struct cpuset allowed;

	topology_set_configured(topology, configured);
	topology->watched = topology->isolated;
	if (options->cpu &&
	    cpuset_parse(options->cpu, cpuset_end(&topology->possible), &topology->watched, error) < 0)
		return fail_within(error, -EINVAL, "--cpu");
	if (options->isolated)
		cpuset_intersect(&topology->watched, &topology->isolated);
	topology_read_affinity(&allowed);
	topology_avoid_isolated(topology, &allowed);
	return 0;
}

static int run(const struct cli_options *options, struct error *error)
{
	struct cpuset configured = { 0 };
	struct topology topology;
	struct error warning;
	int r;

	if (topology_read("", NULL, &topology, &warning, error) < 0)
		return -EIO;
	/* Leave the CPUs that are known to be isolated before waiting for the daemon to name more. */
	if ((r = choose_cpus(options, &configured, &topology, error)) < 0)
		return r;

	int asked = ask_daemon(&configured);

	if ((r = choose_cpus(options, &configured, &topology, error)) < 0)
		return r;

	AUTO(json) answer = doctor_examine(&topology);

	if (*warning.text && asked < 0) {
		AUTO(string) note = xasprintf("More CPUs may be isolated: %s.", warning.text);

		answer_mark_incomplete(answer, note);
	}
	if (asked == -EACCES || asked == -ETIMEDOUT)
		json_push_text(json_get(json_get(answer, "coverage"), "notes"),
			       "ipid %s, so its Isolated= is not counted.",
			       asked == -EACCES ? "answers only root and the group ipid" : "did not answer");
	if (options->json || options->csv)
		render_rows(options, answer, NULL);
	else
		doctor_print(answer, render_terminal_width());
	return 0;
}

const struct verb verb_doctor = {
	.name = "doctor",
	.summary = "What in this machine's set-up lets noise in, and the fix",
	.takes = TAKES_CPUS | TAKES_FORMAT,
	.run = run,
	.examples = {
		{ "--isolated", "check the isolated CPUs; changes nothing and needs no daemon" },
		{ "--cpu 4-7", "what it would take to make these CPUs quiet" },
	},
};
