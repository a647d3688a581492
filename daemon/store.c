// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/store.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/db.h"
#include "common/hash.h"
#include "common/schema.h"
#include "common/times.h"
#include "daemon/histogram_sql.h"
#include "daemon/log.h"

enum statement {
	FIND_NAME,
	ADD_NAME,
	FIND_SENDER,
	ADD_SENDER,
	ADD_BUCKET,
	ADD_INTERRUPTS,
	WIDEN_LOSS,
	ADD_LOSS,
	ADD_SPAN,
	ADD_SINGLE,
	AMEND_SINGLE,
	ADD_ALERT,
	ADD_SEEN,
	TRIM_SEEN,
	ADD_CPU,
	SET_FACT,
	DELETE_FACT,
	N_STATEMENTS,
};

#define SQL_SAME_(constant, key, ...) " AND " key " = ?"

/* clang-format off */
static const char *const statement_sql[N_STATEMENTS] = {
	[FIND_NAME] = "SELECT id FROM names WHERE text = ?",
	[ADD_NAME] = "INSERT INTO names (text) VALUES (?)",
	[FIND_SENDER] = "SELECT id FROM senders WHERE digest = ?" HIT_FIELDS(SQL_SAME_),
	[ADD_SENDER] = "INSERT INTO senders (digest" SQL_SENDER_COLUMNS ") VALUES (?" SQL_SENDER_PLACEHOLDERS ")",
	[ADD_BUCKET] = "INSERT INTO buckets VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, nullif(?10, 0), nullif(?11, 0),"
		" iif(?12, ?13, NULL), iif(?12, ?14, NULL), ?15) ON CONFLICT DO UPDATE SET hits = hits + ?6, ipis = ipis + ?7,"
		" first_usec = min(first_usec, ?8), last_usec = max(last_usec, ?9),"
		" pid = iif(?9 >= last_usec, excluded.pid, pid), tid = iif(?9 >= last_usec, excluded.tid, tid),"
		" stolen_ns = iif(?12, ifnull(stolen_ns, 0) + ?13, stolen_ns),"
		" max_ns = iif(?12, max(ifnull(max_ns, 0), ?14), max_ns), histograms = merge_histograms(histograms, ?15)",
	[ADD_INTERRUPTS] = "INSERT INTO interrupts VALUES (?1, ?2, ?3, ?4)"
		" ON CONFLICT DO UPDATE SET kernel_ipis = kernel_ipis + ?4",
	/* Loss that goes on makes a row a minute, not a row a second. */
	[WIDEN_LOSS] = "UPDATE OR IGNORE losses SET end_usec = ?1, lost_events = lost_events + ?4,"
		" untraced_ipis = untraced_ipis + ?5 WHERE end_usec = ?3 AND cpu = ?2 AND start_usec > ?1 - 60000000",
	[ADD_LOSS] = "INSERT INTO losses VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET"
		" start_usec = min(start_usec, ?3), lost_events = lost_events + ?4, untraced_ipis = untraced_ipis + ?5",
	[ADD_SPAN] = "INSERT INTO coverage VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET end_usec = ?2",
	[ADD_SINGLE] = "INSERT INTO events (time_ns, cpu, sender, ipi, delay_ns, stolen_ns, osnoise_ns, isolated,"
		" sender_cpu, pid, tid, stack) VALUES (?1, ?2, ?3, ?4, iif(?5, ?6, NULL), iif(?5, ?7, NULL),"
		" iif(?8, ?9, NULL), ?10, ?11, nullif(?12, 0), nullif(?13, 0), nullif(?14, 0))",
	[AMEND_SINGLE] = "UPDATE events SET ipi = ?4, delay_ns = iif(?5, ?6, NULL), stolen_ns = iif(?5, ?7, NULL),"
		" osnoise_ns = iif(?8, ?9, NULL) WHERE time_ns = ?1 AND cpu = ?2 AND sender = ?3",
	[ADD_ALERT] = "INSERT INTO alerts (time_usec, rule, cpu, sender, pid, hits, stolen_ns, held_back, priority, message,"
		" condition, osnoise_ns, isolated)"
		" VALUES (?, ?, ?, ?, nullif(?, 0), ?, iif(?, ?, NULL), ?, ?, ?, ?, nullif(?, 0), ?)",
	[ADD_SEEN] = "INSERT INTO seen (digest) VALUES (?)",
	[TRIM_SEEN] = "DELETE FROM seen WHERE id <= ?",
	[ADD_CPU] = "INSERT INTO cpus VALUES (?, iif(?, ?, NULL), ?, ?, ?)",
	[SET_FACT] = "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2",
	[DELETE_FACT] = "DELETE FROM facts WHERE key = ?",
};
/* clang-format on */

