// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints answers on standard output, in the form that the options chose. JSON and CSV always have every
 * column; a verb shapes only the table. Write errors are left in the stream, for main().
 */
#pragma once

#include "client/render/table.h"
#include "common/base/times.h"

void render_rows(const struct cli_options *options, json_object *answer, const struct view *view);
/* An answer without rows. Its table is `facts`, an object of labels and their texts. `goes_last` is for
 * csv_print_object(). */
void render_object(const struct cli_options *options, json_object *answer, json_object *facts,
		   bool (*goes_last)(const char *column));

/* The last lines of a table: whether it was cut, if it was; and its window and coverage, then `hint`. */
void render_cut(json_object *answer);
void render_coverage(const struct cli_options *options, json_object *answer, const char *hint);

/* What to say in place of a table of hits that has no rows. */
const char *render_no_hits(const struct cli_options *options);
/* The hits that an answer lacks for any reason but its limit, or may have twice, in one line; or "". To be
 * freed. */
char *render_shortfall(json_object *answer);
/* What an answer of sent hits leaves out, in sentences that each follow a blank; or "". To be freed. */
char *render_left_out(json_object *answer);
/* Of standard output, in columns; 0 if that is not a terminal. */
size_t render_terminal_width(void);
/* In the unit that suits it: "3.3/s", "12/min". */
struct label render_rate(double per_second);
