// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/fleet/coverage.h"

#include "client/fleet/merge.h"
#include "client/fleet/notes.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/listing.h"

/* A host whose window lacks more than this part of the fleet's, and over a second, is mentioned. */
#define WINDOW_TOLERANCE 10

/* The keys of a host's entry. */
static const char *const host_keys[] = {
	"host",
	"files",
	"error",
	"since_usec",
	"until_usec",
	"complete",
	"observed_usec",
	"lost_events",
	"untraced_ipis",
	"cpus",
	"notes",
	"noise_cpus",
	"other_interruptions",
	"untraced_interrupts",
};

struct fleet_coverage {
	struct names *names;
	/* Sums of coverage objects, each with its window. NULL before the first. */
	json_object *of_host, *of_all;
	/* Of the host that is being read. */
	json_object *failures, *own_notes;
	const char *unmatchable;
	/* A filter that can match on one host is no slip. */
	bool can_match;
	struct packed_rows *hosts;
	struct fleet_notes *notes;
	uint64_t n_incomplete, n_unread, n_lookalikes;
	const char *lookalikes[2];
	const char *shortest_host;
	uint64_t shortest_usec;
};

struct fleet_coverage *fleet_coverage_new(struct names *names)
{
	struct fleet_coverage *coverage = NEW(struct fleet_coverage, 1);

	*coverage = (struct fleet_coverage){ .names = names,
					     .failures = json_new_array(),
					     .own_notes = json_new_array(),
					     .hosts = packed_rows_new(),
					     .notes = fleet_notes_new() };
	FOREACH (key, host_keys)
		packed_rows_add_column(coverage->hosts, *key);
	return coverage;
}

void fleet_coverage_free(struct fleet_coverage *coverage)
{
	json_object_put(coverage->of_host);
	json_object_put(coverage->of_all);
	json_object_put(coverage->failures);
	json_object_put(coverage->own_notes);
	packed_rows_free(coverage->hosts);
	fleet_notes_free(coverage->notes);
	free(coverage);
}

static void join_cpus(json_object *sum, json_object *part, const char *key)
{
	AUTO(string) both = xasprintf("%s,%s", json_text(sum, key) ?: "", json_text(part, key) ?: "");
	struct cpuset cpus = { 0 };

	(void)cpuset_parse(both, CPUS_MAX, &cpus, &(struct error){ "" });

	AUTO(string) list = cpuset_format(&cpus);

	json_set_text(sum, key, list);
}

/* A file with no records has a window that ends at 0. */
static void join_windows(json_object *sum, json_object *part)
{
	uint64_t since_usec = json_number(part, "since_usec"), until_usec = json_number(part, "until_usec");

	if (until_usec && (!json_number(sum, "until_usec") || since_usec < json_number(sum, "since_usec")))
		json_set_number(sum, "since_usec", since_usec);
	json_set_number(sum, "until_usec", MAX(json_number(sum, "until_usec"), until_usec));
}

static void add_coverage(json_object **place, json_object *part)
{
	static const char *const counts[] = { "observed_usec", "lost_events",         "untraced_ipis",
					      "ignored_hits",  "other_interruptions", "untraced_interrupts" };
	json_object *sum = *place;

	if (!sum) {
		*place = json_copy(part);
		return;
	}
	join_windows(sum, part);
	json_set_bool(sum, "complete", json_flag(sum, "complete") && json_flag(part, "complete"));
	json_set_bool(sum, "all", json_flag(sum, "all") || json_flag(part, "all"));
	if (json_flag(part, "vcpus_may_be_elsewhere"))
		json_set_bool(sum, "vcpus_may_be_elsewhere", true);
	FOREACH (key, counts)
		if (json_object_object_get_ex(part, *key, NULL))
			count_add(sum, part, *key);
	join_cpus(sum, part, "cpus");
	join_cpus(sum, part, "noise_cpus");
	JSON_FOREACH (kind, json_get(part, "unseen_kinds")) {
		json_object *all =
			json_get(sum, "unseen_kinds") ?: json_set(sum, "unseen_kinds", json_new_array());

		if (!json_has_text(all, json_object_get_string(kind)))
			json_push(all, json_object_get(kind));
	}
}

