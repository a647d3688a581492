// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl check: a gate for CI and monitoring. It passes only what it has seen in full. */
#include <sys/wait.h>
#include <unistd.h>

#include "client/backend/request.h"
#include "client/backend/watched_command.h"
#include "client/render/render.h"
#include "client/render/verdict.h"
#include "common/base/rows.h"
#include "common/base/text.h"
#include "common/base/times.h"

static const struct {
	/* Of a row and of the answer; of its budget in the answer. */
	const char *key, *budget_key;
	const char *one, *many;
	bool is_time;
	/* The first line has it even without a budget. */
	bool is_always_shown;
} measures[N_BUDGETS] = {
	[BUDGET_HITS] = { "hits", "max_hits", "hit", "hits", false, true },
	[BUDGET_IPIS] = { "ipis", "max_ipis", "IPI", "IPIs", false, true },
	[BUDGET_STOLEN] = { "stolen_ns", "max_stolen_ns", "stolen", "stolen", true, true },
	[BUDGET_SINGLE] = { "max_ns", "max_single_ns", "at the longest", "at the longest", true, false },
	[BUDGET_INTERRUPTS] = { "interrupts", "max_interrupts", "interrupt", "interrupts", false, false },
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
	/* Hits while the command ran that are outside the answer's window. */
	uint64_t skipped_hits;
	/* The sums are over the budget only with a stored second that holds a skipped part too. */
	bool end_is_blurred;
};

static void add_up(struct check *check, json_object *rows)
{
	for (size_t i = 0; i < N_BUDGETS; i++) {
		check->totals[i] = 0;
		check->known[i] = rows_count(rows) == 0;
	}
	for (size_t index = 0; index < rows_count(rows); index++) {
		AUTO(json) row = rows_get(rows, index);

		for (size_t i = 0; i < N_BUDGETS; i++) {
			uint64_t amount = json_number(row, measures[i].key);

			check->totals[i] = i == BUDGET_SINGLE ? MAX(check->totals[i], amount)
							      : check->totals[i] + amount;
			check->known[i] |= json_get(row, measures[i].key) != NULL;
		}
	}
}

/* A copy that keeps the filters, and asks for all hits in this window. */
static json_object *request_for_all(json_object *request, uint64_t since_usec, uint64_t until_usec)
{
	json_object *pinned = json_copy(request);

	json_object_object_del(pinned, "by");
	json_object_object_del(pinned, "sort");
	json_object_object_del(pinned, "limit");
	json_set_number(pinned, "since_usec", since_usec);
	json_set_number(pinned, "until_usec", until_usec);
	return pinned;
}

static json_object *pin_request(const struct check *check, json_object *request)
{
	return request_for_all(request, json_number(check->answer, "since_usec"),
			       json_number(check->answer, "until_usec"));
}

static int ask_by_cpu(struct backend *backend, json_object *request, json_object **ret, struct error *error)
{
	json_push_text(json_set(request, "by", json_new_array()), "cpu");
	return backend_ask(backend, "Top", request, ret, error);
}

/* The budget is for all rows, however few are shown. A row for each CPU has the same sums. */
static int add_up_by_cpu(struct check *check, struct backend *backend, json_object *request,
			 struct error *error)
{
	AUTO(json) pinned = pin_request(check, request);
	AUTO(json) by_cpu = NULL;
	int r = ask_by_cpu(backend, pinned, &by_cpu, error);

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
	AUTO(json) pinned = pin_request(check, request);
	AUTO(json) histogram = NULL;

	json_set_text(pinned, "of", "stolen");

	int r = backend_ask(backend, "Histogram", pinned, &histogram, error);

	check->unmeasured = json_number(histogram, "unmeasured");
	return r;
}

static bool is_over(const struct check *check)
{
	for (size_t i = 0; i < N_BUDGETS; i++)
		if (check->options->budgets[i].given && check->totals[i] > check->options->budgets[i].max)
			return true;
	return false;
}

static bool skips(const struct cli_options *options)
{
	return options->skip_start_ns || options->skip_end_ns;
}

static int ask(struct check *check, struct backend *backend, json_object *request, struct error *error)
{
	json_object_put(TAKE(check->answer));

	int r = backend_ask_lazy(backend, "Top", request, &check->answer, error);

	if (r < 0)
		return r;
	if (json_flag(check->answer, "truncated"))
		return add_up_by_cpu(check, backend, request, error);
	add_up(check, json_get(check->answer, "rows"));
	return 0;
}

