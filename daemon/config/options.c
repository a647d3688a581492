// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/options.h"

#include <getopt.h>
#include <libgen.h>

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/db/db.h"
#include "daemon/config/rule_doubts.h"
#include "daemon/core/log.h"

static const char help[] =
	"Usage: ipid [OPTION]...\n"
	"Records who interrupts isolated CPUs. Ask it with ipictl.\n\n"
	"  --config FILE     read FILE and FILE.d/*.conf (default " CONFIG_DEFAULT_PATH ")\n"
	"  --db FILE         the database (default " DB_DEFAULT_PATH ")\n"
	"  --cpus LIST       the CPUs to watch: isolated or all, or a list such as 2-3\n"
	"  --noise WHERE     where to record ticks, devices and stray tasks: isolated, all or no\n"
	"  --no-bus          do not connect to D-Bus; query with ipictl --db\n"
	"  --duration TIME   stop after TIME, such as 30s\n"
	"  --from CAPTURE    replay a capture into --db and exit; needs no root\n"
	"  --keep-all        with --from or --no-bus: store every hit, not a sample\n"
	"  --check-config    test the config and exit\n"
	"  --cpu-count N     with that: for a machine of N CPUs, and not for this one\n"
	"  --reload PID      test the config, then tell that ipid to reload; for the unit\n"
	"  --cleanup         remove what a killed ipid left in the kernel and exit\n"
	"  --help            this text\n"
	"  --version         print the version\n\n"
	"Examples:\n"
	"  ipid --from trace.dat --db trace.db; ipictl top --db trace.db\n"
	"  sudo ipid --no-bus --db run.db --duration 1min; sudo ipictl top --db run.db\n";

static const struct option known_options[] = {
	{ "config", required_argument, NULL, 'c' },
	{ "db", required_argument, NULL, 'd' },
	{ "cpus", required_argument, NULL, 'C' },
	{ "no-bus", no_argument, NULL, 'n' },
	{ "duration", required_argument, NULL, 't' },
	{ "from", required_argument, NULL, 'f' },
	{ "check-config", no_argument, NULL, 'k' },
	{ "reload", required_argument, NULL, 'r' },
	{ "cleanup", no_argument, NULL, 'x' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ "noise", required_argument, NULL, 'N' },
	{ "keep-all", no_argument, NULL, 'K' },
	{ "cpu-count", required_argument, NULL, 'M' },
	{ 0 },
};

static int unknown_option(const char *argument, struct error *error)
{
	AUTO(string) word = xstrdup(argument + strspn(argument, "-"));
	struct suggestion nearest = { .word = word };

	word[strcspn(word, "=")] = '\0';
	for (const struct option *option = known_options; option->name; option++)
		suggest(&nearest, option->name);
	error_format(error, "'%s' is not an option (see ipid --help)", argument);
	suggestion_explain(&nearest, "--", error);
	return -EINVAL;
}

static int take_reload(struct options *options, struct error *error)
{
	char *end;
	long pid = strtol(optarg, &end, 10);

	if (*end || pid < 1 || pid > INT_MAX)
		return fail(error, -EINVAL, "--reload: '%.40s' is not a process id", optarg);
	options->action = ACTION_RELOAD;
	options->daemon = (pid_t)pid;
	return 0;
}

static int take_option(struct options *options, int letter, const char *argument, struct error *error)
{
	switch (letter) {
	case 'c':
		options->config = optarg;
		return 0;
	case 'd':
		options->database = optarg;
		return 0;
	case 'C':
		options->cpus = optarg;
		return 0;
	case 'N':
		options->noise = optarg;
		return 0;
	case 'M':
		return parse_count(optarg, 1, CPUS_MAX, &options->cpu_count, error) < 0
			       ? fail_within(error, -EINVAL, "--cpu-count")
			       : 0;
	case 'K':
		options->keep_all = true;
		return 0;
	case 'n':
		options->no_bus = true;
		return 0;
	case 't':
		if (parse_duration(optarg, &options->duration_ns, error) < 0)
			return fail_within(error, -EINVAL, "--duration");
		return options->duration_ns ? 0 : fail(error, -EINVAL, "--duration: must be above zero");
	case 'f':
		options->capture = optarg;
		options->action = MAX(options->action, ACTION_REPLAY);
		return 0;
	case 'k':
		options->action = ACTION_CHECK_CONFIG;
		return 0;
	case 'r':
		return take_reload(options, error);
	case 'x':
		options->action = ACTION_CLEANUP;
		return 0;
	case 'h':
	case 'V':
		(void)fputs(letter == 'h' ? help : "ipid " IPID_VERSION "\n", stdout);
		options->action = ACTION_NONE;
		return 0;
	case ':':
		return fail(error, -EINVAL, "%s needs a value (see ipid --help)", argument);
	default:
		return unknown_option(argument, error);
	}
}

