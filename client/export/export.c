// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/export/export.h"

#include <stdarg.h>

#include "client/render/render.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/query/answer.h"

int export_ask(struct exporter *exporter, const struct question *question, json_object **ret)
{
	AUTO(json) request = json_copy(exporter->request);

	for (const char *const *key = question->by; key && *key; key++)
		json_push_text(json_get(request, "by") ?: json_set(request, "by", json_new_array()), "%s",
			       *key);
	if (question->of)
		json_set_text(request, "of", question->of);
	if (question->limit)
		json_set_number(request, "limit", question->limit);

	typeof(backend_ask) *ask = question->is_lazy ? backend_ask_lazy : backend_ask;
	int r = ask(exporter->backend, question->method, request, ret, exporter->error);

	if (r < 0)
		return r;
	json_set_number(exporter->request, "since_usec", json_number(*ret, "since_usec"));
	json_set_number(exporter->request, "until_usec", json_number(*ret, "until_usec"));
	return 0;
}

int export_take_in_local(struct exporter *exporter, json_object **ret_noise)
{
	int r = export_ask(exporter, &(struct question){ .method = "Noise" }, ret_noise);

	if (r == 0 && answer_could_see_local(*ret_noise))
		json_set_bool(exporter->request, "all", true);
	return r;
}

int export_hits(struct exporter *exporter, int (*visit)(void *context, json_object *page), void *context)
{
	AUTO(json) request = json_copy(exporter->request);

	json_set_bool(request, "whole", true);
	do {
		AUTO(json) page = NULL;
		int r = backend_ask_page(exporter->backend, "Events", request, &page, exporter->error)
				?: visit(context, page);

		if (r < 0)
			return r;
		json_set_text(request, "cursor", json_text(page, "cursor"));
	} while (json_get(request, "cursor"));
	return 0;
}

char *export_coverage(json_object *answer)
{
	json_object *coverage = json_get(answer, "coverage");
	const char *cpus = json_text(coverage, "cpus") ?: "";
	AUTO(string) left_out = render_left_out(answer);
	char *line = xasprintf("%s to %s", format_time(json_number(answer, "since_usec"), false).text,
			       format_time(json_number(answer, "until_usec"), false).text);

	if (*cpus)
		append(&line, ", CPU%s %s", plural_of_list(cpus), cpus);
	append(&line, ". %s",
	       !json_flag(coverage, "complete")         ? "Incomplete:"
	       : json_number(coverage, "observed_usec") ? "Watched all of it, nothing lost."
							: "Nothing watched.");
	JSON_FOREACH (note, json_get(coverage, "notes"))
		append(&line, " %s", json_object_get_string(note));
	append(&line, "%s", left_out);
	return line;
}

void export_print(struct exporter *exporter, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vfprintf(exporter->out, format, arguments);
	va_end(arguments);
}
