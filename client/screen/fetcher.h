// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Asks the daemon on a thread of its own, so that keys never wait for it. A job is a JSON object, which the
 * work fills with answers. json-c is not thread-safe, so a job must share no value with anything else.
 */
#pragma once

#include "client/backend/backend.h"

struct fetcher;
typedef int fetcher_work(struct backend *backend, json_object *job, struct error *error);

int fetcher_new(fetcher_work *work, struct fetcher **ret, struct error *error);
/* Does not wait for a job that is running. */
void fetcher_free(struct fetcher *fetcher);

/* Takes over the job. Earlier jobs that were not collected are dropped; NULL only drops them. */
void fetcher_submit(struct fetcher *fetcher, json_object *job);
/* Readable when it is time to call fetcher_collect(). */
int fetcher_fd(const struct fetcher *fetcher);
/* The latest job if it is done, with the work's result; else NULL. */
json_object *fetcher_collect(struct fetcher *fetcher, int *result, struct error *error);