void fleet_coverage_add_remark(struct fleet_coverage *coverage, const char *text)
{
	const char *safe = names_intern(coverage->names, text);

	if (!json_has_text(coverage->own_notes, safe))
		json_push_text(coverage->own_notes, "%s", safe);
}

void fleet_coverage_add_failure(struct fleet_coverage *coverage, const char *reason)
{
	json_push_text(coverage->failures, "%s", names_intern(coverage->names, reason));
}

/* Where two files meet inside a stored step, each answers for all of that step. */
static void check_seam(struct fleet_coverage *coverage, const struct host_file *file, json_object *answer)
{
	if (json_number(answer, "until_usec") <= file->to_usec || !file->overlaps)
		return;
	json_set_bool(json_get(answer, "coverage"), "complete", false);
	json_push_text(coverage->own_notes,
		       "Two files meet at %s, inside a stored step, whose hits may count twice.",
		       format_time(file->to_usec, false).text);
}

void fleet_coverage_add_answer(struct fleet_coverage *coverage, const struct host_file *file,
			       json_object *answer)
{
	json_object *part = json_get(answer, "coverage");
	const char *unmatchable = json_text(answer, "unmatchable");

	coverage->can_match |= !unmatchable;
	coverage->unmatchable = coverage->unmatchable ?: names_intern(coverage->names, unmatchable);
	check_seam(coverage, file, answer);
	JSON_FOREACH (note, json_get(part, "notes")) {
		const char *text = json_object_get_string(note);

		if (!streq(text, unmatchable) && !json_has_text(coverage->own_notes, text))
			json_push(coverage->own_notes, json_object_get(note));
	}
	json_set_number(part, "since_usec", json_number(answer, "since_usec"));
	json_set_number(part, "until_usec", json_number(answer, "until_usec"));
	add_coverage(&coverage->of_host, part);
}

static json_object *list_files(struct fleet_coverage *coverage, const struct host *host)
{
	json_object *paths = json_new_array();
	bool overlaps = false;

	for (const struct host_file *file = host->newest; file; file = file->older) {
		const char *path = names_intern(coverage->names, file->path);

		json_push_text(paths, "%s", path);
		overlaps |= file->overlaps;
		if (file->lookalike && coverage->n_lookalikes++ == 0) {
			coverage->lookalikes[0] = path;
			coverage->lookalikes[1] = names_intern(coverage->names, file->lookalike);
		}
	}
	if (overlaps)
		fleet_coverage_add_remark(coverage, "Its files overlap, and each moment counts once.");
	if (host->name != host->plain_name)
		fleet_coverage_add_remark(coverage, "Another machine has the same name, and both count.");
	return paths;
}

/* Gives the host's notes, with its failures first, and makes room for the next host's. */
static json_object *take_notes(struct fleet_coverage *coverage, const char *host, bool is_complete)
{
	json_object *all = json_new_array();

	JSON_FOREACH (failure, coverage->failures) {
		AUTO(string) text = xasprintf("Left out: %s.", json_object_get_string(failure));

		json_push_text(all, "%s", text);
		fleet_notes_add(coverage->notes, NOTE_UNREAD, host, text);
	}
	JSON_FOREACH (note, coverage->own_notes) {
		json_push(all, json_object_get(note));
		fleet_notes_add(coverage->notes, is_complete ? NOTE_REMARK : NOTE_INCOMPLETE, host,
				json_object_get_string(note));
	}
	json_object_put(coverage->failures);
	json_object_put(coverage->own_notes);
	coverage->failures = json_new_array();
	coverage->own_notes = json_new_array();
	return all;
}

