// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl explain: what had the CPU during a stall. */
#include "client/render/render.h"
#include "client/stalls/ask.h"
#include "client/stalls/print.h"
#include "client/stalls/spikes.h"
#include "client/stalls/summary.h"
#include "common/base/text.h"

#define DEFAULT_WITHIN_NS (20 * NSEC_PER_USEC)

static uint64_t within_ns(const struct cli_options *options)
{
	return options->has_within ? options->within_ns : DEFAULT_WITHIN_NS;
}

static int check_usage(const struct cli_options *options, struct error *error)
{
	if (!options->at == !options->spikes)
		return fail(error, -EINVAL,
			    "give either one stall, as in --cpu 3 --at 03:10:07.123004 --took 40us, or a "
			    "file of them with --spikes");
	if (streq(options->spikes, "-") && streq(options->from, "-"))
		return fail(error, -EINVAL, "only one of --spikes and --from can be standard input");
	return 0;
}

static int read_source_times(const struct cli_options *options, struct backend *backend,
			     struct source_times *ret, struct error *error)
{
	AUTO(json) status = NULL;
	int r = options->db ? backend_ask(backend, "Status", NULL, &status, error) : 0;

	ret->now_usec = backend_now_usec(backend);
	if (options->db || options->from)
		ret->boot_usec = json_number(json_get(status, "host_facts"), "boot_usec");
	else
		ret->boot_usec = ret->now_usec - clock_ns(CLOCK_BOOTTIME) / NSEC_PER_USEC;
	return r;
}

static json_object *make_request(const struct cli_options *options, const struct spikes *spikes)
{
	json_object *request = json_new_object();

	if (options->cpu)
		json_set_text(request, "cpu", options->cpu);
	if (options->isolated)
		json_set_bool(request, "isolated", true);
	json_object_object_foreach (options->filters, key, lists)
		json_set(request, key, json_object_get(lists));
	json_set_text(request, "clock", spikes->clock.name);
	json_set_number(request, "within_ns", within_ns(options));
	return request;
}

static void summarize(json_object *answer)
{
	AUTO(stall_summary) summary = stall_summary_new();

	JSON_FOREACH (row, json_get(answer, "rows"))
		stall_summary_add(summary, row);
	stall_summary_record(summary, answer);
}

/* A stall that was logged to the millisecond would else be called quiet, for a moment just before it. */
static char *doubt_times(const struct cli_options *options, const struct spikes *spikes)
{
	struct label step = format_duration(spikes->step_ns);

	if (spikes->step_ns <= MAX(within_ns(options), NSEC_PER_USEC))
		return NULL;
	return xasprintf("The time is given only to %s, so the stall may lie outside what was looked at; "
			 "--within %.*s%s takes in all of it.",
			 step.text, (int)strcspn(step.text, " "), step.text, strchr(step.text, ' ') + 1);
}

static void add_note(const struct cli_options *options, json_object *answer, const char *note)
{
	if (options->json)
		json_push_text(json_get(json_get(answer, "coverage"), "notes"), "%s", note);
	else if (options->csv)
		(void)fprintf(stderr, "ipictl: %s\n", note);
	else
		puts(note);
}

static void print_summary(json_object *answer, size_t n_stalls)
{
	json_object *rows = json_get(answer, "rows");
	AUTO(string) states = stall_states_text(answer);
	uint64_t took_ns = 0, explained_ns = 0;

	JSON_FOREACH (row, rows) {
		took_ns += json_number(row, "took_ns");
		explained_ns += json_get(row, "took_ns") ? json_number(row, "explained_ns") : 0;
	}
	stall_print_causes(answer, "STALLS");
	printf("%zu stall%s", n_stalls, plural(n_stalls));
	if (json_length(rows) > n_stalls)
		printf(", looked for on several CPUs, so %zu answers", json_length(rows));
	printf(": %s.", states);
	if (took_ns && json_length(rows) == n_stalls)
		printf(" Of their %s, %s (%s) is explained.", format_duration(took_ns).text,
		       format_duration(explained_ns).text, format_share(explained_ns, took_ns).text);
	putchar('\n');
}

static void print(const struct cli_options *options, json_object *answer, size_t n_stalls)
{
	JSON_FOREACH (row, json_get(answer, "rows")) {
		stall_print(row, options->spikes);
		if (options->spikes)
			putchar('\n');
	}
	if (options->spikes)
		print_summary(answer, n_stalls);
}

static int run(const struct cli_options *options, struct error *error)
{
	AUTO(backend) backend = NULL;
	AUTO(spikes) spikes = NULL;
	AUTO(json) answer = NULL;
	struct source_times source;
	int r;

	if ((r = check_usage(options, error)) < 0 || (r = backend_open(options, &backend, error)) < 0 ||
	    (r = read_source_times(options, backend, &source, error)) < 0 ||
	    (r = spikes_read(options, &source, &spikes, error)) < 0)
		return r;

	AUTO(json) request = make_request(options, spikes);
	AUTO(string) doubt = doubt_times(options, spikes);

	if ((r = stalls_ask(backend, request, spikes->stalls, spikes->count, &answer, error)) < 0)
		return r;
	summarize(answer);
	if (!options->json && !options->csv)
		print(options, answer, spikes->count);
	if (doubt)
		add_note(options, answer, doubt);
	if (spikes->from_cyclictest)
		add_note(options, answer,
			 "A thread that wakes up can wait behind the task that has the CPU. "
			 "ipid does not see that wait, so it is not explained.");
	if (options->json || options->csv)
		render_rows(options, answer, NULL);
	return 0;
}

const struct verb verb_explain = {
	.name = "explain",
	.summary = "What had the CPU during a stall, and what is left unexplained",
	.takes = TAKES_CPUS | TAKES_STALLS | TAKES_FORMAT | TAKES_SOURCE,
	.run = run,
	.examples = {
		{ "--cpu 3 --at 03:10:07.123004 --took 40us", "who took those 40 us" },
		{ "--cpu 3 --spikes stalls.log", "each stall of a log, and a summary by cause" },
		{ "--vm web1 --vcpu 0 --at 03:10:07.123004 --took 40us", "the same, for a stall in a virtual machine" },
		{ "--from trace.dat --cpu 2 --at 81.204518 --within 1ms", "all within 1 ms of a moment in a capture" },
	},
};
