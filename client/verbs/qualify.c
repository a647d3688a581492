// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl qualify: spins on some CPUs, explains each gap, and gives a verdict and a report. */
#include "client/doctor/doctor.h"
#include "client/export/output.h"
#include "client/qualify/judge.h"
#include "client/qualify/print.h"
#include "client/qualify/report.h"
#include "client/qualify/run.h"
#include "client/render/render.h"
#include "client/render/verdict.h"
#include "common/machine/host_facts.h"

static json_object *describe_setup(const struct qualify_setup *setup)
{
	json_object *answer = json_new_object();
	AUTO(string) cpus = cpuset_format(&setup->topology.watched);
	AUTO(string) isolated = cpuset_format(&setup->topology.isolated);

	json_set_text(answer, "cpus", cpus);
	json_set_text(answer, "isolated_cpus", isolated);
	json_set(answer, "host_facts", host_facts_read());
	json_set(answer, "warnings", json_object_get(setup->warnings));
	json_object_object_del(json_set(answer, "doctor", doctor_examine(&setup->topology)), "columns");
	return answer;
}

/* For every hit of the run. */
static json_object *make_request(json_object *answer)
{
	json_object *request = json_new_object();

	json_set_text(request, "cpu", json_text(answer, "cpus"));
	json_set_bool(request, "all", true);
	json_set_number(request, "since_usec", json_number(answer, "since_usec"));
	json_set_number(request, "until_usec", json_number(answer, "until_usec"));
	return request;
}

static int add_coverage(struct backend *backend, json_object *request, json_object *answer,
			struct error *error)
{
	AUTO(json) noise = NULL;
	int r = backend_ask(backend, "Noise", request, &noise, error);

	json_set(answer, "coverage", json_object_get(json_get(noise, "coverage")));
	return r;
}

static void print(const struct cli_options *options, json_object *answer)
{
	bool is_page_on_stdout = streq(options->output, "-");

	if (options->csv || is_page_on_stdout)
		(void)fprintf(stderr, "ipictl: %s\n", json_text(answer, "summary"));
	if (options->json || options->csv)
		render_rows(options, answer, NULL);
	else if (!is_page_on_stdout)
		qualify_print(answer);
}

static int run(const struct cli_options *options, struct error *error)
{
	AUTO(output) output = NULL;
	AUTO(qualify_setup) setup = NULL;
	int r;

	if (streq(options->output, "-") && (options->json || options->csv))
		return fail(
			error, -EINVAL,
			"the report and --json or --csv cannot share standard output; give --output FILE");
	/* A report that cannot be written is found out before the run's time is spent. */
	if ((options->output && (r = output_open(options, false, &output, error)) < 0) ||
	    (r = qualify_prepare(options, &setup, error)) < 0)
		return r;

	AUTO(json) answer = describe_setup(setup);

	if ((r = qualify_run(setup, answer, error)) < 0)
		return r;

	AUTO(json) request = make_request(answer);

	if ((r = add_coverage(setup->backend, request, answer, error)) < 0)
		return r;

	int status = qualify_judge(&options->budgets[BUDGET_SINGLE], answer);

	print(options, answer);
	if (!output)
		return status;

	struct exporter exporter = { options, setup->backend, request, output_stream(output), error };

	return qualify_report(&exporter, answer) ?: output_finish(output, error) ?: status;
}

const struct verb verb_qualify = {
	.name = "qualify",
	.summary = "Spins on some CPUs, explains each gap, and gives a verdict; exits as check does",
	.error_status = VERDICT_UNKNOWN,
	.takes = TAKES_CPUS | TAKES_QUALIFY | TAKES_FORMAT,
	.run = run,
	.examples = {
		{ "--isolated --duration 10min --max-single 20us --output host.html", "a verdict, and a report to sign" },
		{ "--cpu 2-3 --duration 30s --threshold 2us", "every gap of 2 us or more, and who caused it" },
	},
};
