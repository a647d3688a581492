// SPDX-License-Identifier: GPL-2.0-or-later
/* Where answers come from: the daemon, a database, a capture or a fleet. All take the requests of query.h. */
#pragma once

#include "client/cli/options.h"
#include "common/db/db.h"

struct backend;

int backend_open(const struct cli_options *options, struct backend **ret, struct error *error);
void backend_free(struct backend *backend);
DEFINE_AUTO(backend, backend_free);
/* From now on answers come from this database, which the backend closes. */
void backend_take_database(struct backend *backend, sqlite3 *db);

/* How long to wait for the daemon's answers. */
void backend_set_patience(struct backend *backend, uint64_t usec);
/* What relative times count from. */
uint64_t backend_now_usec(struct backend *backend);
/*
 * Gives a whole answer, its pages joined, in which every row has every column. `request` is NULL for a
 * method that takes no argument and has no rows.
 */
int backend_ask(struct backend *backend, const char *method, json_object *request, json_object **ret,
		struct error *error);
/* The same for an answer that can be long: its rows are a lazy list of common/base/rows.h. */
int backend_ask_lazy(struct backend *backend, const char *method, json_object *request, json_object **ret,
		     struct error *error);
/* One page, as query.h describes it, for an answer that is too large to hold. Not of a fleet. */
int backend_ask_page(struct backend *backend, const char *method, json_object *request, json_object **ret,
		     struct error *error);
/* Asks the daemon for a change, which has no answer. */
int backend_tell(struct backend *backend, const char *method, json_object *keys, struct error *error);
/* Returns the descriptor of a consistent copy of the database, to be closed. */
int backend_copy(struct backend *backend, struct error *error);
