// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/fleet/fleet.h"

#include "client/fleet/coverage.h"
#include "client/fleet/merge.h"
#include "client/fleet/question.h"
#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/base/times.h"

#define WAITING_ITEMS_MAX 100

struct fleet {
	const struct cli_options *options;
	struct found_files files;
	struct hosts *hosts;
};

/* One question on its way through the hosts. */
struct round {
	const struct merge_ops *ops;
	struct merge merge;
	struct fleet_coverage *coverage;
	/* NULL until a file has answered. */
	struct merged_rows *merged;
	json_object *answer;
	uint64_t n_unlisted_items;
	/* Of the first file that did not answer. */
	int failure;
	struct error reason;
	size_t n_failures;
};

void fleet_free(struct fleet *fleet)
{
	if (!fleet)
		return;
	hosts_free(fleet->hosts);
	found_files_clear(&fleet->files);
	free(fleet);
}

DEFINE_AUTO(fleet, fleet_free);

static bool matches(const struct globs *globs, const struct host *host)
{
	return globs_match(globs, host->name) || globs_match(globs, host->plain_name);
}

/* A file that cannot be read may be any host's, so only --ignore-host leaves it out. */
static bool is_chosen(const struct fleet *fleet, const struct host *host)
{
	const struct globs *only = &fleet->options->hosts;

	return (!only->count || matches(only, host) || host->newest->failure) &&
	       !matches(&fleet->options->ignored_hosts, host);
}

/* Of the first glob that fits no host; or NULL. */
static char *describe_unmatchable(const struct hosts *hosts, const struct globs *globs, const char *option)
{
	for (size_t i = 0; i < globs->count; i++) {
		struct suggestion nearest = { .word = globs->patterns[i] };
		struct error text;
		size_t n = 0;

		while (n < hosts->count && !matches(&(struct globs){ &globs->patterns[i], 1 }, &hosts->at[n]))
			n++;
		if (n < hosts->count)
			continue;
		for (n = 0; n < hosts->count; n++)
			suggest(&nearest, hosts->at[n].name);
		error_format(&text, "%s '%.60s' matches no host", option, nearest.word);
		suggestion_explain(&nearest, "", &text);
		return xstrdup(names_intern(hosts->names, text.text));
	}
	return NULL;
}

static char *find_unmatchable(const struct fleet *fleet)
{
	return describe_unmatchable(fleet->hosts, &fleet->options->hosts, "--host")
		       ?: describe_unmatchable(fleet->hosts, &fleet->options->ignored_hosts, "--ignore-host");
}

int fleet_open(const struct cli_options *options, struct fleet **ret, struct error *error)
{
	AUTO(fleet) fleet = NEW(struct fleet, 1);
	int r = found_files_add(&fleet->files, options->db, error);

	for (size_t i = 0; r == 0 && i < options->n_further_dbs; i++)
		r = found_files_add(&fleet->files, options->further_dbs[i], error);
	if (r < 0)
		return r;
	fleet->options = options;
	fleet->hosts = hosts_identify(&fleet->files);
	*ret = TAKE(fleet);
	return 0;
}

uint64_t fleet_now_usec(const struct fleet *fleet)
{
	uint64_t end_usec = 0;

	for (size_t i = 0; i < fleet->hosts->count; i++) {
		const struct host_file *file = fleet->hosts->at[i].newest;

		if (file->failure || !is_chosen(fleet, &fleet->hosts->at[i]))
			continue;
		if (!file->from_capture)
			return wall_clock_usec();
		end_usec = MAX(end_usec, file->last_usec);
	}
	return end_usec ?: wall_clock_usec();
}

static void keep_failure(struct round *round, int code, const char *reason)
{
	if (round->n_failures++)
		return;
	round->failure = code;
	error_format(&round->reason, "%s", reason);
}

/* What a file's answer has beside its rows and coverage. */
static void add_facts(struct round *round, json_object *answer)
{
	json_object *waiting = json_get(round->answer, "waiting");

	if (json_get(answer, "sampled"))
		json_set_bool(round->answer, "sampled",
			      json_flag(round->answer, "sampled") || json_flag(answer, "sampled"));
	if (json_get(answer, "waiting") && !waiting)
		waiting = json_set(round->answer, "waiting", json_new_array());
	JSON_FOREACH (item, json_get(answer, "waiting"))
		if (json_length(waiting) < WAITING_ITEMS_MAX)
			json_set_text(json_push(waiting, json_object_get(item)), "host", round->merge.host);
		else
			round->n_unlisted_items++;
}

static int take_answer(struct round *round, const struct host_file *file, json_object *answer)
{
	struct merge *merge = &round->merge;

	if (!round->merged) {
		AUTO(json) columns = round->ops->columns(merge, answer);

		round->merged = merged_rows_new(merge->request, columns, round->ops->default_sort(merge));
		/* A wrong --sort need not wait for the other hosts. */
		int r = merged_rows_sort(round->merged, merge->error);

		if (r < 0)
			return r;
	}
	fleet_coverage_add_answer(round->coverage, file, answer);
	add_facts(round, answer);
	return round->ops->add(merge, answer);
}

static json_object *request_for_a_file(json_object *request)
{
	json_object *own = json_copy(request), *by = json_new_array();

	json_object_object_del(own, "sort");
	json_object_object_del(own, "limit");
	JSON_FOREACH (key, json_get(request, "by"))
		if (!streq(json_object_get_string(key), "host"))
			json_push(by, json_object_get(key));
	json_set(own, "by", by);
	return own;
}

