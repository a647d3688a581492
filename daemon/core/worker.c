// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/core/worker.h"

#include <signal.h>

#include "daemon/core/loop.h"
#include "daemon/core/privileges.h"

TAILQ_HEAD(work_list, work);

struct worker {
	pthread_t thread;
	uv_async_t wake_loop;

	/* Guards what follows. It is never held while work runs. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct work_list waiting, finished;
	bool ending;
};

struct thread {
	void *(*run)(void *context);
	void *context;
};

static void *run_without_privileges(void *argument)
{
	struct thread thread = *(struct thread *)argument;

	free(argument);
	privileges_drop_on_this_thread();
	return thread.run(thread.context);
}

pthread_t thread_start(const char *name, void *(*run)(void *context), void *context)
{
	sigset_t all, before;
	pthread_t thread;
	struct thread *argument = NEW(struct thread, 1);

	*argument = (struct thread){ run, context };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&thread, NULL, run_without_privileges, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code != 0) {
		(void)fprintf(stderr, "cannot start the thread %s: %s\n", name, strerror(code));
		exit(EXIT_FAILURE);
	}
	(void)pthread_setname_np(thread, name);
	return thread;
}

static struct work *take_first(struct work_list *list)
{
	struct work *work = TAILQ_FIRST(list);

	if (work)
		TAILQ_REMOVE(list, work, link);
	return work;
}

static void *run_thread(void *context)
{
	struct worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	while (!worker->ending) {
		struct work *work = take_first(&worker->waiting);

		if (!work) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		pthread_mutex_unlock(&worker->lock);
		work->run(work->context);
		pthread_mutex_lock(&worker->lock);
		TAILQ_INSERT_TAIL(&worker->finished, work, link);
		uv_async_send(&worker->wake_loop);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

/* Work that a `done` submits waits for the next turn, or quick work could keep the loop here. */
static void on_finished(uv_async_t *handle)
{
	struct worker *worker = handle->data;
	struct work_list finished = TAILQ_HEAD_INITIALIZER(finished);

	pthread_mutex_lock(&worker->lock);
	TAILQ_CONCAT(&finished, &worker->finished, link);
	pthread_mutex_unlock(&worker->lock);
	for (struct work *work; (work = take_first(&finished));)
		work->done(work->context);
}

struct worker *worker_new(uv_loop_t *loop, const char *name)
{
	struct worker *worker = NEW(struct worker, 1);

	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	TAILQ_INIT(&worker->waiting);
	TAILQ_INIT(&worker->finished);
	uv_async_init(loop, &worker->wake_loop, on_finished);
	worker->wake_loop.data = worker;
	worker->thread = thread_start(name, run_thread, worker);
	return worker;
}

void worker_submit(struct worker *worker, struct work *work)
{
	pthread_mutex_lock(&worker->lock);
	TAILQ_INSERT_TAIL(&worker->waiting, work, link);
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->changed);
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->ending = true;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->changed);
	pthread_join(worker->thread, NULL);
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	close_and_free(&worker->wake_loop);
}