static int count_skipped(struct check *check, struct backend *backend, json_object *request,
			 struct error *error)
{
	const struct watched_command *command = check->command;
	AUTO(json) whole =
		request_for_all(request, MIN(command->started_usec, json_number(check->answer, "since_usec")),
				MAX(command->ended_usec, json_number(check->answer, "until_usec")));
	AUTO(json) by_cpu = NULL;
	uint64_t hits = 0;
	int r = ask_by_cpu(backend, whole, &by_cpu, error);

	JSON_FOREACH (row, json_get(by_cpu, "rows"))
		hits += json_number(row, "hits");
	check->skipped_hits = hits - MIN(hits, check->totals[BUDGET_HITS]);
	return r;
}

/* It is before the start of judging if the command was too short. */
static uint64_t end_of_judging(const struct check *check)
{
	uint64_t ended_usec = check->command->ended_usec;

	return ended_usec - MIN(ended_usec, check->options->skip_end_ns / NSEC_PER_USEC);
}

/*
 * The window is exact where single hits cover its end, and else takes in the rest of that second. A pass
 * holds all the more then. A failure holds only if it does without that second too.
 */
static int ask_between_skips(struct check *check, struct backend *backend, json_object *request,
			     struct error *error)
{
	uint64_t until_usec = end_of_judging(check);
	uint64_t since_usec = MIN(check->command->since_usec, check->command->ended_usec);

	until_usec = MAX(since_usec, until_usec);
	json_set_number(request, "since_usec", since_usec);
	json_set_number(request, "until_usec", until_usec);
	json_set_bool(request, "exact", true);

	int r = ask(check, backend, request, error);

	if (r == 0 && check->options->skip_end_ns && is_over(check) &&
	    json_number(check->answer, "until_usec") > until_usec) {
		json_set_number(request, "until_usec",
				MAX(since_usec, until_usec - until_usec % USEC_PER_SEC));
		r = ask(check, backend, request, error);
		check->end_is_blurred =
			!is_over(check) || json_number(check->answer, "until_usec") > until_usec;
	}
	return r ?: count_skipped(check, backend, request, error);
}

static int gather(struct check *check, struct backend *backend, struct error *error)
{
	const struct cli_options *options = check->options;
	AUTO(json) request = NULL;
	int r = request_build(options, backend_now_usec(backend), &request, error);

	if (r < 0)
		return r;
	if (check->command)
		json_set_number(request, "since_usec", check->command->since_usec);
	r = check->command && skips(options) ? ask_between_skips(check, backend, request, error)
					     : ask(check, backend, request, error);
	if (r == 0 && (options->budgets[BUDGET_STOLEN].given || options->budgets[BUDGET_SINGLE].given))
		r = count_unmeasured(check, backend, request, error);
	return r;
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
	if (skips(check->options) && end_of_judging(check) <= command->since_usec)
		return xasprintf(
			"the command ran for %s, and all of that is skipped",
			format_duration((command->ended_usec - command->started_usec) * NSEC_PER_USEC).text);
	if (check->end_is_blurred)
		return xstrdup(
			"hits just before the skipped end are on record only together with those in it; "
			"add 1 s to --skip-end");
	if (is_over(check) && json_number(check->answer, "since_usec") < command->since_usec)
		return xstrdup("the command's start is no longer on record to the second, so earlier hits "
			       "count too");
	return NULL;
}

/* Why the counts may be too low; or NULL. */
static char *doubt_counts(const struct check *check)
{
	json_object *coverage = json_get(check->answer, "coverage");

	if (json_get(check->answer, "unmatchable"))
		return xstrdup("a filter can match nothing");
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

	if (measures[measure].is_time)
		return format_duration(amount);
	(void)snprintf(label.text, sizeof(label.text), "%" PRIu64, amount);
	return label;
}

static bool is_shown(const struct check *check, size_t measure)
{
	return check->options->budgets[measure].given ||
	       (measures[measure].is_always_shown && check->known[measure]);
}

/* As the answer's window has it, which can be wider than was asked. */
static uint64_t skipped_start_ns(const struct check *check)
{
	uint64_t since_usec = json_number(check->answer, "since_usec");

	return (since_usec - MIN(since_usec, check->command->started_usec)) * NSEC_PER_USEC;
}

static uint64_t skipped_end_ns(const struct check *check)
{
	uint64_t ended_usec = check->command->ended_usec;

	return (ended_usec - MIN(ended_usec, json_number(check->answer, "until_usec"))) * NSEC_PER_USEC;
}

static void add_skipped(char **summary, const struct check *check)
{
	const struct cli_options *options = check->options;

	append(summary, "; %" PRIu64 " hit%s skipped in", check->skipped_hits, plural(check->skipped_hits));
	if (options->skip_start_ns)
		append(summary, " the first %s%s", format_duration(skipped_start_ns(check)).text,
		       options->skip_end_ns ? " and" : "");
	if (options->skip_end_ns)
		append(summary, " the last %s", format_duration(skipped_end_ns(check)).text);
}

