// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Invariant: at most one copy takes room on the disk, whatever clients do with their descriptors. The daemon
 * keeps the file open for writing, and empties it before it makes the next.
 *
 * The client's descriptor carries a flock(), which lasts while it is open anywhere, a socket's queue
 * included. That tells when a client has closed its copy. A client that drops the lock loses its copy early.
 */
#include "daemon/bus/backup.h"

#include <libgen.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/base/times.h"
#include "common/db/dbcopy.h"
#include "daemon/core/loop.h"
#include "daemon/core/worker.h"

/* One for each user. It also bounds the descriptors that can lie unread in the bus. */
#define BACKUPS_MAX 16
/* After this, a copy that is still open has to make way for one that is waiting. */
#define LEASE_NS (30 * NSEC_PER_SEC)
#define COPY_TIME_MAX_NS (60 * NSEC_PER_SEC)
#define RECHECK_MS 200

struct backup {
	TAILQ_ENTRY(backup) link;
	struct backups *backups;
	uint32_t uid;
	enum {
		BACKUP_SYNCING,
		BACKUP_WAITING,
		BACKUP_HANDED_OUT,
		BACKUP_EMPTIED
	} state;
	backup_reply *reply;
	void *context;
	uint64_t started_ns, handed_out_ns;
	struct dbcopy copy;
	int result;
	struct error error;
};

struct backups {
	const char *database;
	struct query_queue *queries;
	/* In the order of arrival. */
	TAILQ_HEAD(, backup) all;
	struct timer *recheck;
	struct worker *worker;
	/* A snapshot keeps the log from being reused, so each copy is followed by a rest as long as it took.
	 */
	uint64_t rested_ns;
	atomic_bool stopping;
	/* Its copy, result and error are with the worker thread. */
	struct backup *running;
	struct work work;
};

static void on_recheck(void *context);

struct backups *backups_new(uv_loop_t *loop, const char *database, struct query_queue *queries)
{
	struct backups *backups = NEW(struct backups, 1);

	backups->database = database;
	backups->queries = queries;
	TAILQ_INIT(&backups->all);
	backups->recheck = timer_new(loop, on_recheck, backups);
	backups->worker = worker_new(loop, "ipid-backup");
	return backups;
}

static void end_backup(struct backup *backup)
{
	TAILQ_REMOVE(&backup->backups->all, backup, link);
	dbcopy_close(&backup->copy);
	free(backup);
}

static void refuse(struct backup *backup, int code, const struct error *error)
{
	backup->reply(backup->context, code, error);
	end_backup(backup);
}

void backups_free(struct backups *backups)
{
	if (!backups)
		return;
	worker_free(backups->worker);
	timer_free(backups->recheck);
	for (struct backup *backup = TAILQ_FIRST(&backups->all), *next; backup; backup = next) {
		next = TAILQ_NEXT(backup, link);
		if (backup->state == BACKUP_WAITING)
			refuse(backup, fail(&backup->error, -ECANCELED, STOPPING), &backup->error);
		else
			end_backup(backup);
	}
	free(backups);
}

void backups_stop(struct backups *backups)
{
	backups->stopping = true;
}

static bool is_closed_by_client(const struct backup *backup)
{
	return backup->state >= BACKUP_HANDED_OUT && flock(backup->copy.writer, LOCK_EX | LOCK_NB) == 0;
}

static int check_progress(void *context, struct error *error)
{
	const struct backup *backup = context;

	if (backup->backups->stopping)
		return fail(error, -ECANCELED, STOPPING);
	if (clock_ns(CLOCK_MONOTONIC) - backup->started_ns > COPY_TIME_MAX_NS)
		return fail(error, -E2BIG, "the copy took more than %s; copy the file with --db %s",
			    format_duration(COPY_TIME_MAX_NS).text, backup->backups->database);
	return 0;
}

static void make_copy(void *context)
{
	struct backups *backups = context;
	struct backup *backup = backups->running;
	AUTO(string) path = xstrdup(backups->database);
	AUTO(db) db = NULL;

	backup->result = db_open_reader(backups->database, &db, &backup->error)
				 ?: dbcopy_make(db, dirname(path), check_progress, backup, &backup->copy,
						&backup->error);
	if (backup->result == 0 && flock(backup->copy.reader, LOCK_SH | LOCK_NB) < 0)
		backup->result = fail(&backup->error, -EIO, "cannot lock the copy: %m");
}

