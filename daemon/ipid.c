// SPDX-License-Identifier: GPL-2.0-or-later
/* ipid: records who interrupts isolated CPUs. */
#include "common/base/out_of_memory.h"
#include "common/machine/topology.h"
#include "daemon/core/log.h"
#include "daemon/live.h"
#include "daemon/replay.h"
#include "daemon/service/program.h"
#include "daemon/service/reload_request.h"
#include "daemon/source/choice.h"

enum {
	EXIT_USAGE = 2,
	/* As in RestartPreventExitStatus= of units/ipid.service.in. */
	EXIT_CANNOT_TRACE = 3,
};

static int check_config(const struct options *options, struct error *error)
{
	AUTO(config) config = NULL;
	struct topology topology;
	struct error warning;

	if (options->cpu_count)
		return options_load_config(options, (unsigned int)options->cpu_count, &config, error);

	int r = topology_read("", NULL, &topology, &warning, error)
			?: options_load_config(options, cpuset_end(&topology.possible), &config, error);

	if (r < 0 && options->action == ACTION_CHECK_CONFIG && !program_is_on_trial() &&
	    strstr(error->text, NO_SUCH_CPU)) {
		struct error cause = *error;

		return fail(error, r, "%s; for a larger machine, add --cpu-count N", cause.text);
	}
	/* A program that takes over in place lacks the capabilities to load its own. */
	return r == 0 && program_is_on_trial() ? source_check_adoptable(cpuset_end(&topology.possible), error)
					       : r;
}

static int run(const struct options *options, struct error *error)
{
	switch (options->action) {
	case ACTION_RUN:
		return live_run(options, error);
	case ACTION_REPLAY:
		return replay_run(options, error);
	case ACTION_CHECK_CONFIG:
		return check_config(options, error);
	case ACTION_RELOAD:
		reload_keep_mount_namespace();
		reload_take_rights_of(options->daemon);
		return check_config(options, error) ?: reload_request(options->daemon, error);
	case ACTION_CLEANUP:
		return live_clean_up(error);
	default:
		return 0;
	}
}

int main(int argc, char **argv)
{
	struct options options;
	struct error error;

	out_of_memory_watch(EXIT_FAILURE);

	int r = options_parse(argc, argv, &options, &error) ?: run(&options, &error);

	if (r < 0)
		log_line(LOG_ERR, "%s", error.text);
	log_flush();
	if (r >= 0)
		return EXIT_SUCCESS;
	if (r == LIVE_CANNOT_TRACE && getenv("NOTIFY_SOCKET"))
		return EXIT_CANNOT_TRACE;
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
