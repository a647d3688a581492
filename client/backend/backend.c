// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/backend.h"

#include "client/backend/bus.h"
#include "client/backend/replay.h"
#include "client/fleet/fleet.h"
#include "common/base/rows.h"
#include "common/base/times.h"
#include "common/db/dbcopy.h"
#include "common/query/query.h"

struct backend {
	/* Both are NULL if the daemon answers. */
	sqlite3 *db;
	struct fleet *fleet;
	/* Connected by the first question, so that wrong usage is reported before a missing bus. */
	sd_bus *bus;
	/* 0 leaves it to bus_connect(). */
	uint64_t patience_usec;
};

void backend_free(struct backend *backend)
{
	if (!backend)
		return;
	sqlite3_close_v2(backend->db);
	fleet_free(backend->fleet);
	sd_bus_close_unref(backend->bus);
	free(backend);
}

/* A capture has no flight recorder, and storing all of its hits takes several times as long as a sample. */
static bool needs_every_hit(const struct cli_options *options)
{
	const char *verb = options->verb ? options->verb->name : NULL;

	if (streq(verb, "events") || streq(verb, "why"))
		return options->since || options->until || options->needs_singles;
	return streq(verb, "explain") || options->needs_singles;
}

static int open_databases(const struct cli_options *options, struct backend *backend, struct error *error)
{
	if (cli_options_read_fleet(options))
		return fleet_open(options, &backend->fleet, error);
	if (is_folder(options->db))
		return fail(error, -EISDIR,
			    "%s is a folder, which only " FLEET_VERBS " read; name one database",
			    options->db);
	return db_open_reader(options->db, &backend->db, error);
}

int backend_open(const struct cli_options *options, struct backend **ret, struct error *error)
{
	AUTO(backend) backend = NEW(struct backend, 1);
	int r = options->from ? replay_capture(options->from, options->config, needs_every_hit(options),
					       &backend->db, error)
			      : 0;

	if (r < 0)
		return r;
	/* Whatever is wrong with the file, the command line was right. */
	if (options->db && open_databases(options, backend, error) < 0)
		return -EIO;
	*ret = TAKE(backend);
	return 0;
}

void backend_set_patience(struct backend *backend, uint64_t usec)
{
	backend->patience_usec = usec;
}

void backend_take_database(struct backend *backend, sqlite3 *db)
{
	sqlite3_close_v2(backend->db);
	backend->db = db;
}

uint64_t backend_now_usec(struct backend *backend)
{
	if (backend->fleet)
		return fleet_now_usec(backend->fleet);
	return backend->db ? query_now_usec(backend->db) : wall_clock_usec();
}

int backend_ask_page(struct backend *backend, const char *method, json_object *request, json_object **ret,
		     struct error *error)
{
	if (backend->db)
		return query_run(backend->db, method, request, 0, ret, error);

	int r = backend->bus ? 0 : bus_connect(&backend->bus, error);

	if (r >= 0 && backend->patience_usec)
		(void)sd_bus_set_method_call_timeout(backend->bus, backend->patience_usec);
	return r < 0 ? r : bus_ask(backend->bus, method, request, ret, error);
}

static json_object *bus_cell(const void *row, const char *key)
{
	return json_object_get(json_get(row, key));
}

/* Only the last page knows whether the answer was cut, and any page can know that it is incomplete. */
static void add_facts(json_object *answer, json_object *page)
{
	static const char *const counts[] = { "kept_hits", "dropped_hits" };

	json_set_bool(answer, "truncated", json_flag(page, "truncated"));
	FOREACH (key, counts)
		if (json_get(page, *key))
			json_set_number(answer, *key, json_number(page, *key));
	if (json_get(page, "follow_cursor"))
		json_set_text(answer, "follow_cursor", json_text(page, "follow_cursor"));
	if (json_flag(json_get(answer, "coverage"), "complete"))
		json_set(answer, "coverage", json_object_get(json_get(page, "coverage")));
}

int backend_ask_lazy(struct backend *backend, const char *method, json_object *request, json_object **ret,
		     struct error *error)
{
	if (backend->fleet)
		return fleet_ask(backend->fleet, method, request, ret, error);
	/* A file's answer has one page, and every column. */
	if (backend->db)
		return query_run_lazy(backend->db, method, request, ret, error);

	AUTO(packed_rows) rows = packed_rows_new();
	AUTO(json) answer = NULL;
	AUTO(json) next = json_copy(request);

	do {
		AUTO(json) page = NULL;
		int r = backend_ask_page(backend, method, next, &page, error);

		if (r < 0)
			return r;
		/* The bus leaves unknown values out. With them back, an answer does not show where it came
		 * from. */
		JSON_FOREACH (column, answer ? NULL : json_get(page, "columns"))
			packed_rows_add_column(rows, json_object_get_string(column));
		JSON_FOREACH (row, json_get(page, "rows"))
			packed_rows_add(rows, bus_cell, row);
		json_set_text(next, "cursor", json_text(page, "cursor"));
		if (answer)
			add_facts(answer, page);
		else
			answer = TAKE(page);
	} while (json_get(next, "cursor"));
	json_object_object_del(answer, "cursor");
	json_set(answer, "rows", packed_rows_to_list(TAKE(rows)));
	*ret = TAKE(answer);
	return 0;
}

int backend_ask(struct backend *backend, const char *method, json_object *request, json_object **ret,
		struct error *error)
{
	if (!request || backend->db)
		return backend_ask_page(backend, method, request, ret, error);

	int r = backend_ask_lazy(backend, method, request, ret, error);

	if (r < 0)
		return r;

	json_object *lazy = json_get(*ret, "rows"), *rows = json_new_array();

	for (size_t i = 0; i < rows_count(lazy); i++)
		json_push(rows, rows_get(lazy, i));
	json_set(*ret, "rows", rows);
	return 0;
}

int backend_tell(struct backend *backend, const char *method, json_object *keys, struct error *error)
{
	int r = backend->bus ? 0 : bus_connect(&backend->bus, error);

	return r < 0 ? r : bus_tell(backend->bus, method, keys, error);
}

int backend_copy(struct backend *backend, struct error *error)
{
	struct dbcopy copy;
	int r;

	if (!backend->db) {
		r = backend->bus ? 0 : bus_connect(&backend->bus, error);
		return r < 0 ? r : bus_ask_file(backend->bus, "Backup", error);
	}
	if ((r = dbcopy_make(backend->db, temporary_folder("/var/tmp"), NULL, NULL, &copy, error)) < 0)
		return r;
	close_fd(&copy.writer);
	return copy.reader;
}
