// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl export: the hits as a file for another tool, or for a colleague. */
#include "client/export/export.h"

#include "client/backend/request.h"
#include "client/export/output.h"
#include "common/base/text.h"

#define FORMAT_NAMES "perfetto, folded, html or db"

static const struct format {
	const char *name;
	const char *extensions[2];
	int (*write)(struct exporter *exporter);
	bool is_database;
} formats[] = {
	{ "perfetto", { ".json", ".perfetto" }, export_perfetto, false },
	{ "folded", { ".folded", ".collapsed" }, export_folded, false },
	{ "html", { ".html", ".htm" }, export_html, false },
	{ "db", { ".db", ".sqlite" }, export_database, true },
};

static int format_by_name(const char *name, const struct format **ret, struct error *error)
{
	struct suggestion nearest = { .word = name };

	FOREACH (format, formats) {
		if (strcasecmp(format->name, name) == 0) {
			*ret = format;
			return 0;
		}
		suggest(&nearest, format->name);
	}
	error_format(error, "--format: '%.60s' is not a format (" FORMAT_NAMES ")", name);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

static int format_by_extension(const char *path, const struct format **ret, struct error *error)
{
	const char *ending = strrchr(path ?: "", '.') ?: "";

	FOREACH (format, formats)
		FOREACH (extension, format->extensions)
			if (strcasecmp(*extension, ending) == 0) {
				*ret = format;
				return 0;
			}
	return fail(error, -EINVAL,
		    "give --format " FORMAT_NAMES
		    ", or an --output that ends in .json, .folded, .html or .db");
}

static int run(const struct cli_options *options, struct error *error)
{
	const struct format *format;
	AUTO(output) output = NULL;
	AUTO(backend) backend = NULL;
	AUTO(json) request = NULL;
	struct cli_options uncut = *options;
	int r = options->format ? format_by_name(options->format, &format, error)
				: format_by_extension(options->output, &format, error);

	if (r < 0)
		return r;
	if (format->is_database && (options->given & (TAKES_CPUS | TAKES_WINDOW | TAKES_FILTERS)))
		return fail(error, -EINVAL,
			    "the format db copies everything, so it takes no window, CPUs or filters; give "
			    "those when you read the copy with --db");
	/* A terminal's default limit is for tables. */
	uncut.has_limit = true;
	if ((r = output_open(options, format->is_database, &output, error)) < 0 ||
	    (r = backend_open(options, &backend, error)) < 0 ||
	    (r = request_build(&uncut, backend_now_usec(backend), &request, error)) < 0)
		return r;

	struct exporter exporter = { options, backend, request, output_stream(output), error };

	return format->write(&exporter) ?: output_finish(output, error);
}

const struct verb verb_export = {
	.name = "export",
	.summary = "A report, a trace, flame-graph stacks or a copy of the database",
	.takes = TAKES_CPUS | TAKES_SCOPE | TAKES_WINDOW | TAKES_FILTERS | TAKES_SOURCE | TAKES_EXPORT,
	.run = run,
	.examples = {
		{ "--isolated --since today --output report.html", "one page to attach to a ticket" },
		{ "--from trace.dat --format perfetto --output trace.json", "each send and its handler, for Perfetto" },
		{ "--cpu 2 --format folded", "the senders' stacks, for flamegraph.pl" },
		{ "--format db --output history.db", "a consistent copy, to read with --db" },
	},
};
