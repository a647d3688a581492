// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/qualify/judge.h"

#include "client/render/verdict.h"
#include "client/stalls/print.h"
#include "common/base/text.h"

/* Why the run cannot pass, however short its gaps; or NULL. */
static const char *doubt_run(json_object *answer)
{
	if (json_flag(answer, "cut_short"))
		return "the run was cut short";
	if (json_get(answer, "failure"))
		return "ipid did not answer throughout";
	if (!json_flag(json_get(answer, "coverage"), "complete"))
		return "coverage is incomplete";
	return NULL;
}

static void add_gaps(char **text, const struct budget *limit, json_object *answer)
{
	uint64_t gaps = json_number(answer, "gaps"), max_ns = json_number(answer, "max_ns");
	struct label threshold = format_duration(json_number(answer, "threshold_ns"));

	if (gaps)
		append(text, "%" PRIu64 " gap%s of %s or more, the longest %s", gaps, plural(gaps),
		       threshold.text, format_duration(max_ns).text);
	else
		append(text, "no gap of %s or more", threshold.text);
	if (limit->given)
		append(text, " (%s %s)", max_ns > limit->max ? "over the limit of" : "limit",
		       format_duration(limit->max).text);
	else if (gaps)
		append(text, " (no limit was set)");
}

/* The verdict rests on the longest gap. Whoever took most of all gaps together may be someone else. */
static void add_blame(char **text, json_object *answer)
{
	json_object *longest = json_object_array_get_idx(json_get(answer, "worst"), 0);
	json_object *costliest = json_object_array_get_idx(json_get(answer, "causes"), 0);
	uint64_t gaps_ns = json_number(answer, "gaps_ns");
	const char *culprit = NULL;

	if (json_number(longest, "took_ns") == json_number(answer, "max_ns"))
		culprit = json_text(longest, "culprit");
	if (culprit)
		append(text, ", with %s (%s) as its culprit", culprit,
		       json_text(longest, "cause") ?: CAUSE_UNKNOWN);
	if (gaps_ns)
		append(text, "; %s of the time in gaps is explained",
		       format_share(json_number(answer, "explained_ns"), gaps_ns).text);
	if (json_number(costliest, "stolen_ns") &&
	    !(culprit && streq(culprit, json_text(costliest, "culprit"))))
		append(text, ", and %s (%s) took %s", json_text(costliest, "culprit") ?: "an unknown sender",
		       json_text(costliest, "cause") ?: CAUSE_UNKNOWN,
		       format_share(json_number(costliest, "stolen_ns"), gaps_ns).text);
}

static void add_notes(json_object *answer)
{
	json_object *notes = json_get(json_get(answer, "coverage"), "notes");
	uint64_t skipped = json_number(answer, "not_examined"),
		 not_kept = json_number(json_get(answer, "states"), "not-kept");

	if (json_get(answer, "failure"))
		json_push_text(notes, "A question failed: %s.", json_text(answer, "failure"));
	if (skipped)
		json_push_text(notes, "%" PRIu64 " gap%s counted but not examined%s.", skipped,
			       skipped == 1 ? " was" : "s were",
			       json_get(answer, "failure")
				       ? ""
				       : ", as there were too many; a higher --threshold gives fewer");
	if (not_kept)
		json_push_text(notes, "For %" PRIu64 " gap%s, not every hit was kept.", not_kept,
			       plural(not_kept));
}

/* The spinner measures the gaps itself, so one that is too long settles it, whatever ipid missed. */
int qualify_judge(const struct budget *limit, json_object *answer)
{
	bool is_over = limit->given && json_number(answer, "max_ns") > limit->max;
	const char *doubt = doubt_run(answer);
	enum verdict verdict = doubt ? VERDICT_UNKNOWN : VERDICT_OK;

	if (is_over)
		verdict = VERDICT_OVER;

	AUTO(string) summary = xasprintf("%s: %s%s", verdicts[verdict].label, doubt ?: "", doubt ? "; " : "");

	add_gaps(&summary, limit, answer);
	add_blame(&summary, answer);
	add_notes(answer);
	json_set_text(answer, "verdict", verdicts[verdict].key);
	json_set_text(answer, "summary", summary);
	json_set_known(answer, "max_single_ns", limit->given, limit->max);
	return (int)verdict;
}