/* Monitoring shows only the first line, so that has to say what the verdict is not about. */
static void add_unjudged(char **summary, const struct check *check)
{
	json_object *coverage = json_get(check->answer, "coverage");
	json_object *unseen = json_get(coverage, "unseen_kinds");
	uint64_t ignored = json_number(coverage, "ignored_hits");
	uint64_t others = json_number(coverage, "other_interruptions");
	uint64_t untraced = json_number(coverage, "untraced_interrupts");

	if (check->command && skips(check->options))
		add_skipped(summary, check);
	if (json_get(coverage, "ignored_hits"))
		append(summary, "; %" PRIu64 " hit%s ignored", ignored, plural(ignored));
	for (size_t i = 0; i < json_length(unseen); i++)
		append(summary, "%s%s", i ? ", " : "; no events to judge for ",
		       json_object_get_string(json_object_array_get_idx(unseen, i)));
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

		if (!is_shown(check, i))
			continue;
		append(&text, "%s%s %s", i ? ", " : "",
		       check->known[i] ? format_amount(i, check->totals[i]).text : "unknown",
		       check->totals[i] == 1 ? measures[i].one : measures[i].many);
		if (budget->given)
			append(&text, " (%s %s)",
			       check->totals[i] > budget->max ? "over the budget of" : "budget",
			       format_amount(i, budget->max).text);
	}
	add_unjudged(&text, check);
	return text;
}

/* Monitoring systems graph what follows a bar on the first line. */
static void print_first_line(const struct check *check, const char *summary)
{
	bool for_monitoring = !check->command && !isatty(STDOUT_FILENO);

	printf("%s%s", summary, for_monitoring ? " |" : "");
	for (size_t i = 0; for_monitoring && i < N_BUDGETS; i++) {
		const struct budget *budget = &check->options->budgets[i];

		if (!check->known[i] || !is_shown(check, i))
			continue;
		printf(" %s=%" PRIu64, measures[i].key, check->totals[i]);
		if (budget->given)
			printf(";;%" PRIu64, budget->max);
	}
	putchar('\n');
}

static void record(const struct check *check, enum verdict verdict, const char *summary)
{
	json_set_text(check->answer, "verdict", verdicts[verdict].key);
	json_set_text(check->answer, "summary", summary);
	for (size_t i = 0; i < N_BUDGETS; i++) {
		json_set_known(check->answer, measures[i].key, check->known[i], check->totals[i]);
		json_set_known(check->answer, measures[i].budget_key, check->options->budgets[i].given,
			       check->options->budgets[i].max);
	}

	int status = check->command ? check->command->status : 0;

	json_set_known(check->answer, "command_status", check->command,
		       (uint64_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)));

	bool skipped = check->command && skips(check->options);

	json_set_known(check->answer, "skipped_hits", skipped, check->skipped_hits);
	json_set_known(check->answer, "skipped_start_ns", skipped, skipped ? skipped_start_ns(check) : 0);
	json_set_known(check->answer, "skipped_end_ns", skipped, skipped ? skipped_end_ns(check) : 0);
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
	struct cli_options shown = *options;
	struct view view = { .if_empty = "no hits" };

	record(check, verdict, summary);
	if (options->csv)
		(void)fprintf(stderr, "ipictl: %s\n", summary);
	else if (!options->json)
		print_first_line(check, summary);
	/* Then the last line gives the window's times, as it does not reach up to now. */
	shown.until = skips(options) ? "" : options->until;
	view_add_groups(&view, options, check->answer);
	render_rows(&shown, check->answer, &view);
	return verdict;
}

static int check_usage(const struct cli_options *options, struct error *error)
{
	if (!(options->given & TAKES_BUDGET))
		return fail(error, -EINVAL,
			    "check needs a budget: --max-hits, --max-ipis, --max-interrupts, --max-stolen or "
			    "--max-single");
	if ((options->given & TAKES_COMMAND) && !options->command)
		return fail(error, -EINVAL,
			    "--skip-start and --skip-end are for a command; narrow a window with --since and "
			    "--until");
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
		{ "--isolated --max-ipis 0 --skip-start 1s --skip-end 500ms -- ./latency-test", "fail if any IPI comes between the test's start-up and its exit" },
		{ "--all --cpu 3 --max-single 20us -- ./latency-test", "judge ticks, IRQs and stray tasks too" },
		{ "--cpu 2 --since 5min --max-stolen 100us", "a probe for Nagios or Icinga" },
		{ "--from trace.dat --max-hits 10", "judge a capture" },
	},
};
