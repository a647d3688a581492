// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/committer.h"

#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define COMMIT_INTERVAL_NS NSEC_PER_SEC
#define IDLE_COMMIT_INTERVAL_NS (60 * NSEC_PER_SEC)

struct committer {
	struct pipeline *pipeline;
	struct store *store;
	commit_done *done;
	void *context;
	uint64_t started_ns;
	struct error logged;
	struct worker *worker;

	/* With the worker while `writing`. */
	bool writing, is_fresh;
	struct work work;
	struct batch *batch;
	int result;
	struct error error;
};

static void write_batch(void *context)
{
	struct committer *committer = context;

	committer->result = store_commit(committer->store, committer->batch, &committer->error);
}

static void after_write(void *context)
{
	struct committer *committer = context;
	bool failed = committer->result < 0;

	committer->writing = false;
	if (failed) {
		error_prepend(&committer->error, "Counts are waiting in memory, as they cannot be stored");
	} else {
		batch_free(TAKE(committer->batch));
		if (committer->logged.text[0])
			log_line(LOG_NOTICE, "The database is being written again.");
	}
	log_once(&committer->logged, LOG_ERR, failed ? committer->error.text : "");
	committer->done(committer->context, committer->is_fresh, failed ? committer->error.text : NULL);
}

struct committer *committer_new(uv_loop_t *loop, struct pipeline *pipeline, struct store *store,
				commit_done *done, void *context)
{
	struct committer *committer = NEW(struct committer, 1);

	*committer = (struct committer){
		pipeline,
		store,
		done,
		context,
		.worker = worker_new(loop, "ipid-store"),
		.work = { .run = write_batch, .done = after_write, .context = committer }
	};
	return committer;
}

void committer_free(struct committer *committer)
{
	worker_free(committer->worker);
	batch_free(committer->batch);
	free(committer);
}

bool committer_is_writing(const struct committer *committer)
{
	return committer->writing;
}

bool committer_is_due(const struct committer *committer, uint64_t now_ns)
{
	if (committer->writing)
		return false;

	bool has_news = committer->batch || pipeline_is_crowded(committer->pipeline) ||
			batch_has_news(pipeline_batch(committer->pipeline));

	return now_ns - committer->started_ns >= (has_news ? COMMIT_INTERVAL_NS : IDLE_COMMIT_INTERVAL_NS);
}

void committer_start(struct committer *committer)
{
	committer->is_fresh = !committer->batch;
	if (committer->is_fresh)
		committer->batch = pipeline_take_batch(committer->pipeline);
	committer->started_ns = clock_ns(CLOCK_MONOTONIC);
	committer->writing = true;
	worker_submit(committer->worker, &committer->work);
}

static int store_now(struct committer *committer, struct error *error)
{
	int r = committer->batch ? store_commit(committer->store, committer->batch, error) : 0;

	if (r == 0)
		batch_free(TAKE(committer->batch));
	return r;
}

int committer_finish(struct committer *committer, struct error *error)
{
	int r = store_now(committer, error);

	if (r < 0)
		return r;
	committer->batch = pipeline_take_batch(committer->pipeline);
	return store_now(committer, error);
}
