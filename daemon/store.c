// SPDX-License-Identifier: GPL-2.0-or-later
/* Commits and pruning in their order, and what happens when the file or its disk fails. */
#include "daemon/store.h"

#include "common/base/times.h"
#include "common/db/schema.h"
#include "daemon/core/log.h"
#include "daemon/storage/budget.h"
#include "daemon/storage/dbfile.h"
#include "daemon/storage/retention.h"
#include "daemon/storage/writer.h"

/* A disk that spoils every file must not be filled with them. */
#define SET_ASIDE_INTERVAL_NS (600 * NSEC_PER_SEC)

struct store {
	struct dbfile file;
	enum store_use use;
	/* NULL while the file cannot be opened. */
	struct writer *writer;
	struct retention_state retention;
	struct written written;
	uint64_t latest_hit_usec;
	/* What the pipeline sends only when it changes, for a database that starts afresh. */
	struct batch *state;
	bool lacks_state;
	unsigned int damage_reports;
	uint64_t set_aside_ns;
	struct error logged;
};

static int claim(struct store *store, struct error *error)
{
	AUTO(string) source = db_fact(store->file.db, "source");

	if (store->use == STORE_REPLAY && source)
		return fail(error, -EEXIST, "%s already holds records; replay a capture into a new file",
			    store->file.path);
	if (streq(source, "capture"))
		return fail(error, -EEXIST,
			    "%s holds a replayed capture; give the daemon a file of its own with --db",
			    store->file.path);
	return db_exec(store->file.db,
		       store->use == STORE_LIVE ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = OFF",
		       error);
}

static void disconnect(struct store *store, bool remove_if_made)
{
	writer_free(TAKE(store->writer));
	dbfile_close(&store->file, remove_if_made);
}

static void note_lost_history(struct store *store)
{
	json_set_number(store->state->facts, FACT_HISTORY_LOST, wall_clock_usec());
	store->lacks_state = true;
}

/* A file is converted only after it is claimed, so one that is refused stays as it was. */
static int open_file(struct store *store, struct error *error)
{
	int r = dbfile_open(&store->file, error) ?: claim(store, error);

	if (r < 0)
		return r;

	uint64_t format = db_query_number(store->file.db, "PRAGMA user_version");

	if ((r = db_start_writing(store->file.db, error)) < 0)
		return r;
	if (format > 0 && format < SCHEMA_VERSION)
		log_line(LOG_NOTICE,
			 "Converted %s from format %" PRIu64 " to %d, which older versions cannot read.",
			 store->file.path, format, SCHEMA_VERSION);
	return writer_new(store->file.db, &store->writer, error);
}

static int connect_afresh(struct store *store, struct error *error)
{
	int r = open_file(store, error);

	if (r == -EBADMSG && store->use == STORE_LIVE) {
		note_lost_history(store);
		r = dbfile_set_aside(&store->file, error) ?: open_file(store, error);
	}
	if (r < 0)
		disconnect(store, true);
	store->retention = (struct retention_state){ 0 };
	store->damage_reports = db_damage_reports();
	return r;
}

/* What cannot be written now may be later, unless even reading shows that it is not ours to write. */
static bool may_pass(const struct store *store, int failure, struct error *error)
{
	AUTO(db) db = NULL;
	struct error refusal;

	if (store->use != STORE_LIVE ||
	    (failure != -ENOSPC && failure != -EDQUOT && failure != -EROFS && failure != -EIO))
		return false;

	int r = db_open_reader(store->file.path, &db, &refusal);

	if (r != -EMEDIUMTYPE && r != -EPROTONOSUPPORT)
		return true;
	*error = refusal;
	return false;
}

int store_open(const char *path, enum store_use use, struct store **ret, struct error *error)
{
	AUTO(store) store = NEW(struct store, 1);

	store->file = (struct dbfile){ .path = xstrdup(path), .lock_fd = -1 };
	store->use = use;
	store->state = batch_new();

	int r = connect_afresh(store, error);

	if (r < 0 && !may_pass(store, r, error))
		return r;
	*ret = TAKE(store);
	return 0;
}

static void close_store(struct store *store, bool remove_if_made)
{
	if (!store)
		return;
	disconnect(store, remove_if_made);
	batch_free(store->state);
	free(store->file.path);
	free(store);
}

void store_free(struct store *store)
{
	close_store(store, false);
}

void store_discard(struct store *store)
{
	close_store(store, true);
}

json_object *store_fact(struct store *store, const char *key)
{
	AUTO(string) text = store->writer ? db_fact(store->file.db, key) : NULL;

	return text ? json_tokener_parse(text) : NULL;
}

