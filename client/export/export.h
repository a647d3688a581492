// SPDX-License-Identifier: GPL-2.0-or-later
/* What the formats of `ipictl export` share. */
#pragma once

#include "client/backend/backend.h"

#define EXPORT_ONLY_SENT "It has only sent hits, as no local ones were recorded."

struct exporter {
	const struct cli_options *options;
	struct backend *backend;
	/* The first answer fixes its window, so that all parts of an export are about the same hits. */
	json_object *request;
	/* Write errors are left in the stream. */
	FILE *out;
	struct error *error;
};

/* `by` ends with NULL. It and `of` may be NULL. A `limit` of 0 is none. */
struct question {
	const char *method;
	const char *const *by;
	const char *of;
	uint64_t limit;
	/* As with backend_ask_lazy(). */
	bool is_lazy;
};

int export_ask(struct exporter *exporter, const struct question *question, json_object **ret);
/*
 * Asks Noise, and makes later questions cover local hits if it says that any were recorded. If not, their
 * lack would mark every count as incomplete, and so hide where a sent hit may be missing.
 */
int export_take_in_local(struct exporter *exporter, json_object **ret_noise);
/* Every hit that was kept singly, oldest first, with `time_ns`. There is at least one page. */
int export_hits(struct exporter *exporter, int (*visit)(void *context, json_object *page), void *context);
/* An answer's window and coverage in a line, to be freed. */
char *export_coverage(json_object *answer);
void export_print(struct exporter *exporter, const char *format, ...) PRINTF(2);

int export_perfetto(struct exporter *exporter);
int export_folded(struct exporter *exporter);
int export_html(struct exporter *exporter);
int export_database(struct exporter *exporter);
