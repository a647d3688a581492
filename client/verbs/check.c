// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl check: a gate for CI and monitoring. It passes only what it has seen in full. */
#include <sys/wait.h>
#include <unistd.h>

#include "client/backend/request.h"
#include "client/backend/watched_command.h"
#include "client/render/render.h"
#include "common/base/rows.h"
#include "common/base/text.h"
#include "common/base/times.h"

/* Also the exit status, as for a monitoring plugin. */
enum verdict {
	VERDICT_OK = 0,
	VERDICT_OVER = 2,
	VERDICT_UNKNOWN = 3,
};

static const struct {
	const char *key, *label;
} verdicts[] = {
	[VERDICT_OK] = { "ok", "OK" },
	[VERDICT_OVER] = { "over", "CRITICAL" },
	[VERDICT_UNKNOWN] = { "unknown", "UNKNOWN" },
};

static const struct {
	const char *key, *one, *many;
} measures[N_BUDGETS] = {
	[BUDGET_HITS] = { "hits", "hit", "hits" },
	[BUDGET_IPIS] = { "ipis", "IPI", "IPIs" },
	[BUDGET_STOLEN] = { "stolen_ns", "stolen", "stolen" },
};

struct check {
	const struct cli_options *options;
	/* NULL without a command. */
	const struct watched_command *command;
	json_object *answer;
	uint64_t totals[N_BUDGETS];
	/* False where there are hits and none of them has this measure. */
	bool known[N_BUDGETS];
	uint64_t unmeasured;
};

static void add_up(struct check *check, json_object *rows)
{
	for (size_t i = 0; i < N_BUDGETS; i++)
		check->known[i] = rows_count(rows) == 0;
	for (size_t index = 0; index < rows_count(rows); index++) {
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < N_BUDGETS; i++) {
			check->totals[i] += json_number(row, measures[i].key);
			check->known[i] |= json_get(row, measures[i].key) != NULL;
		}
	}
}

/* The request becomes one for all hits in the very window that was answered. */
static void pin_request(const struct check *check, json_object *request)
{
	json_object_object_del(request, "by");
	json_object_object_del(request, "sort");
	json_object_object_del(request, "limit");
	json_set_number(request, "since_usec", json_number(check->answer, "since_usec"));
	json_set_number(request, "until_usec", json_number(check->answer, "until_usec"));
}

/* The budget is for all rows, however few are shown. A row for each CPU has the same sums. */
static int add_up_by_cpu(struct check *check, struct backend *backend, json_object *request,
			 struct error *error)
{
	AUTO(json) by_cpu = NULL;

	pin_request(check, request);
	json_push_text(json_set(request, "by", json_new_array()), "cpu");

	int r = backend_ask(backend, "Top", request, &by_cpu, error);

	if (r < 0)
		return r;
	add_up(check, json_get(by_cpu, "rows"));
	if (!json_flag(json_get(by_cpu, "coverage"), "complete") &&
	    json_flag(json_get(check->answer, "coverage"), "complete"))
		json_set(check->answer, "coverage", json_object_get(json_get(by_cpu, "coverage")));
	return 0;
}

static int count_unmeasured(struct check *check, struct backend *backend, json_object *request,
			    struct error *error)
{
	AUTO(json) histogram = NULL;

	pin_request(check, request);
	json_set_text(request, "of", "stolen");

	int r = backend_ask(backend, "Histogram", request, &histogram, error);

	check->unmeasured = json_number(histogram, "unmeasured");
	return r;
}

static int gather(struct check *check, struct backend *backend, struct error *error)
{
	AUTO(json) request = NULL;
	int r = request_build(check->options, backend_now_usec(backend), &request, error);

	if (r < 0)
		return r;
	if (check->command)
		json_set_number(request, "since_usec", check->command->since_usec);
	if ((r = backend_ask_lazy(backend, "Top", request, &check->answer, error)) < 0)
		return r;
	if (!json_flag(check->answer, "truncated"))
		add_up(check, json_get(check->answer, "rows"));
	else if ((r = add_up_by_cpu(check, backend, request, error)) < 0)
		return r;
	return check->options->budgets[BUDGET_STOLEN].given ? count_unmeasured(check, backend, request, error)
							    : 0;
}

