// SPDX-License-Identifier: GPL-2.0-or-later
/* Clients' queries: queued, brought up to date by a mark, and run one at a time off the loop. */
#pragma once

#include "daemon/recorder.h"

#define STOPPING "ipid is stopping; ask again"

/* `answer` is NULL, and `code` a negative errno, if it failed. */
typedef void query_reply(void *context, json_object *answer, int code, const struct error *error);

struct queries;
struct backups;

struct queries *queries_new(uv_loop_t *loop, const char *database, struct recorder *recorder);
/* Only after the loop has ended. Queries that were left get -ECANCELED. */
void queries_free(struct queries *queries);
/* Starts no more queries, and cuts short the running one. */
void queries_stop(struct queries *queries);
/* They are stopped and freed with the queries. */
struct backups *queries_backups(const struct queries *queries);

/*
 * `method` is as for query_run(), or NULL for just a mark, whose answer has `until_usec`. `client`, `method`
 * and `request` must last until `reply` is called, which happens exactly once, and may happen at once.
 */
void queries_submit(struct queries *queries, uint32_t uid, const char *client, const char *method,
		    json_object *request, query_reply *reply, void *context);
