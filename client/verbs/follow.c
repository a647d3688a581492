// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/verbs/follow.h"

#include <poll.h>
#include <unistd.h>

#include "client/backend/request.h"
#include "client/render/csv.h"
#include "client/render/render.h"
#include "common/base/times.h"

/* Every question makes the daemon commit. */
#define POLL_INTERVAL_MS 500

struct stream {
	const struct cli_options *options;
	const char *method;
	struct view *view;
	json_object *request;
	struct backend *backend;
	/* The latest line on standard error, while it still holds. */
	char *warning;
};

static int check_options(const struct cli_options *options, struct error *error)
{
	const char *other = options->until ? "until" : options->sort ? "sort" : options->once ? "once" : NULL;

	if (options->db || options->from)
		return fail(error, -EINVAL, "--follow needs the daemon; leave out --%s",
			    options->db ? "db" : "from");
	if (other)
		return fail(error, -EINVAL, "give --follow or --%s, not both", other);
	return 0;
}

static int build_first_request(const struct cli_options *options, json_object **ret, struct error *error)
{
	uint64_t now_usec = wall_clock_usec();
	int r = request_build(options, now_usec, ret, error);

	if (r < 0 || options->has_limit)
		return r;
	json_object_object_del(*ret, "limit");
	if (!options->since)
		json_set_number(*ret, "since_usec", now_usec);
	return 0;
}

/* A state that lasts is told once. `is_news` is for a text that counts something, and so is never a repeat.
 */
static void warn(struct stream *stream, const char *text, bool is_news)
{
	if (*text && (is_news || !streq(text, stream->warning)))
		(void)fprintf(stderr, "ipictl: %s\n", text);
	free(stream->warning);
	stream->warning = xstrdup(text);
}

static void print_heading(const struct stream *stream, json_object *answer)
{
	if (stream->options->csv)
		csv_print_record(json_get(answer, "columns"), NULL);
	else if (!stream->options->json)
		table_print_line(stream->view, NULL);
}

static void print_answer(struct stream *stream, json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage");
	AUTO(string) shortfall = render_shortfall(answer);

	JSON_FOREACH (row, json_get(answer, "rows"))
		if (stream->options->json)
			puts(json_serialize(row));
		else if (stream->options->csv)
			csv_print_record(json_get(answer, "columns"), row);
		else
			table_print_line(stream->view, row);
	(void)fflush(stdout);
	warn(stream, shortfall,
	     json_number(answer, "dropped_hits") || json_number(coverage, "lost_events") ||
		     json_number(coverage, "untraced_ipis"));
}

/* The cursor moves only with an answer that was printed whole, so a failed try can simply be repeated. */
static int take_turn(struct stream *stream, struct error *error)
{
	AUTO(json) answer = NULL;
	int r = stream->backend ? 0 : backend_open(stream->options, &stream->backend, error);

	if (r < 0 || (r = backend_ask(stream->backend, stream->method, stream->request, &answer, error)) < 0)
		return r;
	if (!json_text(answer, "follow_cursor"))
		return fail(error, -EPROTO,
			    "the running ipid cannot be followed; after an upgrade, run 'systemctl restart "
			    "ipid'");
	if (!json_get(stream->request, "cursor"))
		print_heading(stream, answer);
	print_answer(stream, answer);
	json_set_text(stream->request, "cursor", json_text(answer, "follow_cursor"));
	return 0;
}

static int take_patient_turn(struct stream *stream, struct error *error)
{
	int r = take_turn(stream, error);

	if (r == 0 || r == -EINVAL || r == -EACCES || r == -EPROTO)
		return r;

	AUTO(string) text = xasprintf("waiting: %s", error->text);

	warn(stream, text, false);
	/* The bus itself may have restarted. */
	backend_free(TAKE(stream->backend));
	return 0;
}

/* With no events asked for, poll() ends early only when the reader has gone. */
static bool pause_while_read(void)
{
	return !ferror(stdout) && poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, POLL_INTERVAL_MS) <= 0;
}

int follow_rows(const struct cli_options *options, const char *method, struct view *view, struct error *error)
{
	AUTO(json) request = NULL;
	int r = check_options(options, error) ?: build_first_request(options, &request, error);
	struct stream stream = { .options = options, .method = method, .view = view, .request = request };

	if (r < 0)
		return r;
	r = take_turn(&stream, error);
	while (r == 0 && pause_while_read())
		r = take_patient_turn(&stream, error);
	backend_free(stream.backend);
	free(stream.warning);
	return r;
}
