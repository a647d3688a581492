// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/watched_command.h"

#include <unistd.h>

#include "client/backend/child.h"
#include "client/backend/private_daemon.h"
#include "client/backend/request.h"
#include "client/backend/service_state.h"
#include "common/base/times.h"

static const int ending_signals[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };

static int run_command(const struct cli_options *options, int *ret_status, struct error *error)
{
	/* A program reads the answer, and must find nothing else there. */
	enum child_output output =
		options->json || options->csv ? CHILD_OUTPUT_TO_STDERR : CHILD_OUTPUT_SHARED;
	struct held_signals signals;
	siginfo_t received;
	pid_t child = 0;

	signals_hold(&signals, ending_signals, ARRAY_SIZE(ending_signals));

	int r = child_spawn(options->command, output, &signals, &child);

	/* What the terminal sends has reached the command as well; other signals are passed on. */
	while (r >= 0 && (r = child_wait(child, &signals, ret_status, &received)) > 0)
		if (received.si_code != SI_KERNEL)
			kill(child, received.si_signo);
	signals_release(&signals);
	return r < 0 ? fail(error, -ENOEXEC, "cannot run %.200s: %s", options->command[0], strerror(-r)) : 0;
}

/*
 * A question from now on has nothing to add up. It finds wrong options before the command's time is spent,
 * and the end of its window is a mark.
 */
static int ask_for_mark(struct backend *backend, const struct cli_options *options, uint64_t *ret_usec,
			struct error *error)
{
	AUTO(json) request = NULL;
	AUTO(json) answer = NULL;
	uint64_t now_usec = wall_clock_usec();
	int r = request_build(options, now_usec, &request, error);

	if (r < 0)
		return r;
	json_set_number(request, "since_usec", now_usec);
	json_set_number(request, "limit", 1);
	if ((r = service_ask(backend, "Top", request, &answer, error)) < 0)
		return r;
	if (json_text(answer, "unmatchable"))
		(void)fprintf(stderr, "ipictl: this check cannot pass. %s\n",
			      json_text(answer, "unmatchable"));
	*ret_usec = json_number(answer, "until_usec");
	return 0;
}

/*
 * Where a private daemon has to record local hits, or NULL to leave that to the config. Only the daemon knows
 * which causes are local, so any filter on the cause may be after them.
 */
static const char *choose_noise(const struct cli_options *options)
{
	struct filter filter = { 0 };
	struct error ignored;

	JSON_FOREACH (list, json_get(options->filters, "kind"))
		(void)globs_add(&filter.only[FIELD_KIND], FIELD_KIND, json_object_get_string(list), &ignored);

	bool wants_local =
		options->all || filter_names_local_kind(&filter) || json_get(options->filters, "cause");

	filter_clear(&filter);
	if (!wants_local)
		return NULL;
	return options->isolated ? "isolated" : "all";
}

/*
 * Every whole second starts a bucket. So the command is held back, for under a second, until the part to skip
 * will end on one: then no storm in that part can blur the edge. Returns that second.
 */
static uint64_t await_start(uint64_t skip_usec)
{
	uint64_t earliest_usec = wall_clock_usec() + skip_usec;
	uint64_t wait_usec = USEC_PER_SEC - 1 - (earliest_usec + USEC_PER_SEC - 1) % USEC_PER_SEC;

	usleep((useconds_t)wait_usec);
	return earliest_usec + wait_usec;
}

int watched_command_run(const struct cli_options *options, struct watched_command *ret, struct error *error)
{
	AUTO(backend) backend = NULL;
	AUTO(private_daemon) daemon = NULL;
	struct watched_command command = { 0 };
	int r = backend_open(options, &backend, error)
			?: ask_for_mark(backend, options, &command.since_usec, error);

	if (r == -ESRCH && geteuid() == 0)
		r = private_daemon_start(options->cpu, choose_noise(options), false, &daemon,
					 &command.since_usec, error);

	int64_t clock_offset_ns = wall_clock_offset_ns();

	if (r < 0)
		return r;
	if (options->skip_start_ns)
		command.since_usec = await_start(options->skip_start_ns / NSEC_PER_USEC);
	command.started_usec = wall_clock_usec();
	if ((r = run_command(options, &command.status, error)) < 0)
		return r;
	command.ended_usec = wall_clock_usec();
	command.clock_stepped = llabs(wall_clock_offset_ns() - clock_offset_ns) >= CLOCK_STEP_NS;
	if (daemon) {
		sqlite3 *db = NULL;

		if ((r = private_daemon_finish(daemon, &db, error)) < 0)
			return r;
		backend_take_database(backend, db);
	}
	command.backend = TAKE(backend);
	*ret = command;
	return 0;
}
