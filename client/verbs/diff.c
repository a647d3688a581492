// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl diff: before and after, as rates. */
#include <sys/stat.h>
#include <unistd.h>

#include "client/backend/request.h"
#include "client/render/render.h"
#include "client/verbs/comparison.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/column.h"
#include "common/query/answer.h"

#define USAGE "give two files or windows (FROM..TO), a file to compare with the present, or a time"

struct side {
	/* A copy of the command line's, with this side's source and window. */
	struct cli_options options;
	bool is_file;
	/* Holds the window's texts. */
	char *window;
	struct label edge;
	uint64_t asked_until_usec;
	/* It was asked to start after the other window of the same source. */
	bool follows_other;
	json_object *answer;
};

static bool is_database(const char *path)
{
	static const char magic[] = "SQLite format 3";
	char start[sizeof(magic)] = "";
	struct stat status;

	/* Looking into a pipe would take its first bytes away. */
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;

	AUTO(file) file = fopen(path, "re");

	return file && fread(start, sizeof(start), 1, file) == 1 && memcmp(start, magic, sizeof(magic)) == 0;
}

static bool is_file(const char *word)
{
	return streq(word, "-") || access(word, F_OK) == 0;
}

static bool is_window(const char *word)
{
	return !is_file(word) && strstr(word, "..") && !strchr(word, '/');
}

static int take_operand(struct side *side, const char *word, struct error *error)
{
	struct cli_options *options = &side->options;

	if (is_window(word)) {
		char *dots = strstr(side->window = xstrdup(word), "..");

		*dots = '\0';
		options->since = *side->window ? side->window : options->since;
		options->until = dots[2] ? dots + 2 : options->until;
		return 0;
	}
	if (!is_file(word))
		return fail(error, -EINVAL, "there is no file '%.200s', and a window is written FROM..TO",
			    word);
	side->is_file = true;
	options->db = is_database(word) || is_folder(word) ? word : NULL;
	options->n_further_dbs = 0;
	options->from = options->db ? NULL : word;
	return 0;
}

/* Valid as long as the side, which needs it for one edge at most. */
static const char *name_edge(struct side *side, uint64_t usec)
{
	(void)snprintf(side->edge.text, sizeof(side->edge.text), "@%" PRIu64 ".%06" PRIu64,
		       usec / USEC_PER_SEC, usec % USEC_PER_SEC);
	return side->edge.text;
}

/* Without --since, the time before is as long as the time after. */
static int split_at(struct side *before, struct side *after, const char *moment, uint64_t now_usec,
		    struct error *error)
{
	AUTO(json) outer = json_new_object();
	uint64_t at_usec, until_usec = now_usec;

	if (parse_time(moment, now_usec, &at_usec, error) < 0)
		return fail_within(error, -EINVAL, "there is no file '%.200s', and it is no time either",
				   moment);
	if (request_set_window(outer, before->options.since ?: moment, after->options.until, now_usec,
			       error) < 0)
		return -EINVAL;
	if (after->options.until) {
		until_usec = json_number(outer, "until_usec");
		after->options.until = name_edge(after, until_usec);
	}

	uint64_t since_usec = at_usec - MIN(at_usec, until_usec - MIN(until_usec, at_usec));

	if (!before->options.since)
		before->options.since = name_edge(before, since_usec);
	before->options.until = after->options.since = moment;
	return 0;
}

/* An edge moves outwards to the end of its bucket, and no hit may count on both sides for that. */
static int keep_apart(json_object *request, const struct side *before, struct error *error)
{
	uint64_t since_usec = json_number(request, "since_usec");
	uint64_t reached_usec = json_number(before->answer, "until_usec");

	if (!before->asked_until_usec || since_usec < before->asked_until_usec || since_usec >= reached_usec)
		return 0;
	if (json_get(request, "until_usec") && json_number(request, "until_usec") <= reached_usec)
		return fail(error, -ENODATA,
			    "it lies in one stored bucket with the window before, up to %s; widen it",
			    format_time(reached_usec, false).text);
	json_set_number(request, "since_usec", reached_usec);
	return 0;
}

