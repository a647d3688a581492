// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/check/report.h"

#include <sys/wait.h>
#include <unistd.h>

#include "client/render/render.h"
#include "common/base/text.h"
#include "common/base/times.h"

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
	if (check_skips(check->options) && check_end_of_judging(check) <= command->since_usec)
		return xasprintf(
			"the command ran for %s, and all of that is skipped",
			format_duration((command->ended_usec - command->started_usec) * NSEC_PER_USEC).text);
	if (check->end_is_blurred)
		return xstrdup(
			"hits just before the skipped end are on record only together with those in it; "
			"add 1 s to --skip-end");
	if (check_is_over(check) && json_number(check->answer, "since_usec") < command->since_usec)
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
	if (json_flag(coverage, "vcpus_may_be_elsewhere"))
		return xstrdup(
			"a virtual CPU may have run on a CPU that is not watched or is left out, so name its "
			"CPUs with --cpu");
	if (check->victim_is_unseen)
		return xstrdup("no hit on record shows that virtual machine or pod on these CPUs; check its "
			       "name, or "
			       "judge the CPUs with --cpu alone");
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

	if (budget_measures[measure].is_time)
		return format_duration(amount);
	(void)snprintf(label.text, sizeof(label.text), "%" PRIu64, amount);
	return label;
}

static bool is_shown(const struct check *check, size_t measure)
{
	return check->options->budgets[measure].given ||
	       (budget_measures[measure].is_always_shown && check->known[measure]);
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

	if (check->command && check_skips(check->options))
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
		       check->totals[i] == 1 ? budget_measures[i].one : budget_measures[i].many);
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
		printf(" %s=%" PRIu64, budget_measures[i].key, check->totals[i]);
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
		json_set_known(check->answer, budget_measures[i].key, check->known[i], check->totals[i]);
		json_set_known(check->answer, budget_measures[i].budget_key, check->options->budgets[i].given,
			       check->options->budgets[i].max);
	}

	int status = check->command ? check->command->status : 0;

	json_set_known(check->answer, "command_status", check->command,
		       (uint64_t)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)));

	bool skipped = check->command && check_skips(check->options);

	json_set_known(check->answer, "skipped_hits", skipped, check->skipped_hits);
	json_set_known(check->answer, "skipped_start_ns", skipped, skipped ? skipped_start_ns(check) : 0);
	json_set_known(check->answer, "skipped_end_ns", skipped, skipped ? skipped_end_ns(check) : 0);
}

/* Counts that are over the budget settle it even if they may be too low. */
static enum verdict judge(const struct check *check, char **ret_doubt)
{
	if ((*ret_doubt = doubt_command(check)))
		return VERDICT_UNKNOWN;
	if (check_is_over(check))
		return VERDICT_OVER;
	*ret_doubt = doubt_counts(check);
	return *ret_doubt ? VERDICT_UNKNOWN : VERDICT_OK;
}

enum verdict check_report(const struct check *check)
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
	shown.until = check_skips(options) ? "" : options->until;
	view_add_groups(&view, options, check->answer);
	render_rows(&shown, check->answer, &view);
	return verdict;
}