int options_parse(int argc, char **argv, struct options *ret, struct error *error)
{
	struct options options = { .argv = argv };
	const char *values[ARRAY_SIZE(known_options)] = { 0 };
	int letter, index = 0, r;

	opterr = 0;
	while (options.action != ACTION_NONE &&
	       (letter = getopt_long(argc, argv, ":hV", known_options, &index)) >= 0) {
		if ((r = take_option(&options, letter, argv[optind - 1], error)) < 0)
			return r;
		if (known_options[index].val != letter || !known_options[index].has_arg)
			continue;
		if (values[index] && !streq(values[index], optarg))
			return fail(error, -EINVAL, "--%s is given twice; keep one",
				    known_options[index].name);
		values[index] = optarg;
	}
	if (options.cpu_count && options.action != ACTION_CHECK_CONFIG && options.action != ACTION_NONE)
		return fail(error, -EINVAL, "--cpu-count needs --check-config");
	if (options.action != ACTION_NONE && optind < argc)
		return fail(error, -EINVAL, "ipid takes no argument '%s'; queries are for ipictl",
			    argv[optind]);
	if (options.action == ACTION_REPLAY && !options.database)
		return fail(error, -EINVAL,
			    "--from needs --db FILE to replay into; or run: ipictl top --from %s",
			    options.capture);
	if (options.keep_all && !options.capture && !options.no_bus && options.action != ACTION_NONE)
		return fail(error, -EINVAL,
			    "--keep-all needs --from or --no-bus; see FlightRecorderSize= for the service");
	options.database = options.database ?: DB_DEFAULT_PATH;
	*ret = options;
	return 0;
}

static void warn_of_blind_rules(const struct config *config)
{
	for (const struct rule *rule = config->rules; rule < config->rules + config->n_rules; rule++) {
		if (!rule->enabled || rule->source == RULE_BUILT_IN)
			continue;

		AUTO(json) doubts = rule_find_doubts(rule, config->causes);

		JSON_FOREACH (doubt, doubts)
			log_line(LOG_WARNING, "%s", json_object_get_string(doubt));
		if (!config->cost && (rule->stolen_ns || rule->single_ns || rule->osnoise_ns))
			log_line(LOG_WARNING,
				 "The rule %s is about time, which the daemon does not measure with Cost=no.",
				 rule->name);
		else if ((!config->cost || config->noise == NOISE_NO) &&
			 rule_wants_local_hits(rule, config->causes))
			log_line(LOG_WARNING,
				 "The rule %s is about local hits, which the daemon does not record with %s.",
				 rule->name, config->cost ? "Noise=no" : "Cost=no");
	}
}

int options_load_config(const struct options *options, unsigned int n_cpus, struct config **ret,
			struct error *error)
{
	/* A capture is not judged by this machine's config. */
	const char *path = options->config ?: options->action == ACTION_REPLAY ? NULL : CONFIG_DEFAULT_PATH;
	AUTO(config) config = NULL;

	if (config_load(path, options->config, n_cpus, &config, error) < 0)
		return -EBADMSG;

	AUTO(string) copy = path ? xstrdup(path) : NULL;
	AUTO(string) site_causes = copy ? xasprintf("%s/causes.d", dirname(copy)) : NULL;

	if (causes_load(site_causes, &config->causes, error) < 0)
		return -EBADMSG;
	if (options->cpus && cpu_choice_parse(options->cpus, n_cpus, &config->cpus, error) < 0)
		return fail_within(error, -EINVAL, "--cpus");
	if (options->noise && noise_choice_parse(options->noise, &config->noise, error) < 0)
		return fail_within(error, -EINVAL, "--noise");
	warn_of_blind_rules(config);
	*ret = TAKE(config);
	return 0;
}
