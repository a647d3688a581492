// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl: reads the command line, runs one verb, and turns its result into an exit status. */
#include <malloc.h>

#include "client/cli/command_line.h"
#include "client/cli/help.h"
#include "client/verbs/verbs.h"
#include "common/base/out_of_memory.h"
#include "common/base/text.h"

#define EXIT_USAGE 2
/* A block of this size has a mapping of its own, so that it grows without a copy and leaves no hole. */
#define MAPPED_BLOCK_BYTES (256 << 10)

static int run(int argc, char **argv, struct error *error)
{
	AUTO(cli_options) options = NULL;
	int r = command_line_parse(verb_table, argc, argv, &options, error);

	if (r < 0)
		return r;
	if (options->help)
		help_print(verb_table, options->verb);
	else if (options->version)
		puts("ipictl " IPID_VERSION);
	else
		return options->verb->run(options, error);
	return 0;
}

/* A stream remembers a failed write, so this one check stands for every printf() before it. */
static int finish_output(struct error *error)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return 0;
	return fail(error, -EIO, "cannot write the output: %s; send it somewhere else",
		    strerror(-negative_errno()));
}

int main(int argc, char **argv)
{
	const struct verb *verb = verb_spot(verb_table, argv + (argc > 0));
	int error_status = verb ? verb->error_status : 0;
	struct error error = { 0 };
	char line[4 * sizeof(error.text)];

	out_of_memory_watch(error_status ?: EXIT_FAILURE);
	mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_BYTES);

	int r = run(argc, argv, &error);

	if (r >= 0)
		r = finish_output(&error) ?: r;
	if (r >= 0)
		return r;
	/* Errors quote arguments, which can hold a newline. An empty one has been reported already. */
	if (text_escape(line, sizeof(line), error.text, strlen(error.text)) > 0)
		(void)fprintf(stderr, "ipictl: %s\n", line);
	if (error_status)
		return error_status;
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
