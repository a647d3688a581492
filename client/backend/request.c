// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/request.h"

#include <unistd.h>

#include "common/base/rows.h"
#include "common/base/times.h"

#define TERMINAL_ROWS 40

static int set_time(json_object *request, const char *key, const char *option, const char *text,
		    uint64_t now_usec, struct error *error)
{
	uint64_t usec;

	if (!text)
		return 0;
	if (parse_time(text, now_usec, &usec, error) < 0)
		return fail_within(error, -EINVAL, "%s", option);
	json_set_number(request, key, usec);
	return 0;
}

int request_set_window(json_object *request, const char *since, const char *until, uint64_t now_usec,
		       struct error *error)
{
	int r = set_time(request, "since_usec", "--since", since, now_usec, error);

	if (r < 0)
		return r;
	if (since && until && until[strspn(until, " \t")] == '+')
		now_usec = json_number(request, "since_usec");
	return set_time(request, "until_usec", "--until", until, now_usec, error);
}

/* A program that reads the output must never miss rows that it did not ask to lose. */
uint64_t request_row_limit(const struct cli_options *options)
{
	if (options->has_limit)
		return options->limit;
	return !options->json && !options->csv && isatty(STDOUT_FILENO) ? TERMINAL_ROWS : 0;
}

int request_build(const struct cli_options *options, uint64_t now_usec, json_object **ret,
		  struct error *error)
{
	AUTO(json) request = json_new_object();
	uint64_t limit = request_row_limit(options);
	int r = request_set_window(request, options->since, options->until, now_usec, error);

	if (r < 0)
		return r;
	if (options->isolated)
		json_set_bool(request, "isolated", true);
	if (options->all)
		json_set_bool(request, "all", true);
	if (options->cpu)
		json_set_text(request, "cpu", options->cpu);
	if (options->min_stolen_ns)
		json_set_number(request, "min_stolen_ns", options->min_stolen_ns);
	if (options->by)
		json_set(request, "by", json_object_get(options->by));
	if (options->of)
		json_set_text(request, "of", options->of);
	if (options->sort)
		json_set_text(request, "sort", options->sort);
	if (limit)
		json_set_number(request, "limit", limit);
	json_object_object_foreach (options->filters, key, lists)
		json_set(request, key, json_object_get(lists));
	*ret = TAKE(request);
	return 0;
}

static int open_and_ask(const struct cli_options *options, typeof(backend_ask) *ask, const char *method,
			json_object **ret, struct error *error)
{
	AUTO(backend) backend = NULL;
	AUTO(json) request = NULL;
	int r;

	if ((r = backend_open(options, &backend, error)) < 0 ||
	    (r = request_build(options, backend_now_usec(backend), &request, error)) < 0)
		return r;
	return ask(backend, method, request, ret, error);
}

int request_answer(const struct cli_options *options, const char *method, json_object **ret,
		   struct error *error)
{
	return open_and_ask(options, backend_ask, method, ret, error);
}

int request_lazy_answer(const struct cli_options *options, const char *method, json_object **ret,
			struct error *error)
{
	return open_and_ask(options, backend_ask_lazy, method, ret, error);
}

void answer_cut(json_object *answer, uint64_t limit)
{
	json_object *rows = json_get(answer, "rows");

	if (limit == 0 || rows_count(rows) <= limit)
		return;
	rows_cut(rows, limit);
	json_set_bool(answer, "truncated", true);
}

json_object *answer_with_nulls(json_object *object, const char *const *keys)
{
	json_object *whole = json_new_object();

	for (; *keys; keys++)
		json_set(whole, *keys, json_object_get(json_get(object, *keys)));
	return whole;
}
