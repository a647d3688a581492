// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/ledger.h"

#include <signal.h>
#include <sys/stat.h>

#include "common/db/format1.h"
#include "common/query/query.h"

struct ledger *ledger_new(enum store_use use, uint64_t max_bytes)
{
	struct ledger *ledger = NEW(struct ledger, 1);

	assert_string_equal(
		store_open(LEDGER_DATABASE, use, &ledger->store, &ledger->error) ? ledger->error.text : "",
		"");
	ledger->names = names_new(1);
	ledger->batch = batch_new();
	ledger->retention = (struct retention){ T0, 365 * USEC_PER_DAY, max_bytes };
	ledger->span = (struct span){ T0, T0, .watched = cpus_of("0-3"), .isolated = cpus_of("2-3") };
	json_set_text(ledger->batch->facts, "source", "live");
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	store_free(ledger->store);
	batch_free(ledger->batch);
	names_free(ledger->names);
	free(ledger);
}

void ledger_wait(struct ledger *ledger, uint64_t usec)
{
	ledger->span.end_usec += usec;
}

void ledger_jump(struct ledger *ledger, uint64_t usec)
{
	batch_add_span(ledger->batch, &ledger->span);
	ledger->span.start_usec = ledger->span.end_usec = usec;
}

struct hit ledger_hit(struct ledger *ledger, unsigned int cpu, const char *comm, const char *stack)
{
	uint64_t usec = ledger->span.end_usec++;
	struct hit hit = {
		.time_ns = usec * NSEC_PER_USEC,
		.cpu = cpu,
		.sender.field = { [FIELD_KIND] = "call",
				  [FIELD_FUNCTION] = "ipi_mb",
				  [FIELD_COMM] = names_pin(ledger->names, comm) },
		.stack = stack ? names_pin(ledger->names, stack) : NULL,
	};
	struct batch_bucket *bucket = batch_add_hits(
		ledger->batch,
		&(struct bucket_key){ usec - usec % USEC_PER_SEC, cpu, false, CLASS_SENT, hit.sender },
		&(struct totals){ 1, 1, usec, usec, 700, 700, 100, 100, true, 1 }, NAME_OTHER);

	if (bucket)
		histogram_add(&bucket->histograms.of[MEASURE_STOLEN], 700);
	if (stack)
		batch_add_single(ledger->batch, &(struct single){ hit, NEWS_HIT });
	ledger->hits++;
	return hit;
}

int ledger_try_commit(struct ledger *ledger)
{
	ledger->retention.now_usec = ledger->span.end_usec;
	ledger->batch->retention = ledger->retention;
	batch_add_span(ledger->batch, &ledger->span);

	int r = store_commit(ledger->store, ledger->batch, &ledger->error);

	if (r == 0) {
		batch_free(ledger->batch);
		ledger->batch = batch_new();
	}
	return r;
}

uint64_t bytes_of_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

void ledger_commit(struct ledger *ledger)
{
	assert_string_equal(ledger_try_commit(ledger) ? ledger->error.text : "", "");
	assert_int_in_range(bytes_of_file(LEDGER_DATABASE) + bytes_of_file(LEDGER_DATABASE "-wal") +
				    bytes_of_file(LEDGER_DATABASE "-shm"),
			    1, ledger->retention.max_bytes);
}

json_object *ledger_ask(struct ledger *ledger, const char *method, uint64_t since_usec, uint64_t until_usec,
			const char *keys)
{
	AUTO(string) text = xasprintf("{'since_usec': %" PRIu64 ", 'until_usec': %" PRIu64 "%s}", since_usec,
				      until_usec, keys);
	AUTO(json) request = json_tokener_parse(text);
	AUTO(db) db = NULL;
	json_object *answer = NULL;
	struct error error;
	int r = db_open_reader(LEDGER_DATABASE, &db, &error)
			?: query_run(db, method, request, ledger->span.end_usec, &answer, &error);

	assert_string_equal(r ? error.text : "", "");
	return answer;
}

uint64_t answer_sum(json_object *answer, const char *key)
{
	uint64_t total = 0;

	JSON_FOREACH (row, json_get(answer, "rows"))
		total += json_number(row, key);
	return total;
}

uint64_t ledger_count(struct ledger *ledger, uint64_t since_usec, const char *keys, bool complete)
{
	AUTO(string) by_cpu = xasprintf(", 'by': ['cpu']%s", keys);
	AUTO(json) answer = ledger_ask(ledger, "Top", since_usec, ledger->span.end_usec, by_cpu);

	assert_int_equal(json_flag(json_get(answer, "coverage"), "complete"), complete);
	return answer_sum(answer, "hits");
}

uint64_t ledger_number(const char *sql)
{
	AUTO(db) db = NULL;
	struct error error;
	uint64_t number = 0;

	assert_string_equal(
		(db_open_reader(LEDGER_DATABASE, &db, &error) ?: db_read_number(db, sql, &number, &error))
			? error.text
			: "",
		"");
	return number;
}

void write_format1(const char *sql)
{
	AUTO(db) db = NULL;
	AUTO(string) rows = xasprintf("BEGIN; INSERT INTO facts VALUES ('source', 'live'); %s; COMMIT", sql);
	struct error error;

	assert_int_equal(sqlite3_open(LEDGER_DATABASE, &db), SQLITE_OK);

	int r = db_exec(db, "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL", &error)
			?: format1_create(db, &error);

	r = r ?: db_exec(db, rows, &error);
	r = r ?: db_exec(db, "PRAGMA user_version = 1; PRAGMA journal_mode = WAL", &error);
	assert_string_equal(r ? error.text : "", "");
}

void limit_files(rlim_t bytes)
{
	struct rlimit limit = { 0 };

	(void)signal(SIGXFSZ, SIG_IGN);
	(void)getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = MIN(bytes, limit.rlim_max);
	(void)setrlimit(RLIMIT_FSIZE, &limit);
}
