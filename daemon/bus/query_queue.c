// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/query_queue.h"

#include <malloc.h>
#include <stdatomic.h>

#include "common/base/times.h"
#include "common/query/counts.h"
#include "common/query/later_pages.h"
#include "common/query/query.h"
#include "daemon/bus/fair_queue.h"
#include "daemon/core/loop.h"
#include "daemon/core/worker.h"

#define RUN_TIME_MAX_NS (20 * NSEC_PER_SEC)
#define PROGRESS_STEPS 1000
/*
 * A mark costs a commit and splits the stored buckets, and the pipeline has to remember every mark that a
 * hit's late cost can fall behind. So after a burst they come no faster than this.
 */
#define MARK_INTERVAL_NS (100 * NSEC_PER_MSEC)
#define MARK_BURST 20
/* How long after a query its memory is given back, and how much has to be free for that to be worth it. */
#define TIDY_DELAY_MS 1000
#define SPARE_BYTES (4 << 20)
/* A block of this size goes back to the kernel as it is freed. */
#define MAPPED_BLOCK_BYTES (1 << 20)

struct job {
	/* First, so that a ticket is its job. */
	struct ticket ticket;
	const char *method;
	json_object *request;
	query_reply *reply;
	void *context;

	/* The mark that is being made is for it. */
	bool syncing;
	uint64_t mark_usec;
	char *commit_failure;
	/* For Counters: copied on the loop, for the query thread. */
	struct counts *counts;
	/* For any other query. */
	struct recording *recording;

	json_object *answer;
	int result;
	struct error error;
};

struct query_queue {
	const char *database;
	struct commit_loop *commit_loop;
	struct worker *worker;
	struct fair_queue jobs;
	bool syncing, sync_stores;
	/* Each mark moves it on by an interval, and one may be made while it is less than a burst ahead. */
	uint64_t marks_paid_ns;
	struct timer *mark_timer;
	/* The latest mark, or 0 if its commit failed. */
	uint64_t stored_usec;
	atomic_bool stopping;

	/* With the query thread while `running` is set. */
	struct job *running;
	struct work work;
	uint64_t deadline_ns;
	bool was_cut_short;

	/* Only the query thread uses them. */
	struct later_pages *later_pages;
	bool has_later_pages;
	/* From the start of the timer to the end of the work. */
	bool tidying;
	struct timer *tidy_timer;
	struct work tidy_work;
};

static void finish(struct query_queue *queries, struct job *job)
{
	fair_queue_remove(&queries->jobs, &job->ticket);
	job->reply(job->context, job->answer, job->result, &job->error);
	json_object_put(job->answer);
	free(job->commit_failure);
	counts_free(job->counts);
	commit_loop_return_recording(queries->commit_loop, job->recording);
	free(job);
}

void query_queue_free(struct query_queue *queries)
{
	if (!queries)
		return;
	worker_free(queries->worker);
	timer_free(queries->mark_timer);
	timer_free(queries->tidy_timer);
	later_pages_free(queries->later_pages);
	for (struct ticket *ticket = TAILQ_FIRST(&queries->jobs.tickets), *next; ticket; ticket = next) {
		struct job *job = (struct job *)ticket;

		next = TAILQ_NEXT(ticket, link);
		json_object_put(TAKE(job->answer));
		job->result = fail(&job->error, -ECANCELED, STOPPING);
		finish(queries, job);
	}
	free(queries);
}

void query_queue_stop(struct query_queue *queries)
{
	queries->stopping = true;
}

static int must_stop(void *context)
{
	struct query_queue *queries = context;

	queries->was_cut_short = queries->stopping || clock_ns(CLOCK_MONOTONIC) > queries->deadline_ns;
	return queries->was_cut_short;
}

static int read_answer(struct query_queue *queries, struct job *job)
{
	AUTO(packed_rows) rest = packed_rows_new();
	AUTO(db) db = NULL;
	int r = db_open_reader(queries->database, &db, &job->error);

	if (r < 0)
		return r;
	queries->deadline_ns = clock_ns(CLOCK_MONOTONIC) + RUN_TIME_MAX_NS;
	queries->was_cut_short = false;
	sqlite3_progress_handler(db, PROGRESS_STEPS, must_stop, queries);
	r = query_run_paged(db, job->method, job->request, job->mark_usec, job->recording, rest, &job->answer,
			    &job->error);
	/* Even if it has an answer: a small look-up that was cut short reads as finding nothing. */
	if (queries->was_cut_short) {
		json_object_put(TAKE(job->answer));
		return queries->stopping ? fail(&job->error, -ECANCELED, STOPPING)
					 : fail(&job->error, -E2BIG,
						"the query ran for more than %s; shorten its window",
						format_duration(RUN_TIME_MAX_NS).text);
	}
	/* Rows that lack a commit must not reach a client that was not told so. */
	if (r == 0 && packed_rows_count(rest) && !job->commit_failure)
		later_pages_keep(queries->later_pages, job->method, job->request, job->answer, TAKE(rest));
	return r;
}

static int answer_job(struct query_queue *queries, struct job *job)
{
	job->answer = later_pages_take(queries->later_pages, job->method, job->request);

	int r = job->answer ? 0 : read_answer(queries, job);

	if (r == 0 && job->commit_failure)
		answer_mark_incomplete(job->answer, job->commit_failure);
	return r;
}