static int count_own_start(struct backend *backend, json_object *request, uint64_t *ret, struct error *error)
{
	AUTO(json) narrowed = json_copy(request);
	AUTO(json) answer = NULL;

	json_set_text(narrowed, "cause", CAUSE_OWN);
	json_push_text(json_set(narrowed, "by", json_new_array()), "cause");

	int r = backend_ask(backend, "Top", narrowed, &answer, error);

	*ret = 0;
	JSON_FOREACH (row, json_get(answer, "rows"))
		*ret += json_number(row, "hits");
	return r;
}

/*
 * A start falls on one side only, or once into sides of different lengths, and would show as a change. Who
 * filters by cause has made their own choice.
 */
static int leave_out_own_start(struct side *side, struct backend *backend, json_object *request,
			       struct error *error)
{
	AUTO(json) coverage = json_object_get(json_get(side->answer, "coverage"));
	uint64_t hits = 0;

	/* The daemon's present moves on. A fleet's window is not that of each host. */
	if (!answer_is_of_fleet(side->answer)) {
		json_set_number(request, "since_usec", json_number(side->answer, "since_usec"));
		json_set_number(request, "until_usec", json_number(side->answer, "until_usec"));
	}

	int r = json_get(request, "cause") ? 0 : count_own_start(backend, request, &hits, error);

	if (r < 0 || hits == 0)
		return r;

	json_object *given = json_get(request, IGNORE_KEY_PREFIX "cause");
	json_object *ignored = given ? json_copy(given) : json_new_array();

	json_push_text(json_set(request, IGNORE_KEY_PREFIX "cause", ignored), CAUSE_OWN);
	json_object_put(TAKE(side->answer));
	if ((r = backend_ask_lazy(backend, "Top", request, &side->answer, error)) < 0)
		return r;

	json_object *notes = json_get(coverage, "notes") ?: json_set(coverage, "notes", json_new_array());

	json_push_text(notes, "Left out: %" PRIu64 " hit%s of ipid's own start or stop; see --cause %s.",
		       hits, plural(hits), CAUSE_OWN);
	json_set_number(coverage, "own_start_hits", hits);
	/* The first answer's is about the user's own filters. */
	json_set(side->answer, "coverage", TAKE(coverage));
	return 0;
}

/* `before` is the other window of the same source, or NULL. Both count from one `now_usec`, so that 1h..30min
 * and 30min.. meet. */
static int ask(struct side *side, const struct side *before, struct backend *shared, uint64_t now_usec,
	       struct error *error)
{
	AUTO(backend) own = NULL;
	AUTO(json) request = NULL;

	if (cli_options_name_hosts(&side->options) && !side->options.db)
		return fail(error, -EINVAL, HOSTS_NEED_DB);

	int r = side->is_file ? backend_open(&side->options, &own, error) : 0;

	if (r < 0 ||
	    (r = request_build(&side->options, own ? backend_now_usec(own) : now_usec, &request, error)) < 0)
		return r;
	if (before && (r = keep_apart(request, before, error)) < 0)
		return r;
	side->follows_other = before && before->asked_until_usec &&
			      json_number(request, "since_usec") >= before->asked_until_usec;
	side->asked_until_usec = json_number(request, "until_usec");
	json_object_object_del(request, "limit");
	json_object_object_del(request, "sort");
	if ((r = backend_ask_lazy(own ?: shared, "Top", request, &side->answer, error)) < 0 ||
	    (r = leave_out_own_start(side, own ?: shared, request, error)) < 0)
		return r;

	json_object *coverage = json_get(side->answer, "coverage");
	json_object *note = json_length(json_get(coverage, "notes"))
				    ? json_object_array_get_idx(json_get(coverage, "notes"), 0)
				    : NULL;

	if (json_number(coverage, "observed_usec") == 0)
		return fail(error, -ENODATA, "no time was watched, so there is no rate. %s",
			    note ? json_object_get_string(note) : "The window is empty.");
	return 0;
}

static int ask_both(struct side *before, struct side *after, struct backend *shared, uint64_t now_usec,
		    struct error *error)
{
	int r = ask(before, NULL, shared, now_usec, error);

	if (r < 0)
		return *error->text ? fail_within(error, r, "before") : r;
	r = ask(after, before->is_file || after->is_file ? NULL : before, shared, now_usec, error);
	return r < 0 && *error->text ? fail_within(error, r, "after") : r;
}

static int gather(const struct cli_options *options, struct side *before, struct side *after,
		  struct error *error)
{
	const char *first = options->operands[0], *second = options->operands[1];
	AUTO(backend) shared = NULL;
	int r;