void store_read_seen(struct store *store, struct seen_senders *seen_senders)
{
	AUTO(db) reader = NULL;
	struct error ignored;

	if (!store->writer && db_open_reader(store->file.path, &reader, &ignored) < 0)
		return;

	sqlite3 *db = reader ?: store->file.db;

	for (enum hit_class which = 0; which < N_CLASSES; which++) {
		AUTO(string) sql = sql_for_class(which, "SELECT digest FROM @seen ORDER BY id");
		AUTO(statement) digests = db_prepare(db, sql);

		while (db_step(db, digests, &ignored) > 0)
			(void)seen_senders_add(seen_senders, which, db_number(digests, 0));
	}
}

static void remember(struct store *store, const struct batch *batch)
{
	/* As text, since the batch's objects go back to another thread. */
	json_object_object_foreach (batch->facts, key, value)
		json_set_text(store->state->facts, key, value ? json_object_get_string(value) : NULL);
	if (batch->topology) {
		store->state->topology = store->state->topology ?: NEW(struct topology, 1);
		*store->state->topology = *batch->topology;
	}
	store->latest_hit_usec = 0;
	FOREACH (part, batch->of)
		TABLE_FOREACH (struct batch_bucket, bucket, part->buckets)
			store->latest_hit_usec = MAX(store->latest_hit_usec, bucket->totals.last_usec);
}

/* The last commit can have held hits from after its coverage, and those are gone too. */
static void forget_file(struct store *store)
{
	writer_free(TAKE(store->writer));
	store->written.end_usec = MAX(store->written.end_usec, store->latest_hit_usec + 1);
	note_lost_history(store);
}

static int set_aside(struct store *store, struct error *error)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (store->set_aside_ns && now_ns - store->set_aside_ns < SET_ASIDE_INTERVAL_NS)
		return -EBADMSG;
	store->set_aside_ns = now_ns;
	forget_file(store);
	return dbfile_set_aside(&store->file, error);
}

/* Queries have connections of their own, and read pages that the writer never does. */
static int look_at_file(struct store *store, struct error *error)
{
	if (dbfile_is_gone(&store->file)) {
		log_line(LOG_WARNING, "%s was removed or replaced, and is opened anew.", store->file.path);
		forget_file(store);
		dbfile_empty_log(&store->file);
		disconnect(store, false);
	} else if (store->damage_reports != db_damage_reports()) {
		if (dbfile_check(&store->file, error) == -EBADMSG)
			return -EBADMSG;
		store->damage_reports = db_damage_reports();
	}
	return 0;
}

static int bound_log(struct store *store, const struct batch *batch, struct error *error)
{
	return dbfile_bound_log(store->file.db, budget_of(batch->retention.max_bytes).log_bytes, error);
}

static int roll_up(struct store *store, const struct batch *batch, struct error *error)
{
	return bound_log(store, batch, error) ?: writer_roll_up(store->writer, error);
}

/* Before the commit, which may need the room. Only damage stops the commit: no other failure loses anything.
 */
static int prune(struct store *store, const struct batch *batch, struct error *error)
{
	uint64_t steady_since_usec =
		batch->n_spans ? batch->spans[batch->n_spans - 1].start_usec : UINT64_MAX;
	int r = 0;

	/* Pruning goes by the coarser tiers. It is due each minute, which is as often as a roll-up pays. */
	if (writer_has_unrolled(store->writer) &&
	    retention_is_due(store->file.db, &batch->retention, &store->retention))
		r = roll_up(store, batch, error);
	if (r == 0)
		r = retention_apply(store->file.db, &batch->retention, steady_since_usec, &store->retention,
				    error);
	if (r == -EBADMSG)
		return r;
	if (r < 0)
		error_prepend(error, "Old records cannot be removed");
	/* Pruning is not tried at every commit, so one that passes does not show that the fault has. */
	if (r < 0 && r != -EBUSY)
		log_once(&store->logged, LOG_WARNING, error->text);
	return 0;
}

static int try_commit(struct store *store, const struct batch *batch, struct error *error)
{
	int r = store->writer && store->use == STORE_LIVE ? look_at_file(store, error) : 0;

	if (r < 0 || (!store->writer && (r = connect_afresh(store, error)) < 0))
		return r;
	if (store->lacks_state &&
	    (r = writer_commit(store->writer, store->state, &store->written, error)) < 0)
		return r;
	store->lacks_state = false;
	if ((r = prune(store, batch, error)) < 0)
		return r;
	if (writer_must_roll_up(store->writer, batch) && (r = roll_up(store, batch, error)) < 0)
		return r;
	return bound_log(store, batch, error) ?: writer_commit(store->writer, batch, &store->written, error);
}

int store_commit(struct store *store, const struct batch *batch, struct error *error)
{
	int r = try_commit(store, batch, error);

	if (r == -EBADMSG && store->use == STORE_LIVE && store->writer)
		r = set_aside(store, error) ?: try_commit(store, batch, error);
	if (r == 0)
		remember(store, batch);
	return r;
}

int store_roll_up(struct store *store, struct error *error)
{
	return store->writer && writer_has_unrolled(store->writer) ? writer_roll_up(store->writer, error) : 0;
}
