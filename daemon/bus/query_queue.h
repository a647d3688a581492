// SPDX-License-Identifier: GPL-2.0-or-later
/* Clients' queries: queued, brought up to date by a mark, and run one at a time off the loop. */
#pragma once

#include "daemon/service/commit_loop.h"

#define STOPPING "ipid is stopping; ask again"

/* `answer` is NULL, and `code` a negative errno, if it failed. */
typedef void query_reply(void *context, json_object *answer, int code, const struct error *error);

struct query_queue;

struct query_queue *query_queue_new(uv_loop_t *loop, const char *database, struct commit_loop *commit_loop);
/* After the loop has stopped. Queries that were left get -ECANCELED. */
void query_queue_free(struct query_queue *queries);
/* Starts no more queries, and cuts short the running one. */
void query_queue_stop(struct query_queue *queries);

/*
 * `method` is as for query_run(), or NULL for just a mark, whose answer has `until_usec`. `client`, `method`
 * and `request` must last until `reply` is called, which happens exactly once, and may happen at once.
 */
void query_queue_submit(struct query_queue *queries, uint32_t uid, const char *client, const char *method,
			json_object *request, query_reply *reply, void *context);