/* Freeing a large file's blocks can take long. */
static void empty_copy(void *context)
{
	struct backup *backup = ((struct backups *)context)->running;

	backup->result = ftruncate(backup->copy.writer, 0);
}

static void move_on(struct backups *backups);

static void on_recheck(void *context)
{
	move_on(context);
}

static void after_copy(void *context)
{
	struct backups *backups = context;
	struct backup *backup = TAKE(backups->running);

	backup->handed_out_ns = clock_ns(CLOCK_MONOTONIC);
	backups->rested_ns = backup->handed_out_ns + (backup->handed_out_ns - backup->started_ns);
	if (backup->result < 0) {
		refuse(backup, backup->result, &backup->error);
	} else {
		backup->state = BACKUP_HANDED_OUT;
		backup->reply(backup->context, backup->copy.reader, NULL);
		close_fd(&backup->copy.reader);
	}
	move_on(backups);
}

static void after_emptying(void *context)
{
	struct backups *backups = context;
	struct backup *backup = TAKE(backups->running);

	if (backup->result == 0) {
		backup->state = BACKUP_EMPTIED;
		move_on(backups);
	} else if (!backups->stopping) {
		timer_start(backups->recheck, RECHECK_MS);
	}
}

static void move_on(struct backups *backups)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct backup *handed_out = NULL, *waiting = NULL;

	if (backups->stopping || backups->running)
		return;
	for (struct backup *backup = TAILQ_FIRST(&backups->all), *next; backup; backup = next) {
		next = TAILQ_NEXT(backup, link);
		if (backup->state == BACKUP_HANDED_OUT)
			handed_out = backup;
		else if (backup->state == BACKUP_WAITING)
			waiting = waiting ?: backup;
		else if (is_closed_by_client(backup))
			end_backup(backup);
	}
	if (handed_out &&
	    (is_closed_by_client(handed_out) || (waiting && now_ns - handed_out->handed_out_ns > LEASE_NS))) {
		backups->running = handed_out;
		backups->work =
			(struct work){ .run = empty_copy, .done = after_emptying, .context = backups };
		worker_submit(backups->worker, &backups->work);
	} else if (!handed_out && waiting && now_ns >= backups->rested_ns) {
		backups->running = waiting;
		waiting->started_ns = now_ns;
		backups->work = (struct work){ .run = make_copy, .done = after_copy, .context = backups };
		worker_submit(backups->worker, &backups->work);
	} else if (!TAILQ_EMPTY(&backups->all)) {
		timer_start(backups->recheck, RECHECK_MS);
	}
}

/* If the commit failed, the copy's coverage ends where its hits do. */
static void after_mark(void *context, json_object *answer, int code, const struct error *error)
{
	struct backup *backup = context;

	if (!answer) {
		refuse(backup, code, error);
		return;
	}
	backup->state = BACKUP_WAITING;
	move_on(backup->backups);
}

static int check_share(const struct backups *backups, uint32_t uid, struct error *error)
{
	const struct backup *backup;
	size_t count = 0;

	TAILQ_FOREACH (backup, &backups->all, link) {
		if (is_closed_by_client(backup))
			continue;
		if (backup->uid == uid)
			return fail(error, -E2BIG,
				    "this user's last copy of the database is still being made or read; "
				    "ask again when it is closed");
		count++;
	}
	if (count >= BACKUPS_MAX)
		return fail(error, -E2BIG, "%d users have or await a copy of the database; ask again later",
			    BACKUPS_MAX);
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

	struct backup *backup = NEW(struct backup, 1);

	*backup = (struct backup){
		.backups = backups, .uid = uid, .reply = reply, .context = context, .copy = { -1, -1 }
	};
	TAILQ_INSERT_TAIL(&backups->all, backup, link);
	query_queue_submit(backups->queries, uid, client, NULL, NULL, after_mark, backup);
}