/* Database ids of what a batch names. Interned pointers are stable only for one commit. */
struct known_name {
	const char *name;
	uint64_t id;
};

struct known_sender {
	struct sender sender;
	uint64_t id;
};

struct store {
	char *path;
	bool made_file;
	/* Holds the lock against a second writer. Closed last: closing it drops SQLite's locks too. */
	int lock_fd;
	sqlite3 *db;
	sqlite3_stmt *statements[N_STATEMENTS];
	struct table *names, *senders;
	struct retention_state retention;
	struct error logged;
	/* The first failure of the running commit. Later steps then do nothing. */
	int result;
	struct error error;
};

static int lock_file(struct store *store, struct error *error)
{
	AUTO(string) copy = xstrdup(store->path);

	if (streq(store->path, DB_DEFAULT_PATH))
		(void)mkdir(dirname(copy), 0750);
	store->lock_fd = open(store->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	store->made_file = store->lock_fd >= 0;
	if (store->lock_fd < 0 && errno == EEXIST)
		store->lock_fd = open(store->path, O_RDWR | O_CLOEXEC);
	if (store->lock_fd < 0)
		return fail(error, negative_errno(), "cannot write %s: %m; choose another place with --db",
			    store->path);
	if (flock(store->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		store->made_file = false;
		return fail(error, -EBUSY,
			    "another ipid is writing %s; stop it, or choose another file with --db",
			    store->path);
	}
	return 0;
}

static int claim_for(struct store *store, enum store_use use, struct error *error)
{
	AUTO(string) source = db_fact(store->db, "source");

	if (use == STORE_REPLAY && source)
		return fail(error, -EEXIST, "%s already holds records; replay a capture into a new file",
			    store->path);
	if (streq(source, "capture"))
		return fail(error, -EEXIST,
			    "%s holds a replayed capture; give the daemon a file of its own with --db",
			    store->path);
	return db_exec(store->db,
		       use == STORE_LIVE ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = OFF", error);
}

int store_open(const char *path, enum store_use use, struct store **ret, struct error *error)
{
	AUTO(store) store = NEW(struct store, 1);
	int r;

	store->path = xstrdup(path);
	store->names = table_new(sizeof(const char *), sizeof(struct known_name), SIZE_MAX);
	store->senders = table_new(sizeof(struct sender), sizeof(struct known_sender), SIZE_MAX);
	if ((r = lock_file(store, error)) < 0 || (r = db_open_writer(path, &store->db, error)) < 0 ||
	    (r = claim_for(store, use, error)) < 0 || (r = histogram_sql_register(store->db, error)) < 0)
		return r;
	for (size_t i = 0; i < N_STATEMENTS; i++)
		if (!(store->statements[i] = db_prepare(store->db, statement_sql[i])))
			return db_fail(store->db, error);
	*ret = TAKE(store);
	return 0;
}

static void close_store(struct store *store, bool remove_file)
{
	FOREACH (statement, store->statements)
		sqlite3_finalize(*statement);
	sqlite3_close_v2(store->db);
	if (remove_file)
		(void)unlink(store->path);
	if (store->lock_fd >= 0)
		close(store->lock_fd);
	table_free(store->names);
	table_free(store->senders);
	free(store->path);
	free(store);
}

void store_free(struct store *store)
{
	if (store)
		close_store(store, false);
}

void store_discard(struct store *store)
{
	if (store)
		close_store(store, store->made_file);
}

json_object *store_fact(struct store *store, const char *key)
{
	AUTO(string) text = db_fact(store->db, key);

	return text ? json_tokener_parse(text) : NULL;
}

void store_read_seen(struct store *store, struct novelty *novelty)
{
	AUTO(statement) digests = db_prepare(store->db, "SELECT digest FROM seen ORDER BY id");
	struct error ignored;

	while (db_step(store->db, digests, &ignored) > 0)
		(void)novelty_add(novelty, db_number(digests, 0));
}

/* Returns the first value of the first row, or 0. */
static uint64_t run(struct store *store, sqlite3_stmt *statement)
{
	int r = store->result ?: db_step(store->db, statement, &store->error);
	uint64_t value = r > 0 ? db_number(statement, 0) : 0;

	store->result = MIN(r, 0);
	sqlite3_reset(statement);
	return value;
}

#define RUN(store, which, ...) run((store), db_bind((store)->statements[which], __VA_ARGS__))

static uint64_t added_id(struct store *store)
{
	return (uint64_t)sqlite3_last_insert_rowid(store->db);
}

static uint64_t name_id(struct store *store, const char *name)
{
	if (!name)
		return 0;

	struct known_name *known = table_put(store->names, &name);

	if (!known->id && !(known->id = RUN(store, FIND_NAME, "s", name))) {
		RUN(store, ADD_NAME, "s", name);
		known->id = added_id(store);
	}
	return known->id;
}

static sqlite3_stmt *bind_sender(sqlite3_stmt *statement, const uint64_t ids[N_FIELDS])
{
	db_bind(statement, "n", XXH3_64bits(ids, N_FIELDS * sizeof(*ids)) & INT32_MAX);
	for (int i = 0; i < N_FIELDS; i++)
		sqlite3_bind_int64(statement, i + 2, (sqlite3_int64)ids[i]);
	return statement;
}

static uint64_t sender_id(struct store *store, const struct sender *sender)
{
	struct known_sender *known = table_put(store->senders, sender);
	uint64_t ids[N_FIELDS];

	if (known->id)
		return known->id;
	for (size_t i = 0; i < N_FIELDS; i++)
		ids[i] = name_id(store, sender->field[i]);
	if (!(known->id = run(store, bind_sender(store->statements[FIND_SENDER], ids)))) {
		run(store, bind_sender(store->statements[ADD_SENDER], ids));
		known->id = added_id(store);
	}
	return known->id;
}

/* A bucket of the finest tier may start at a mark, inside its second. */
static uint64_t start_in_tier(uint64_t start_usec, size_t tier)
{
	return tier == 0 ? start_usec : start_usec - start_usec % tier_span_usec[tier];
}

static void write_counts(struct store *store, const struct batch *batch, size_t tier)
{
	TABLE_FOREACH (struct batch_bucket, bucket, batch->buckets) {
		const struct totals *totals = &bucket->totals;
		uint64_t sender = sender_id(store, &bucket->key.sender);

		db_bind(store->statements[ADD_BUCKET], "nnnnnnnnnnnnnn", tier_span_usec[tier],
			start_in_tier(bucket->key.start_usec, tier), (uint64_t)bucket->key.cpu, sender,
			(uint64_t)bucket->key.isolated, totals->hits, totals->ipis, totals->first_usec,
			totals->last_usec, (uint64_t)totals->pid, (uint64_t)totals->tid,
			(uint64_t)totals->has_cost, totals->stolen_ns, totals->max_ns);
		run(store, histogram_sql_bind(store->statements[ADD_BUCKET], 15, &bucket->histograms));
	}
	TABLE_FOREACH (struct batch_interrupts, entry, batch->interrupts)
		RUN(store, ADD_INTERRUPTS, "nnnn", tier_span_usec[tier],
		    start_in_tier(entry->key.start_usec, tier), entry->key.cpu, entry->kernel_ipis);
}

static void write_coverage(struct store *store, const struct batch *batch)
{
	for (const struct span *span = batch->spans; span < batch->spans + batch->n_spans; span++) {
		AUTO(string) watched = cpuset_format(&span->watched);
		AUTO(string) isolated = cpuset_format(&span->isolated);

		RUN(store, ADD_SPAN, "nnss", span->start_usec, span->end_usec, watched, isolated);
	}
	TABLE_FOREACH (struct batch_loss, loss, batch->losses)
		for (enum statement which = WIDEN_LOSS; which <= ADD_LOSS; which++) {
			RUN(store, which, "nnnnn", loss->end_usec, loss->cpu, loss->start_usec,
			    loss->lost_events, loss->untraced_ipis);
			if (sqlite3_changes(store->db) > 0)
				break;
		}
}

static void write_single(struct store *store, const struct single *single)
{
	const struct hit *hit = &single->hit;
	uint64_t sender = sender_id(store, &hit->sender);
	uint64_t stack = single->news & NEWS_HIT ? name_id(store, hit->stack) : 0;

	/* An amendment has no use for the later values, and SQLite ignores them. */
	RUN(store, single->news & NEWS_HIT ? ADD_SINGLE : AMEND_SINGLE, "nnnnnnnnnnnnnn", hit->time_ns,
	    (uint64_t)hit->cpu, sender, (uint64_t)hit->ipi, (uint64_t)hit->has_cost, hit->delay_ns,
	    hit->stolen_ns, (uint64_t)hit->has_osnoise, hit->osnoise_ns, (uint64_t)hit->isolated,
	    (uint64_t)hit->sender_cpu, (uint64_t)hit->pid, (uint64_t)hit->tid, stack);
}

static void write_alert(struct store *store, const struct alert *alert)
{
	AUTO(string) message = alert_message(alert);
	uint64_t sender = sender_id(store, &alert->top.sender);

	RUN(store, ADD_ALERT, "nsnnnnnnnnssnn", alert->time_usec, alert->rule, (uint64_t)alert->cpu, sender,
	    (uint64_t)alert->top.pid, alert->hits, (uint64_t)alert->has_cost, alert->stolen_ns,
	    (uint64_t)alert->held_back, (uint64_t)alert->priority, message, condition_names[alert->condition],
	    alert->osnoise_ns, (uint64_t)alert->isolated);
}

static void write_seen(struct store *store, const struct batch *batch)
{
	for (size_t i = 0; i < batch->n_seen; i++)
		RUN(store, ADD_SEEN, "n", batch->seen[i]);
	if (batch->n_seen && added_id(store) > SEEN_MAX)
		RUN(store, TRIM_SEEN, "n", added_id(store) - SEEN_MAX);
}

static void write_topology(struct store *store, const struct topology *topology)
{
	store->result = store->result ?: db_exec(store->db, "DELETE FROM cpus", &store->error);
	CPUSET_FOREACH (cpu, &topology->possible) {
		AUTO(string) sources = xstrdup("");

		for (size_t i = 0; i < N_ISOLATION_SOURCES; i++)
			if (cpuset_has(&topology->isolated_by[i], cpu))
				append(&sources, "%s%s", *sources ? "," : "", isolation_source_names[i]);
		/* A capture does not say which CPUs were online. */
		RUN(store, ADD_CPU, "nnnnns", (uint64_t)cpu, (uint64_t)!cpuset_is_empty(&topology->online),
		    (uint64_t)cpuset_has(&topology->online, cpu),
		    (uint64_t)cpuset_has(&topology->watched, cpu),
		    (uint64_t)cpuset_has(&topology->isolated, cpu), sources);
	}
}

/* Before the commit, which may need the room. A failure here loses nothing, so it does not stop the commit.
 */
static void prune(struct store *store, const struct retention *retention)
{
	struct error error = { "" };

	if (retention_apply(store->db, retention, &store->retention, &error) < 0)
		error_prepend(&error, "Old records cannot be removed");
	log_once(&store->logged, LOG_WARNING, error.text);
}

int store_commit(struct store *store, const struct batch *batch, struct error *error)
{
	prune(store, &batch->retention);
	store->result = db_exec(store->db, "BEGIN IMMEDIATE", &store->error);
	for (size_t tier = 0; tier < N_TIERS; tier++)
		write_counts(store, batch, tier);
	write_coverage(store, batch);
	for (size_t i = 0; i < batch->n_singles; i++)
		write_single(store, &batch->singles[i]);
	for (size_t i = 0; i < batch->n_alerts; i++)
		write_alert(store, &batch->alerts[i]);
	write_seen(store, batch);
	if (batch->topology)
		write_topology(store, batch->topology);
	json_object_object_foreach (batch->facts, key, value)
		if (value)
			RUN(store, SET_FACT, "ss", key, json_object_get_string(value));
		else
			RUN(store, DELETE_FACT, "s", key);
	table_clear(store->names);
	table_clear(store->senders);

	store->result = store->result ?: db_exec(store->db, "COMMIT", &store->error);
	if (store->result < 0) {
		(void)db_exec(store->db, "ROLLBACK", error);
		*error = store->error;
	}
	return store->result;
}
