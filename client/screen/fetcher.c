// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/fetcher.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct fetcher {
	fetcher_work *work;
	pthread_t thread;
	int done_fd;
	/* Only the thread uses it. */
	struct backend *backend;

	/* Guards the rest. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	json_object *waiting, *done;
	int result;
	struct error error;
	bool is_working, is_superseded, is_ending;
};

static void destroy(struct fetcher *fetcher)
{
	backend_free(fetcher->backend);
	json_object_put(fetcher->waiting);
	json_object_put(fetcher->done);
	close_fd(&fetcher->done_fd);
	free(fetcher);
}

static int do_job(struct fetcher *fetcher, json_object *job, struct error *error)
{
	int r = fetcher->backend ? 0 : backend_open(&(struct cli_options){ 0 }, &fetcher->backend, error);

	/* The bus itself may have restarted, so the next job connects anew. */
	if (r == 0 && (r = fetcher->work(fetcher->backend, job, error)) < 0)
		backend_free(TAKE(fetcher->backend));
	return r;
}

/* Called with the lock, which it lets go for the time of the work. */
static void take_turn(struct fetcher *fetcher)
{
	AUTO(json) job = TAKE(fetcher->waiting);
	struct error error = { 0 };

	fetcher->is_working = true;
	fetcher->is_superseded = false;
	pthread_mutex_unlock(&fetcher->lock);

	int r = do_job(fetcher, job, &error);

	pthread_mutex_lock(&fetcher->lock);
	fetcher->is_working = false;
	if (fetcher->is_superseded)
		return;
	fetcher->done = TAKE(job);
	fetcher->result = r;
	fetcher->error = error;
	(void)eventfd_write(fetcher->done_fd, 1);
}

static void *run(void *context)
{
	struct fetcher *fetcher = context;
	bool is_abandoned = false;

	pthread_mutex_lock(&fetcher->lock);
	while (!fetcher->is_ending)
		if (fetcher->waiting) {
			take_turn(fetcher);
			is_abandoned = fetcher->is_ending;
		} else {
			pthread_cond_wait(&fetcher->changed, &fetcher->lock);
		}
	pthread_mutex_unlock(&fetcher->lock);
	if (is_abandoned)
		destroy(fetcher);
	return NULL;
}

int fetcher_new(fetcher_work *work, struct fetcher **ret, struct error *error)
{
	struct fetcher *fetcher = NEW(struct fetcher, 1);

	*fetcher = (struct fetcher){
		.work = work,
		.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	pthread_cond_init(&fetcher->changed, NULL);

	int r = fetcher->done_fd < 0 ? negative_errno()
				     : -pthread_create(&fetcher->thread, NULL, run, fetcher);

	if (r < 0) {
		destroy(fetcher);
		return fail(error, -EIO, "cannot start a thread: %s; use --once", strerror(-r));
	}
	*ret = fetcher;
	return 0;
}

/* A thread that is working is left to free the fetcher itself. */
void fetcher_free(struct fetcher *fetcher)
{
	if (!fetcher)
		return;
	pthread_mutex_lock(&fetcher->lock);

	pthread_t thread = fetcher->thread;
	bool is_working = fetcher->is_working;

	fetcher->is_ending = true;
	pthread_cond_signal(&fetcher->changed);
	pthread_mutex_unlock(&fetcher->lock);
	if (is_working) {
		pthread_detach(thread);
		return;
	}
	pthread_join(thread, NULL);
	destroy(fetcher);
}

void fetcher_submit(struct fetcher *fetcher, json_object *job)
{
	pthread_mutex_lock(&fetcher->lock);
	json_object_put(TAKE(fetcher->done));
	json_object_put(fetcher->waiting);
	fetcher->waiting = job;
	fetcher->is_superseded = true;
	pthread_cond_signal(&fetcher->changed);
	pthread_mutex_unlock(&fetcher->lock);
}

int fetcher_fd(const struct fetcher *fetcher)
{
	return fetcher->done_fd;
}

json_object *fetcher_collect(struct fetcher *fetcher, int *result, struct error *error)
{
	eventfd_t ignored;

	pthread_mutex_lock(&fetcher->lock);
	(void)eventfd_read(fetcher->done_fd, &ignored);

	json_object *job = TAKE(fetcher->done);

	if (job) {
		*result = fetcher->result;
		*error = fetcher->error;
	}
	pthread_mutex_unlock(&fetcher->lock);
	return job;
}