static void run_job(void *context)
{
	struct query_queue *queries = context;
	struct job *job = queries->running;

	if (job->counts)
		job->result = counts_answer(job->counts, job->request, &job->answer, &job->error);
	else if (job->method)
		job->result = answer_job(queries, job);
	else
		json_set_number(job->answer = json_new_object(), "until_usec", job->mark_usec);
}

static void tidy(void *context)
{
	struct query_queue *queries = context;

	queries->has_later_pages = later_pages_expire(queries->later_pages);
	if (mallinfo2().fordblks > SPARE_BYTES)
		malloc_trim(0);
}

static void plan_tidying(struct query_queue *queries)
{
	if (queries->tidying || queries->stopping)
		return;
	queries->tidying = true;
	timer_start(queries->tidy_timer, TIDY_DELAY_MS);
}

static void on_tidy_timer(void *context)
{
	struct query_queue *queries = context;

	worker_submit(queries->worker, &queries->tidy_work);
}

static void after_tidying(void *context)
{
	struct query_queue *queries = context;

	queries->tidying = false;
	if (queries->has_later_pages)
		plan_tidying(queries);
}

static void move_on(struct query_queue *queries);

static void after_job(void *context)
{
	struct query_queue *queries = context;

	finish(queries, TAKE(queries->running));
	plan_tidying(queries);
	move_on(queries);
}

static void after_sync(void *context, uint64_t mark_usec, const char *failure)
{
	struct query_queue *queries = context;
	struct ticket *ticket;

	queries->syncing = false;
	if (queries->sync_stores)
		queries->stored_usec = failure ? 0 : mark_usec;
	TAILQ_FOREACH (ticket, &queries->jobs.tickets, link) {
		struct job *job = (struct job *)ticket;

		if (ticket->ready || !job->syncing)
			continue;
		ticket->ready = true;
		job->mark_usec = mark_usec;
		job->commit_failure = failure ? xasprintf("%s.", failure) : NULL;
	}
	move_on(queries);
}

static void on_mark_timer(void *context)
{
	move_on(context);
}

/* One mark serves all the jobs that came before it. */
static void ask_for_mark(struct query_queue *queries)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC),
		 allowed_ns = now_ns + (MARK_BURST - 1) * MARK_INTERVAL_NS;
	struct ticket *ticket;

	if (queries->marks_paid_ns > allowed_ns) {
		timer_start(queries->mark_timer, (queries->marks_paid_ns - allowed_ns) / NSEC_PER_MSEC + 1);
		return;
	}
	/* A scrape must not keep an idle machine's disk busy. */
	queries->sync_stores = false;
	TAILQ_FOREACH (ticket, &queries->jobs.tickets, link) {
		struct job *job = (struct job *)ticket;

		if (ticket->ready)
			continue;
		queries->syncing = job->syncing = true;
		queries->sync_stores |= !streq(job->method, "Counters");
	}
	if (!queries->syncing)
		return;
	queries->marks_paid_ns = MAX(queries->marks_paid_ns, now_ns) + MARK_INTERVAL_NS;
	commit_loop_sync(queries->commit_loop, queries->sync_stores, after_sync, queries);
}

static void move_on(struct query_queue *queries)
{
	if (queries->stopping)
		return;
	if (!queries->syncing)
		ask_for_mark(queries);
	if (queries->running || !(queries->running = (struct job *)fair_queue_serve(&queries->jobs)))
		return;
	if (streq(queries->running->method, "Counters"))
		queries->running->counts = commit_loop_count(queries->commit_loop);
	else
		queries->running->recording = commit_loop_take_recording(queries->commit_loop);
	worker_submit(queries->worker, &queries->work);
}

struct query_queue *query_queue_new(uv_loop_t *loop, const char *database, struct commit_loop *commit_loop)
{
	struct query_queue *queries = NEW(struct query_queue, 1);

	queries->database = database;
	queries->commit_loop = commit_loop;
	queries->worker = worker_new(loop, "ipid-query");
	queries->work = (struct work){ .run = run_job, .done = after_job, .context = queries };
	queries->mark_timer = timer_new(loop, on_mark_timer, queries);
	queries->later_pages = later_pages_new();
	queries->tidy_work = (struct work){ .run = tidy, .done = after_tidying, .context = queries };
	queries->tidy_timer = timer_new(loop, on_tidy_timer, queries);
	fair_queue_init(&queries->jobs);
	/* Left alone, glibc raises both to suit the largest query so far, and keeps up to 64 MiB for a
	 * thread. */
	mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, SPARE_BYTES);
	return queries;
}

void query_queue_submit(struct query_queue *queries, uint32_t uid, const char *client, const char *method,
			json_object *request, query_reply *reply, void *context)
{
	struct job *job = NEW(struct job, 1);

	*job = (struct job){ .ticket = { .uid = uid, .client = client },
			     .method = method,
			     .request = request,
			     .reply = reply,
			     .context = context };
	if (queries->stored_usec && query_is_later_page(request, queries->stored_usec)) {
		job->ticket.ready = true;
		job->mark_usec = queries->stored_usec;
	}

	struct job *surplus = (struct job *)fair_queue_add(&queries->jobs, &job->ticket);

	if (surplus) {
		surplus->result =
			fail(&surplus->error, -E2BIG,
			     "too many queries are waiting (%d for a user, %d in all); ask again later",
			     TICKETS_PER_USER_MAX, TICKETS_MAX);
		finish(queries, surplus);
	}
	move_on(queries);
}