static bool is_over(const struct check *check)
{
	for (size_t i = 0; i < N_BUDGETS; i++)
		if (check->options->budgets[i].given && check->totals[i] > check->options->budgets[i].max)
			return true;
	return false;
}

/* Why the counts say nothing about the command, whatever they are; or NULL. */
static char *doubt_command(const struct check *check)
{
	const struct watched_command *command = check->command;

	if (!command)
		return NULL;
	if (WIFSIGNALED(command->status))
		return xasprintf("the command was ended by a signal (%s)",
				 strsignal(WTERMSIG(command->status)));
	if (WEXITSTATUS(command->status))
		return xasprintf("the command failed with status %d", WEXITSTATUS(command->status));
	if (command->clock_stepped)
		return xstrdup("the clock was set while the command ran");
	if (is_over(check) && json_number(check->answer, "since_usec") < command->since_usec)
		return xstrdup("the command's start is no longer on record to the second, so earlier hits "
			       "count too");
	return NULL;
}

/* Why the counts may be too low; or NULL. */
static char *doubt_counts(const struct check *check)
{
	json_object *coverage = json_get(check->answer, "coverage");

	if (!json_flag(coverage, "complete"))
		return xstrdup("coverage is incomplete");
	if (json_number(coverage, "observed_usec") == 0)
		return xstrdup("the window is empty");
	if (check->unmeasured)
		return xasprintf("the time of %" PRIu64 " hit%s was not measured", check->unmeasured,
				 plural(check->unmeasured));
	return NULL;
}

static struct label format_amount(size_t measure, uint64_t amount)
{
	struct label label;

	if (measure == BUDGET_STOLEN)
		return format_duration(amount);
	(void)snprintf(label.text, sizeof(label.text), "%" PRIu64, amount);
	return label;
}

/* Monitoring shows only the first line, so that has to say what the verdict is not about. */
static void add_unjudged(char **summary, json_object *coverage)
{
	uint64_t others = json_number(coverage, "other_interruptions");
	uint64_t untraced = json_number(coverage, "untraced_interrupts");

	if (others)
		append(summary, "; %" PRIu64 " other interruption%s not judged without --all", others,
		       plural(others));
	else if (untraced && !json_flag(coverage, "all"))
		append(summary, "; %" PRIu64 " other interrupt%s not seen by ipid", untraced,
		       plural(untraced));
}

static char *summarize(const struct check *check, enum verdict verdict, const char *doubt)
{
	char *text = xasprintf("%s: %s%s", verdicts[verdict].label, doubt ?: "", doubt ? "; " : "");

	for (size_t i = 0; i < N_BUDGETS; i++) {
		const struct budget *budget = &check->options->budgets[i];

		if (!check->known[i] && !budget->given)
			continue;
		append(&text, "%s%s %s", i ? ", " : "",
		       check->known[i] ? format_amount(i, check->totals[i]).text : "unknown",
		       check->totals[i] == 1 ? measures[i].one : measures[i].many);
		if (budget->given)
			append(&text, " (%s %s)",
			       check->totals[i] > budget->max ? "over the budget of" : "budget",
			       format_amount(i, budget->max).text);
	}
	add_unjudged(&text, json_get(check->answer, "coverage"));
	return text;
}

/* Monitoring systems graph what follows a bar on the first line. */
static void print_first_line(const struct check *check, const char *summary)
{
	bool for_monitoring = !check->command && !isatty(STDOUT_FILENO);

	printf("%s%s", summary, for_monitoring ? " |" : "");
	for (size_t i = 0; for_monitoring && i < N_BUDGETS; i++) {
		const struct budget *budget = &check->options->budgets[i];

		if (check->known[i])
			printf(" %s=%" PRIu64, measures[i].key, check->totals[i]);
		if (check->known[i] && budget->given)
			printf(";;%" PRIu64, budget->max);
	}
	putchar('\n');
}

