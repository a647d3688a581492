// SPDX-License-Identifier: GPL-2.0-or-later
/* Where an export goes: standard output, or a file that appears whole or not at all. */
#pragma once

#include "client/cli/options.h"

struct output;

/* Refuses a file that the options name as input, and for a database also a terminal. */
int output_open(const struct cli_options *options, bool is_database, struct output **ret,
		struct error *error);
/* Write errors are left in the stream, for output_finish(). */
FILE *output_stream(const struct output *output);
int output_finish(struct output *output, struct error *error);
/* Discards a file that was not finished. */
void output_free(struct output *output);
DEFINE_AUTO(output, output_free);
