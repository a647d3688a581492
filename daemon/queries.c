// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/queries.h"

#include <stdatomic.h>
#include <sys/queue.h>

#include "common/query/query.h"
#include "common/times.h"

#define JOBS_MAX 256
#define JOBS_PER_CLIENT_MAX 16
#define RUN_TIME_MAX_NS (20 * NSEC_PER_SEC)
#define PROGRESS_STEPS 100000

struct job {
	TAILQ_ENTRY(job) link;
	const char *client, *method;
	json_object *request;
	query_reply *reply;
	void *context;
	/* How many jobs of its client were ahead of it. Lower rounds go first, so a flood starves no one. */
	size_t round;

	enum {
		JOB_NEW,
		JOB_SYNCING,
		JOB_READY,
	} state;
	uint64_t mark_usec;
	char *commit_failure;

	json_object *answer;
	int result;
	struct error error;
};

struct queries {
	uv_loop_t *loop;
	const char *database;
	struct recorder *recorder;
	TAILQ_HEAD(, job) jobs;
	bool syncing;
	atomic_bool stopping;

	/* With the query thread while `running` is set. */
	struct job *running;
	uv_work_t work;
	uint64_t deadline_ns;
};

struct queries *queries_new(uv_loop_t *loop, const char *database, struct recorder *recorder)
{
	struct queries *queries = NEW(struct queries, 1);

	queries->loop = loop;
	queries->database = database;
	queries->recorder = recorder;
	queries->work.data = queries;
	TAILQ_INIT(&queries->jobs);
	return queries;
}

static void finish(struct queries *queries, struct job *job)
{
	TAILQ_REMOVE(&queries->jobs, job, link);
	job->reply(job->context, job->answer, job->result, &job->error);
	json_object_put(job->answer);
	json_object_put(job->request);
	free(job->commit_failure);
	free(job);
}

void queries_free(struct queries *queries)
{
	if (!queries)
		return;
	for (struct job *job = TAILQ_FIRST(&queries->jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		job->result = fail(&job->error, -ECANCELED, "ipid is stopping; ask again");
		finish(queries, job);
	}
	free(queries);
}

void queries_stop(struct queries *queries)
{
	queries->stopping = true;
}

static int must_stop(void *context)
{
	struct queries *queries = context;

	return queries->stopping || clock_ns(CLOCK_MONOTONIC) > queries->deadline_ns;
}

static int answer_job(struct queries *queries, struct job *job)
{
	AUTO(db) db = NULL;
	int r = db_open_reader(queries->database, &db, &job->error);

	if (r < 0)
		return r;
	queries->deadline_ns = clock_ns(CLOCK_MONOTONIC) + RUN_TIME_MAX_NS;
	sqlite3_progress_handler(db, PROGRESS_STEPS, must_stop, queries);
	r = query_run(db, job->method, job->request, job->mark_usec, &job->answer, &job->error);
	if (r < 0 && must_stop(queries) && !queries->stopping)
		return fail(&job->error, -E2BIG, "the query ran for more than %s; shorten its window",
			    format_duration(RUN_TIME_MAX_NS).text);
	if (r == 0 && job->commit_failure)
		answer_mark_incomplete(job->answer, job->commit_failure);
	return r;
}

static void run_job(uv_work_t *work)
{
	struct queries *queries = work->data;
	struct job *job = queries->running;

	if (job->method)
		job->result = answer_job(queries, job);
	else
		json_set_number(job->answer = json_new_object(), "until_usec", job->mark_usec);
}

static void move_on(struct queries *queries);

static void after_job(uv_work_t *work, UNUSED int status)
{
	struct queries *queries = work->data;

	finish(queries, TAKE(queries->running));
	move_on(queries);
}

static void after_sync(void *context, uint64_t mark_usec, const char *failure)
{
	struct queries *queries = context;
	struct job *job;

	queries->syncing = false;
	TAILQ_FOREACH (job, &queries->jobs, link)
		if (job->state == JOB_SYNCING) {
			job->state = JOB_READY;
			job->mark_usec = mark_usec;
			job->commit_failure = failure ? xasprintf("%s.", failure) : NULL;
		}
	move_on(queries);
}

/* One mark serves all the jobs that came before it. */
static void move_on(struct queries *queries)
{
	struct job *job, *next = NULL;
	bool needs_mark = false;

	if (queries->stopping)
		return;
	TAILQ_FOREACH (job, &queries->jobs, link) {
		if (job->state == JOB_NEW && !queries->syncing) {
			job->state = JOB_SYNCING;
			needs_mark = true;
		}
		if (job->state == JOB_READY && (!next || job->round < next->round))
			next = job;
	}
	if (needs_mark) {
		queries->syncing = true;
		recorder_sync(queries->recorder, after_sync, queries);
	}
	if (!next || queries->running)
		return;
	TAILQ_FOREACH (job, &queries->jobs, link)
		job->round -= job->round > 0 && streq(job->client, next->client);
	queries->running = next;
	uv_queue_work(queries->loop, &queries->work, run_job, after_job);
}

void queries_submit(struct queries *queries, const char *client, const char *method, json_object *request,
		    query_reply *reply, void *context)
{
	size_t all = 0, own = 0;
	struct error error;
	struct job *job;

	TAILQ_FOREACH (job, &queries->jobs, link) {
		all++;
		own += streq(job->client, client);
	}
	if (all >= JOBS_MAX || own >= JOBS_PER_CLIENT_MAX) {
		json_object_put(request);
		reply(context, NULL,
		      fail(&error, -E2BIG,
			   "too many queries are waiting (%d for a client, %d in all); ask again later",
			   JOBS_PER_CLIENT_MAX, JOBS_MAX),
		      &error);
		return;
	}
	job = NEW(struct job, 1);
	*job = (struct job){ .client = client,
			     .method = method,
			     .request = request,
			     .reply = reply,
			     .context = context,
			     .round = own };
	TAILQ_INSERT_TAIL(&queries->jobs, job, link);
	move_on(queries);
}
