// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Invariant: at most one copy takes room on the disk, whatever clients do with their descriptors. The daemon
 * keeps the file open for writing, and empties it before it makes the next.
 *
 * The client's descriptor carries a flock(), which lasts while it is open anywhere, a socket's queue
 * included. That tells when a copy is given back. A client that drops the lock loses its copy early.
 */
#include "daemon/bus/backup.h"

#include <libgen.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/base/times.h"
#include "common/db/dbcopy.h"

/* One for each user. It also bounds the descriptors that can lie unread in the bus. */
#define LOANS_MAX 16
/* After this, a copy that is still open has to make way for one that is waiting. */
#define LEASE_NS (30 * NSEC_PER_SEC)
#define COPY_TIME_MAX_NS (60 * NSEC_PER_SEC)
#define RECHECK_MS 200

struct loan {
	TAILQ_ENTRY(loan) link;
	struct backups *backups;
	uint32_t uid;
	enum {
		LOAN_SYNCING,
		LOAN_WAITING,
		LOAN_LENT,
		LOAN_EMPTIED
	} state;
	backup_reply *reply;
	void *context;
	uint64_t started_ns, lent_ns;
	struct dbcopy copy;
	int result;
	struct error error;
};

struct backups {
	const char *database;
	struct query_queue *queries;
	/* In the order of arrival. */
	TAILQ_HEAD(, loan) loans;
	uv_timer_t recheck;
	/* A snapshot keeps the log from being reused, so each copy is followed by a rest as long as it took.
	 */
	uint64_t rested_ns;
	atomic_bool stopping;
	/* Its copy, result and error are with the worker thread. */
	struct loan *running;
	uv_work_t work;
};

struct backups *backups_new(uv_loop_t *loop, const char *database, struct query_queue *queries)
{
	struct backups *backups = NEW(struct backups, 1);

	backups->database = database;
	backups->queries = queries;
	TAILQ_INIT(&backups->loans);
	uv_timer_init(loop, &backups->recheck);
	backups->recheck.data = backups->work.data = backups;
	return backups;
}

static void end_loan(struct loan *loan)
{
	TAILQ_REMOVE(&loan->backups->loans, loan, link);
	dbcopy_close(&loan->copy);
	free(loan);
}

static void refuse(struct loan *loan, int code, const struct error *error)
{
	loan->reply(loan->context, code, error);
	end_loan(loan);
}

void backups_free(struct backups *backups)
{
	for (struct loan *loan = TAILQ_FIRST(&backups->loans), *next; loan; loan = next) {
		next = TAILQ_NEXT(loan, link);
		if (loan->state == LOAN_WAITING)
			refuse(loan, fail(&loan->error, -ECANCELED, STOPPING), &loan->error);
		else
			end_loan(loan);
	}
	free(backups);
}

void backups_stop(struct backups *backups)
{
	backups->stopping = true;
}

static bool is_given_back(const struct loan *loan)
{
	return loan->state >= LOAN_LENT && flock(loan->copy.writer, LOCK_EX | LOCK_NB) == 0;
}

static int check_progress(void *context, struct error *error)
{
	const struct loan *loan = context;

	if (loan->backups->stopping)
		return fail(error, -ECANCELED, STOPPING);
	if (clock_ns(CLOCK_MONOTONIC) - loan->started_ns > COPY_TIME_MAX_NS)
		return fail(error, -E2BIG, "the copy took more than %s; copy the file with --db %s",
			    format_duration(COPY_TIME_MAX_NS).text, loan->backups->database);
	return 0;
}

static void make_copy(uv_work_t *work)
{
	struct backups *backups = work->data;
	struct loan *loan = backups->running;
	AUTO(string) path = xstrdup(backups->database);
	AUTO(db) db = NULL;

	loan->result =
		db_open_reader(backups->database, &db, &loan->error)
			?: dbcopy_make(db, dirname(path), check_progress, loan, &loan->copy, &loan->error);
	if (loan->result == 0 && flock(loan->copy.reader, LOCK_SH | LOCK_NB) < 0)
		loan->result = fail(&loan->error, -EIO, "cannot lock the copy: %m");
}