static int ask_file(struct round *round, const struct host_file *file)
{
	AUTO(json) request = request_for_a_file(round->merge.request);
	enum question_fit fit = file->failure ? QUESTION_FITS : question_fit_to_file(request, file);
	AUTO(json) answer = NULL;
	AUTO(db) db = NULL;
	struct error error;
	int r = 0;

	if (fit == QUESTION_OTHER_CPUS) {
		keep_failure(round, -EINVAL, "cpu: no host has any of these CPUs");
		fleet_coverage_add_remark(round->coverage, "It has none of these CPUs.");
	}
	if (fit != QUESTION_FITS)
		return 0;
	if (file->failure)
		r = fail(&error, -EIO, "%s", file->failure);
	else if (db_open_reader(file->path, &db, &error) < 0)
		r = -EIO;
	r = r ?: round->ops->ask(&round->merge, db, request, &answer, &error);
	if (r == 0)
		return take_answer(round, file, answer);
	if (r != -EINVAL && !file->failure && !strstr(error.text, file->path + strspn(file->path, "./")))
		error_prepend(&error, "%s", file->path);
	keep_failure(round, r, error.text);
	fleet_coverage_add_failure(round->coverage, error.text);
	return 0;
}

static int take_rows(struct round *round)
{
	if (!round->merge.sums)
		return 0;

	int r = round->ops->take_rows(&round->merge, round->merged);

	round->ops->free(TAKE(round->merge.sums));
	return r;
}

static int ask_host(struct round *round, const struct host *host)
{
	int r = 0;

	round->merge.host = host->name;
	for (const struct host_file *file = host->newest; r == 0 && file; file = file->older)
		r = ask_file(round, file);
	fleet_coverage_end_host(round->coverage, host);
	return r == 0 && round->ops->keeps_hosts_apart(&round->merge) ? take_rows(round) : r;
}

static int explain_silence(const struct fleet *fleet, const struct round *round, struct error *error)
{
	AUTO(string) unmatchable = find_unmatchable(fleet);

	if (unmatchable && fleet->options->hosts.count)
		return fail(error, -EINVAL, "%s", unmatchable);
	if (round->n_failures == 0)
		return fail(error, -EINVAL, "--ignore-host leaves out every host");
	if (round->n_failures == 1 || round->failure == -EINVAL)
		return fail(error, round->failure, "%s", round->reason.text);
	return fail(error, round->failure, "none of the %zu databases answers: %s", round->n_failures,
		    round->reason.text);
}

/* What is about no one host. */
static void add_notes(const struct fleet *fleet, const struct round *round, size_t n_ignored)
{
	json_object *coverage = json_get(round->answer, "coverage"), *notes = json_get(coverage, "notes");
	AUTO(string) unmatchable = find_unmatchable(fleet);
	size_t n_strays = fleet->files.n_strays;

	if (unmatchable) {
		json_set_text(round->answer, "unmatchable", unmatchable);
		json_push_text(notes, "%s%s", unmatchable, strchr(unmatchable, ';') ? "" : ".");
	}
	if (round->merge.is_partly_timed)
		json_push_text(notes, "Stolen time was measured on only some hosts, so it may be too low.");
	if (round->n_unlisted_items)
		json_push_text(notes, "%" PRIu64 " more waiting work items are not listed.",
			       round->n_unlisted_items);
	if (n_ignored)
		json_push_text(notes, "%zu host%s ignored, as asked.", n_ignored,
			       n_ignored == 1 ? " is" : "s are");
	if (n_strays) {
		AUTO(string) more = n_strays > 1 ? xasprintf(" and %zu more", n_strays - 1) : NULL;

		json_push_text(notes, "Passed over, as no database: %s%s.",
			       names_intern(fleet->hosts->names, fleet->files.first_stray), more ?: "");
	}
	json_set_number(coverage, "ignored_hosts", n_ignored);
	json_set_number(coverage, "stray_files", n_strays);
}

static int ask_all(const struct fleet *fleet, struct round *round, struct error *error)
{
	size_t n_ignored = 0;
	int r = 0;

	for (const struct host *host = fleet->hosts->at;
	     r == 0 && host < fleet->hosts->at + fleet->hosts->count; host++) {
		n_ignored += matches(&fleet->options->ignored_hosts, host);
		if (is_chosen(fleet, host))
			r = ask_host(round, host);
	}
	if (r == 0 && !round->merged)
		return explain_silence(fleet, round, error);
	if (r < 0 || (r = take_rows(round)) < 0 ||
	    (r = merged_rows_finish(round->merged, round->answer, error)) < 0)
		return r;
	fleet_coverage_finish(round->coverage, round->answer);
	add_notes(fleet, round, n_ignored);
	return 0;
}

int fleet_ask(struct fleet *fleet, const char *method, json_object *request, json_object **ret,
	      struct error *error)
{
	static const struct merge_ops *const all_ops[] = { &merge_top, &merge_noise, &merge_why };
	AUTO(fleet_coverage) coverage = fleet_coverage_new(fleet->hosts->names);
	AUTO(json) answer = json_new_object();
	struct round round = {
		.merge = { .request = request,
			   .by_host = json_has_text(json_get(request, "by"), "host"),
			   .error = error },
		.coverage = coverage,
		.answer = answer,
	};

	FOREACH (ops, all_ops)
		if (streq((*ops)->method, method))
			round.ops = *ops;
	if (!round.ops)
		return fail(error, -EINVAL, "several databases cannot answer %s", method);
	/* The window comes first, as in one file's answer. */
	json_set(answer, "since_usec", NULL);
	json_set(answer, "until_usec", NULL);

	int r = ask_all(fleet, &round, error);

	if (round.merge.sums)
		round.ops->free(round.merge.sums);
	if (round.merged)
		merged_rows_free(round.merged);
	if (r == 0)
		*ret = TAKE(answer);
	return r;
}