static void note_window(struct fleet_coverage *coverage, const char *host, json_object *entry)
{
	uint64_t length_usec = json_number(entry, "until_usec") - json_number(entry, "since_usec");

	if (length_usec == 0 || (coverage->shortest_host && length_usec >= coverage->shortest_usec))
		return;
	coverage->shortest_host = host;
	coverage->shortest_usec = length_usec;
}

void fleet_coverage_end_host(struct fleet_coverage *coverage, const struct host *host)
{
	bool has_answer = coverage->of_host, has_failed = json_length(coverage->failures);
	AUTO(json) entry = TAKE(coverage->of_host) ?: json_new_object();
	bool is_complete = !has_failed && (!has_answer || json_flag(entry, "complete"));

	if (has_answer) {
		add_coverage(&coverage->of_all, entry);
		note_window(coverage, host->name, entry);
	} else {
		json_set_number(entry, "observed_usec", 0);
	}
	coverage->n_incomplete += !is_complete;
	coverage->n_unread += json_length(coverage->failures);
	json_set_text(entry, "host", host->name);
	json_set_bool(entry, "complete", is_complete);
	if (has_failed)
		json_set(entry, "error", json_object_get(json_object_array_get_idx(coverage->failures, 0)));
	json_set(entry, "files", list_files(coverage, host));
	json_set(entry, "notes", take_notes(coverage, host->name, is_complete));
	packed_rows_add(coverage->hosts, object_cell, entry);
}

static json_object *list_notes(const struct fleet_coverage *coverage, uint64_t length_usec)
{
	json_object *notes = json_new_array();

	fleet_notes_list(coverage->notes, NOTE_UNREAD, notes);
	fleet_notes_list(coverage->notes, NOTE_INCOMPLETE, notes);
	if (coverage->n_lookalikes) {
		AUTO(string) more = NULL;

		if (coverage->n_lookalikes > 1)
			more = xasprintf(", as may %" PRIu64 " more", coverage->n_lookalikes - 1);
		json_push_text(notes, "%s may be a copy of %s%s; each counts as a host of its own.",
			       coverage->lookalikes[0], coverage->lookalikes[1], more ?: "");
	}
	if (coverage->shortest_host &&
	    length_usec - coverage->shortest_usec > MAX(length_usec / WINDOW_TOLERANCE, USEC_PER_SEC))
		json_push_text(notes,
			       "The hosts' records cover different times, those of %s only %s; with --since "
			       "and --until, all are held to one window.",
			       coverage->shortest_host,
			       format_duration(coverage->shortest_usec * NSEC_PER_USEC).text);
	fleet_notes_list(coverage->notes, NOTE_REMARK, notes);
	return notes;
}

void fleet_coverage_finish(struct fleet_coverage *coverage, json_object *answer)
{
	static const char *const uncertain[] = { "other_interruptions", "untraced_interrupts" };
	json_object *all = json_set(answer, "coverage", TAKE(coverage->of_all));
	uint64_t since_usec = json_number(all, "since_usec"), until_usec = json_number(all, "until_usec");
	json_object *notes = json_set(all, "notes", list_notes(coverage, until_usec - since_usec));

	json_set_number(answer, "since_usec", since_usec);
	json_set_number(answer, "until_usec", until_usec);
	json_object_object_del(all, "since_usec");
	json_object_object_del(all, "until_usec");
	if (!coverage->can_match) {
		json_set_text(answer, "unmatchable", coverage->unmatchable);
		json_push_text(notes, "%s", coverage->unmatchable);
	}
	FOREACH (key, uncertain)
		if (coverage->n_unread && json_number(all, *key) == 0)
			json_set(all, *key, NULL);
	json_set_bool(all, "complete", coverage->n_incomplete == 0);
	json_set_number(all, "incomplete_hosts", coverage->n_incomplete);
	json_set_number(all, "unread_files", coverage->n_unread);
	json_set_number(all, "possible_copies", coverage->n_lookalikes);
	json_set(all, "hosts", packed_rows_to_list(TAKE(coverage->hosts)));
}
