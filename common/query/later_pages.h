// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The rest of answers whose first page has been given, so that a later page need not read the window again.
 * A page that is not here is made from the database, as its cursor has all that is needed. For one thread.
 */
#pragma once

#include "common/base/packed_rows.h"

struct later_pages;

struct later_pages *later_pages_new(void);
void later_pages_free(struct later_pages *pages);
DEFINE_AUTO(later_pages, later_pages_free);

/* Takes over `rest`, the rows after those of `answer`, as query_run_paged() gave them. */
void later_pages_keep(struct later_pages *pages, const char *method, json_object *request,
		      json_object *answer, struct packed_rows *rest);
/* The page that the request's cursor asks for, or NULL. */
json_object *later_pages_take(struct later_pages *pages, const char *method, json_object *request);
/* Drops what no one has asked for lately. Returns whether anything is left. */
bool later_pages_expire(struct later_pages *pages);
