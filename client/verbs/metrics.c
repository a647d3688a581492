// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl metrics: the counters as Prometheus text, once or for each scrape. */
#include "client/backend/backend.h"
#include "client/metrics/exposition.h"
#include "client/metrics/server.h"
#include "client/metrics/textfile.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/machine/topology.h"

/* Under Prometheus's default time-out, so that a stuck daemon reads as `ipid_up 0`. */
#define PATIENCE_NS (8 * NSEC_PER_SEC)

struct exporter {
	const struct options *options;
	/* Only for a file. Each scrape of the daemon connects anew, and so outlives it and the bus. */
	struct backend *file;
	struct cpuset allowed;
	/* The daemon's isolated CPUs when the threads were last moved, or NULL. */
	char *avoided;
	struct error logged;
};

static int ask(const struct exporter *exporter, json_object **ret, struct error *error)
{
	AUTO(backend) daemon = NULL;
	AUTO(json) request = json_new_object();
	int r = exporter->file ? 0 : backend_open(exporter->options, &daemon, error);

	if (r < 0)
		return r;
	if (daemon && exporter->options->listen)
		backend_set_patience(daemon, PATIENCE_NS / NSEC_PER_USEC);
	return backend_ask(exporter->file ?: daemon, "Counters", request, ret, error);
}

/* The daemon knows more isolated CPUs than an ordinary user can find. */
static void avoid_isolated(struct exporter *exporter, const char *by_daemon)
{
	struct topology topology;
	struct cpuset configured;
	struct error ignored;

	if (streq(exporter->avoided, by_daemon) ||
	    cpuset_parse(by_daemon, CPUS_MAX, &configured, &ignored) < 0 ||
	    topology_read("", NULL, &topology, &ignored, &ignored) < 0)
		return;
	topology_set_configured(&topology, &configured);
	topology.watched = topology.isolated;
	topology_avoid_isolated(&topology, &exporter->allowed);
	free(exporter->avoided);
	exporter->avoided = xstrdup(by_daemon);
}

static void log_change(struct exporter *exporter, const struct error *failure)
{
	char line[4 * sizeof(failure->text)];

	if (streq(failure->text, exporter->logged.text))
		return;
	exporter->logged = *failure;
	text_escape(line, sizeof(line), failure->text, strlen(failure->text));
	(void)fprintf(stderr, "ipictl: %s\n", *line ? line : "the counters can be read again");
}

static char *scrape(void *context)
{
	struct exporter *exporter = context;
	AUTO(json) answer = NULL;
	struct error failure;

	if (ask(exporter, &answer, &failure) >= 0)
		failure.text[0] = '\0';
	log_change(exporter, &failure);
	if (answer && !exporter->file)
		avoid_isolated(exporter, json_text(answer, "isolated_cpus") ?: "");
	return exposition_format(answer);
}

static int serve(struct exporter *exporter, struct error *error)
{
	topology_read_affinity(&exporter->allowed);
	avoid_isolated(exporter, "");

	int r = server_run(exporter->options->listen, &(struct scraper){ scrape, exporter }, error);

	free(exporter->avoided);
	return r;
}

int verb_metrics(const struct options *options, struct error *error)
{
	AUTO(backend) file = NULL;
	AUTO(json) answer = NULL;

	if (options->textfile && options->listen)
		return fail(error, -EINVAL, "give --textfile or --listen, not both");

	int r = options->db || options->from ? backend_open(options, &file, error) : 0;
	struct exporter exporter = { .options = options, .file = file };

	if (options->listen)
		return r < 0 ? r : serve(&exporter, error);
	if (r >= 0)
		r = ask(&exporter, &answer, error);

	AUTO(string) text = exposition_format(answer);

	/* Even after a failure: the old file would go on saying that all is quiet. */
	if (options->textfile)
		return textfile_write(options->textfile, text, error) ?: r;
	if (r >= 0)
		(void)fputs(text, stdout);
	return r;
}
