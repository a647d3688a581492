// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies of the database for bus clients: made off the loop, one at a time. */
#pragma once

#include "daemon/bus/query_queue.h"

/* `fd` is read-only and closed after the call; or it is a negative errno. */
typedef void backup_reply(void *context, int fd, const struct error *error);

struct backups *backups_new(uv_loop_t *loop, const char *database, struct query_queue *queries);
/* After the loop has stopped, and the query queue is freed. Calls that were left get -ECANCELED. */
void backups_free(struct backups *backups);
/* Starts no more copies, and cuts short the running one. */
void backups_stop(struct backups *backups);

/* `client` must last until `reply` is called, which happens exactly once, and may happen at once. */
void backups_submit(struct backups *backups, uint32_t uid, const char *client, backup_reply *reply,
		    void *context);