/* Freeing a large file's blocks can take long. */
static void empty_copy(uv_work_t *work)
{
	struct loan *loan = ((struct backups *)work->data)->running;

	loan->result = ftruncate(loan->copy.writer, 0);
}

static void move_on(struct backups *backups);

static void on_recheck(uv_timer_t *timer)
{
	move_on(timer->data);
}

static void after_copy(uv_work_t *work, UNUSED int status)
{
	struct backups *backups = work->data;
	struct loan *loan = TAKE(backups->running);

	loan->lent_ns = clock_ns(CLOCK_MONOTONIC);
	backups->rested_ns = loan->lent_ns + (loan->lent_ns - loan->started_ns);
	if (loan->result < 0) {
		refuse(loan, loan->result, &loan->error);
	} else {
		loan->state = LOAN_LENT;
		loan->reply(loan->context, loan->copy.reader, NULL);
		close_fd(&loan->copy.reader);
	}
	move_on(backups);
}

static void after_emptying(uv_work_t *work, UNUSED int status)
{
	struct backups *backups = work->data;
	struct loan *loan = TAKE(backups->running);

	if (loan->result == 0) {
		loan->state = LOAN_EMPTIED;
		move_on(backups);
	} else if (!backups->stopping) {
		uv_timer_start(&backups->recheck, on_recheck, RECHECK_MS, 0);
	}
}

static void move_on(struct backups *backups)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct loan *lent = NULL, *waiting = NULL;

	if (backups->stopping || backups->running)
		return;
	for (struct loan *loan = TAILQ_FIRST(&backups->loans), *next; loan; loan = next) {
		next = TAILQ_NEXT(loan, link);
		if (loan->state == LOAN_LENT)
			lent = loan;
		else if (loan->state == LOAN_WAITING)
			waiting = waiting ?: loan;
		else if (is_given_back(loan))
			end_loan(loan);
	}
	if (lent && (is_given_back(lent) || (waiting && now_ns - lent->lent_ns > LEASE_NS))) {
		backups->running = lent;
		uv_queue_work(backups->recheck.loop, &backups->work, empty_copy, after_emptying);
	} else if (!lent && waiting && now_ns >= backups->rested_ns) {
		backups->running = waiting;
		waiting->started_ns = now_ns;
		uv_queue_work(backups->recheck.loop, &backups->work, make_copy, after_copy);
	} else if (!TAILQ_EMPTY(&backups->loans)) {
		uv_timer_start(&backups->recheck, on_recheck, RECHECK_MS, 0);
	}
}

/* If the commit failed, the copy's coverage ends where its hits do. */
static void after_mark(void *context, json_object *answer, int code, const struct error *error)
{
	struct loan *loan = context;

	if (!answer) {
		refuse(loan, code, error);
		return;
	}
	loan->state = LOAN_WAITING;
	move_on(loan->backups);
}

static int check_share(const struct backups *backups, uint32_t uid, struct error *error)
{
	const struct loan *loan;
	size_t count = 0;

	TAILQ_FOREACH (loan, &backups->loans, link) {
		if (is_given_back(loan))
			continue;
		if (loan->uid == uid)
			return fail(error, -E2BIG,
				    "this user's last copy of the database is still being made or read; "
				    "ask again when it is closed");
		count++;
	}
	if (count >= LOANS_MAX)
		return fail(error, -E2BIG, "%d users have or await a copy of the database; ask again later",
			    LOANS_MAX);
	return 0;
}

void backups_submit(struct backups *backups, uint32_t uid, const char *client, backup_reply *reply,
		    void *context)
{
	struct error error;
	int r = check_share(backups, uid, &error);

	if (r < 0) {
		reply(context, r, &error);
		return;
	}

	struct loan *loan = NEW(struct loan, 1);

	*loan = (struct loan){
		.backups = backups, .uid = uid, .reply = reply, .context = context, .copy = { -1, -1 }
	};
	TAILQ_INSERT_TAIL(&backups->loans, loan, link);
	query_queue_submit(backups->queries, uid, client, NULL, NULL, after_mark, loan);
}
