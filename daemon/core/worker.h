// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A thread for one kind of work that can wait, so that the loop never does. Each kind has its own worker, so
 * one that hangs holds up no other. docs/code.md lists them.
 */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "common/base/util.h"

/* Part of its owner, which submits it again only after `done`. That bounds every worker's queue. */
struct work {
	/* On the worker's thread. */
	void (*run)(void *context);
	/* Then on the loop. */
	void (*done)(void *context);
	void *context;

	TAILQ_ENTRY(work) link;
};

struct worker;

/* `name` is the thread's, of at most 15 bytes. */
struct worker *worker_new(uv_loop_t *loop, const char *name);
void worker_submit(struct worker *worker, struct work *work);
/*
 * After the loop has stopped: waits for the work that is running, and ends the thread. No other work starts,
 * and no `done` is called. The worker is freed when the loop next runs, as libuv closes handles only then.
 */
void worker_free(struct worker *worker);

/* Starts a thread that takes no signal. Without threads the daemon cannot work, so a failure is fatal. */
pthread_t thread_start(const char *name, void *(*run)(void *context), void *context);
