// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl metrics: the counters as Prometheus text, once or for each scrape. */
#include "client/backend/backend.h"
#include "client/metrics/exposition.h"
#include "client/metrics/server.h"
#include "client/metrics/textfile.h"
#include "common/base/out_of_memory.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/machine/topology.h"

/* Under Prometheus's default time-out, so that a stuck daemon reads as `ipid_up 0`. */
#define PATIENCE_NS (8 * NSEC_PER_SEC)

struct counter_source {
	const struct cli_options *options;
	/* Only for a file. Each scrape of the daemon connects anew, and so outlives it and the bus. */
	struct backend *file;
	struct cpuset allowed;
	/* The daemon's isolated CPUs when the threads were last moved, or NULL. */
	char *avoided;
	struct error logged;
};

/*
 * The families of sent hits come from an answer of their own, so that nothing about local hits, such as their
 * loss, can change one. The outputs are set together or not at all.
 */
static int ask(const struct counter_source *source, json_object **ret_sent, json_object **ret_all,
	       struct error *error)
{
	AUTO(json) sent = NULL;
	AUTO(backend) daemon = NULL;
	AUTO(json) request = json_new_object();
	int r = source->file ? 0 : backend_open(source->options, &daemon, error);

	if (r < 0)
		return r;
	if (daemon && source->options->listen)
		backend_set_patience(daemon, PATIENCE_NS / NSEC_PER_USEC);
	if ((r = backend_ask(source->file ?: daemon, "Counters", request, &sent, error)) < 0)
		return r;
	/* A daemon from before an upgrade knows no local hits, and would refuse the key. */
	if (source->file || json_get(sent, "noise_cpus")) {
		AUTO(json) for_all = json_new_object();

		json_set_bool(for_all, "all", true);
		if ((r = backend_ask(source->file ?: daemon, "Counters", for_all, ret_all, error)) < 0)
			return r;
	}
	*ret_sent = TAKE(sent);
	return 0;
}

/* The daemon knows more isolated CPUs, and more virtual ones, than an ordinary user can find. */
static void avoid_isolated(struct counter_source *source, json_object *answer)
{
	const char *isolated = json_text(answer, "isolated_cpus") ?: "";
	const char *vcpus = json_text(answer, "vcpu_cpus") ?: "";
	AUTO(string) both = xasprintf("%s/%s", isolated, vcpus);
	struct topology topology;
	struct cpuset configured, pinned;
	struct error ignored;

	if (cpuset_parse(isolated, CPUS_MAX, &configured, &ignored) < 0 ||
	    cpuset_parse(vcpus, CPUS_MAX, &pinned, &ignored) < 0 ||
	    (streq(source->avoided, both) && !topology_may_run_on(&configured) &&
	     !topology_may_run_on(&pinned)) ||
	    topology_read("", NULL, &topology, &ignored, &ignored) < 0)
		return;
	topology_set_configured(&topology, &configured);
	topology.watched = topology.isolated;
	topology.vcpus = pinned;
	topology_avoid_isolated(&topology, &source->allowed);
	free(source->avoided);
	source->avoided = TAKE(both);
}

static void log_change(struct counter_source *source, const struct error *failure)
{
	char line[4 * sizeof(failure->text)];

	if (streq(failure->text, source->logged.text))
		return;
	source->logged = *failure;
	text_escape(line, sizeof(line), failure->text, strlen(failure->text));
	(void)fprintf(stderr, "ipictl: %s\n", *line ? line : "the counters can be read again");
}

static char *scrape(void *context)
{
	struct counter_source *source = context;
	AUTO(json) answer = NULL;
	AUTO(json) all = NULL;
	struct error failure;

	if (ask(source, &answer, &all, &failure) >= 0)
		failure.text[0] = '\0';
	log_change(source, &failure);
	if (answer && !source->file)
		avoid_isolated(source, answer);
	return exposition_format(answer, all);
}

static int serve(struct counter_source *source, struct error *error)
{
	topology_read_affinity(&source->allowed);
	avoid_isolated(source, NULL);

	int r = server_run(source->options->listen, &(struct scraper){ scrape, source }, error);

	free(source->avoided);
	return r;
}

static void write_no_answer(const void *textfile)
{
	AUTO(string) text = exposition_format(NULL, NULL);
	struct error ignored;

	(void)textfile_write(textfile, text, &ignored);
}

static int run(const struct cli_options *options, struct error *error)
{
	AUTO(backend) file = NULL;
	AUTO(json) answer = NULL;
	AUTO(json) all = NULL;

	if (options->textfile && options->listen)
		return fail(error, -EINVAL, "give --textfile or --listen, not both");

	int r = options->db || options->from ? backend_open(options, &file, error) : 0;
	struct counter_source source = { .options = options, .file = file };

	if (options->listen)
		return r < 0 ? r : serve(&source, error);
	if (options->textfile)
		out_of_memory_set_cleanup(write_no_answer, options->textfile);
	if (r >= 0)
		r = ask(&source, &answer, &all, error);

	AUTO(string) text = exposition_format(answer, all);

	/* Even after a failure: the old file would go on saying that all is quiet. */
	if (options->textfile)
		return textfile_write(options->textfile, text, error) ?: r;
	if (r >= 0)
		(void)fputs(text, stdout);
	return r;
}

const struct verb verb_metrics = {
	.name = "metrics",
	.summary = "Counters for Prometheus",
	.takes = TAKES_METRICS | TAKES_SOURCE,
	.run = run,
	.examples = {
		{ "--listen 9742", "serve http://127.0.0.1:9742/metrics" },
		{ "--textfile /var/lib/prometheus/node-exporter/ipid.prom", "for node_exporter" },
		{ "--from trace.dat", "print a capture's totals" },
	},
};