	if (!first || (!second && is_window(first)))
		return fail(error, -EINVAL, USAGE);
	if (second && is_file(first) && is_file(second) && (options->db || options->from))
		return fail(error, -EINVAL, "with two files to compare, leave out --db and --from");
	if ((r = backend_open(options, &shared, error)) < 0)
		return r;

	uint64_t now_usec = backend_now_usec(shared);

	if (second)
		r = take_operand(before, first, error) ?: take_operand(after, second, error);
	else
		r = is_file(first) ? take_operand(before, first, error)
				   : split_at(before, after, first, now_usec, error);
	return r ?: ask_both(before, after, shared, now_usec, error);
}

static char *rate_text(json_object *row, const char *key)
{
	json_object *rate = json_get(row, key);

	return xstrdup(rate ? render_rate(json_object_get_double(rate)).text : "-");
}

static char *before_text(json_object *row)
{
	return rate_text(row, "before_rate");
}

static char *after_text(json_object *row)
{
	return rate_text(row, "after_rate");
}

static char *hits_text(json_object *row)
{
	return xasprintf("%s -> %s", json_text(row, "before_hits") ?: "-",
			 json_text(row, "after_hits") ?: "-");
}

static struct label stolen_label(json_object *rate)
{
	return rate ? format_duration((uint64_t)json_object_get_double(rate)) : (struct label){ "-" };
}

static char *stolen_text(json_object *row)
{
	return xasprintf("%s -> %s", stolen_label(json_get(row, "before_stolen_rate")).text,
			 stolen_label(json_get(row, "after_stolen_rate")).text);
}

static void print_table(const struct cli_options *options, json_object *answer, const struct side *sides)
{
	struct view view = {
		.columns = { { "change", "CHANGE", COLUMN_TEXT, NULL, 0 },
			     { "before_rate", "BEFORE", COLUMN_COUNT, before_text, 0 },
			     { "after_rate", "AFTER", COLUMN_COUNT, after_text, 0 },
			     { "after_hits", "HITS", COLUMN_COUNT, hits_text, 0 },
			     { "after_stolen_rate", "STOLEN PER S", COLUMN_COUNT, stolen_text, 0 } },
		.n_columns = 5,
		.if_empty = "no hits on either side",
	};

	JSON_FOREACH (column, json_get(answer, "columns"))
		if (view_shows_field(options, json_object_get_string(column)))
			view_add(&view, json_object_get_string(column));
	table_print_rows(&view, json_get(answer, "rows"));
	render_cut(answer);
	for (const struct side *side = sides; side < sides + 2; side++) {
		printf("%-8s", side == sides ? "Before:" : "After:");
		render_coverage(&side->options, side->answer, NULL);
	}
	JSON_FOREACH (note, json_get(json_get(answer, "coverage"), "comparison_notes"))
		puts(json_object_get_string(note));
}

static int run(const struct cli_options *options, struct error *error)
{
	struct side sides[] = { { .options = *options }, { .options = *options } };
	int r = gather(options, &sides[0], &sides[1], error);
	AUTO(json) answer = NULL;

	if (r == 0)
		r = comparison_make(sides[0].answer, sides[1].answer, sides[1].follows_other, options->sort,
				    &answer, error);
	if (r == 0) {
		answer_cut(answer, request_row_limit(options));
		if (options->json || options->csv)
			render_rows(options, answer, NULL);
		else
			print_table(options, answer, sides);
	}
	FOREACH (side, sides) {
		free(side->window);
		json_object_put(side->answer);
	}
	return r;
}

const struct verb verb_diff = {
	.name = "diff",
	.summary = "What changed between two windows, databases or captures",
	.operands = "BEFORE [AFTER]",
	.takes = TAKES_QUERY | TAKES_SCOPE | TAKES_FILTERS | TAKES_GROUPING | TAKES_OPERANDS | TAKES_FLEET,
	.run = run,
	.examples = {
		{ "--isolated 14:30", "the time since a change at 14:30, against as long before it" },
		{ "yesterday..today today.. --by cause", "two windows" },
		{ "old-kernel.db new-kernel.dat", "two files, each a database or a capture" },
		{ "--db fleet/ 14:30 --by host,cause", "what a rollout at 14:30 changed on each host" },
	},
};