static void record(const struct check *check, enum verdict verdict, const char *summary)
{
	json_set_text(check->answer, "verdict", verdicts[verdict].key);
	json_set_text(check->answer, "summary", summary);
	for (size_t i = 0; i < N_BUDGETS; i++) {
		AUTO(string) max_key = xasprintf("max_%s", measures[i].key);

		json_set_known(check->answer, measures[i].key, check->known[i], check->totals[i]);
		json_set_known(check->answer, max_key, check->options->budgets[i].given,
			       check->options->budgets[i].max);
	}

	int status = check->command ? check->command->status : 0;

	json_set_known(check->answer, "command_status", check->command,
		       (uint64_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)));
}

/* Counts that are over the budget settle it even if they may be too low. */
static enum verdict judge(const struct check *check, char **ret_doubt)
{
	if ((*ret_doubt = doubt_command(check)))
		return VERDICT_UNKNOWN;
	if (is_over(check))
		return VERDICT_OVER;
	*ret_doubt = doubt_counts(check);
	return *ret_doubt ? VERDICT_UNKNOWN : VERDICT_OK;
}

static enum verdict report(const struct check *check)
{
	const struct cli_options *options = check->options;
	AUTO(string) doubt = NULL;
	enum verdict verdict = judge(check, &doubt);
	AUTO(string) summary = summarize(check, verdict, doubt);
	struct view view = { .if_empty = "no hits" };

	record(check, verdict, summary);
	if (options->csv)
		(void)fprintf(stderr, "ipictl: %s\n", summary);
	else if (!options->json)
		print_first_line(check, summary);
	view_add_groups(&view, options, check->answer);
	render_rows(options, check->answer, &view);
	return verdict;
}

static int check_usage(const struct cli_options *options, struct error *error)
{
	if (!(options->given & TAKES_BUDGET))
		return fail(error, -EINVAL,
			    "check needs a budget: --max-hits N, --max-ipis N or --max-stolen TIME");
	if (options->command && (options->db || options->from || (options->given & TAKES_WINDOW)))
		return fail(error, -EINVAL,
			    "a command is its own window on this machine; leave out --since, --until, --db "
			    "and --from");
	return 0;
}

static int run(const struct cli_options *options, struct error *error)
{
	struct watched_command command = { 0 };
	struct check check = { .options = options, .command = options->command ? &command : NULL };
	int r = check_usage(options, error);

	if (r < 0)
		return r;
	r = options->command ? watched_command_run(options, &command, error)
			     : backend_open(options, &command.backend, error);
	if (r == 0 && (r = gather(&check, command.backend, error)) == 0)
		r = (int)report(&check);
	json_object_put(check.answer);
	backend_free(command.backend);
	return r;
}

const struct verb verb_check = {
	.name = "check",
	.summary = "Whether the hits stay within a budget; exits with 0, 2 (over it) or 3 (cannot tell)",
	.operands = "[-- COMMAND...]",
	.error_status = VERDICT_UNKNOWN,
	.takes = TAKES_QUERY | TAKES_SCOPE | TAKES_FILTERS | TAKES_GROUPING | TAKES_BUDGET | TAKES_COMMAND,
	.run = run,
	.examples = {
		{ "--isolated --max-ipis 0 -- ./latency-test", "fail if any IPI comes while the test runs" },
		{ "--all --cpu 3 --max-stolen 50us -- ./latency-test", "judge ticks, IRQs and stray tasks too" },
		{ "--cpu 2 --since 5min --max-stolen 100us", "a probe for Nagios or Icinga" },
		{ "--from trace.dat --max-hits 10", "judge a capture" },
	},
};
