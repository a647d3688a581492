// SPDX-License-Identifier: GPL-2.0-or-later
/* The parts that every HTML report has. */
#pragma once

#include "client/export/export.h"
#include "client/render/table.h"

/* Ends within the header's line on the period of `answer`, for the caller to add to and close. */
void page_begin(struct exporter *out, const char *title, json_object *answer);
/* One item of a list with the class `figures`. `form` is for markup(). */
void page_figure(struct exporter *out, const char *label, bool is_known, const char *form, uint64_t value);
/* A view's columns as a table. */
void page_table(struct exporter *out, const char *id, const struct view *view, json_object *rows);
/* A row of Why. */
void page_cause(struct exporter *out, json_object *cause);

int page_ask_worst_hits(struct exporter *out, json_object **ret);
void page_worst_hits(struct exporter *out, json_object *answer);
/* `status` has the `host_facts` and `isolated_cpus` of Status. `since_usec` is the report's start. */
void page_host(struct exporter *out, json_object *status, uint64_t since_usec);
