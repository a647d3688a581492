// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl doctor: what in this machine's set-up lets noise in. */
#include "client/doctor/doctor.h"

#include <unistd.h>

#include "client/backend/bus.h"
#include "client/backend/request.h"
#include "client/doctor/emit.h"
#include "client/doctor/history.h"
#include "client/render/render.h"
#include "common/base/times.h"
#include "common/machine/container.h"
#include "common/machine/vcpus.h"
#include "common/query/answer.h"

#define DAEMON_PATIENCE_USEC (2 * USEC_PER_SEC)
#define HISTORY_PATIENCE_USEC (20 * USEC_PER_SEC)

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
static int ask_daemon(sd_bus **ret_bus, struct cpuset *ret)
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
	*ret_bus = TAKE(bus);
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

static void remark_on_vcpus(const struct topology *topology, json_object *notes)
{
	struct cpuset others = topology->vcpus;

	cpuset_subtract(&others, &topology->watched);

	AUTO(string) cpus = cpuset_format(&others);

	if (*cpus)
		json_push_text(notes, "Virtual CPUs are pinned to other CPUs; --cpu %s examines those.",
			       cpus);
}

/* `request` has the window. Fails only if that is wrong: doctor does without a history that it cannot get. */
static int add_history(sd_bus *bus, json_object *request, struct host_state *host, json_object *notes,
		       struct error *error)
{
	bool is_asked_for = json_object_object_length(request) > 0;
	int r = 0;

	if (bus && !cpuset_is_empty(&host->cpus)) {
		(void)sd_bus_set_method_call_timeout(bus, HISTORY_PATIENCE_USEC);
		r = history_ask(bus, request, &host->cpus, &host->history, error);
	}
	if (r == -EINVAL)
		return r;
	if (r < 0)
		json_push_text(notes, "The fixes are not ranked: %s.", error->text);
	else if (is_asked_for && !host->history)
		json_push_text(notes, "The fixes are not ranked: ipid gave no history of that window.");
	return 0;
}

static int choose_format(const struct cli_options *options, const struct emit_format **ret,
			 struct error *error)
{
	if (!options->emit)
		return options->risky ? fail(error, -EINVAL, "--risky needs --emit") : 0;
	if (options->json || options->csv)
		return fail(error, -EINVAL, "give --emit or --%s, not both", options->json ? "json" : "csv");
	return emit_format_find(options->emit, ret, error) < 0 ? fail_within(error, -EINVAL, "--emit") : 0;
}

static void print_fixes(const struct emit_format *format, struct emission emission)
{
	AUTO(json) notes = emission.notes = json_new_array();

	emit(format, &emission);
	(void)fflush(emission.out);
	JSON_FOREACH (note, notes)
		(void)fprintf(stderr, "ipictl: %s\n", json_object_get_string(note));
}

static int run(const struct cli_options *options, struct error *error)
{
	const struct emit_format *format = NULL;
	AUTO(json) request = json_new_object();
	AUTO(json) notes = json_new_array();
	AUTO(bus) bus = NULL;
	struct cpuset configured = { 0 };
	struct topology topology;
	struct error warning;
	int r;

	if ((r = choose_format(options, &format, error)) < 0 ||
	    (r = request_set_window(request, options->since, options->until, wall_clock_usec(), error)) < 0)
		return r;
	if (topology_read("", NULL, &topology, &warning, error) < 0)
		return -EIO;
	topology.vcpus = vcpus_find_pinned();
	/* Leave the CPUs that are known to be isolated before waiting for the daemon to name more. */
	if ((r = choose_cpus(options, &configured, &topology, error)) < 0)
		return r;

	int asked = ask_daemon(&bus, &configured);

	if ((r = choose_cpus(options, &configured, &topology, error)) < 0)
		return r;
	if (asked == -EACCES || asked == -ETIMEDOUT)
		json_push_text(notes, "ipid %s, so its Isolated= and its history are not counted.",
			       asked == -EACCES ? "answers only root and the group ipid" : "did not answer");
	if (!options->cpu)
		remark_on_vcpus(&topology, notes);

	AUTO(host_state) host = doctor_watch(&topology);

	if ((r = add_history(bus, request, host, notes, error)) < 0)
		return r;

	AUTO(json) fixes = json_new_object();
	AUTO(json) answer = doctor_answer(host, fixes);

	if (*warning.text && asked < 0) {
		AUTO(string) note = xasprintf("More CPUs may be isolated: %s.", warning.text);

		answer_mark_incomplete(answer, note);
	}
	if (container_is_around())
		answer_mark_incomplete(answer,
				       "In a container, doctor sees that container's network devices and "
				       "files, and not the host's.");
	JSON_FOREACH (note, notes)
		json_push(json_get(json_get(answer, "coverage"), "notes"), json_object_get(note));
	if (format)
		print_fixes(format, (struct emission){ host, answer, fixes, options->risky, stdout, NULL });
	else if (options->json || options->csv)
		render_rows(options, answer, NULL);
	else
		doctor_print(answer, render_terminal_width());
	return 0;
}

const struct verb verb_doctor = {
	.name = "doctor",
	.summary = "What in this machine's set-up lets noise in, and the fix",
	.takes = TAKES_CPUS | TAKES_WINDOW | TAKES_FORMAT | TAKES_EMIT,
	.run = run,
	.examples = {
		{ "--isolated", "check the isolated CPUs; changes nothing and needs no daemon" },
		{ "--cpu 4-7", "what it would take to make these CPUs quiet" },
		{ "--emit systemd", "a unit that makes the fixes at each boot" },
	},
};
