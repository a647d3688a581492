// SPDX-License-Identifier: GPL-2.0-or-later
/* A client's requests, with their filters and cursors: a method, a blank, and the keys as JSON. */
#include "common/query/query.h"

#include <sys/socket.h>

#include "common/bus/wire.h"
#include "daemon/replay.h"
#include "tests/fuzz/harness.h"

static struct error error;

static sqlite3 *replay(const char *name, const char *change)
{
	static const char config[] = "[Daemon]\nIsolated=2-3\n[Rule any]\nHits=5\nWindow=1s\n";
	AUTO(string) path = scratch_path(name);
	AUTO(string) config_path = scratch_path("ipid.conf");
	struct options options = { .capture = CAPTURES "/full.dat", .database = path, .config = config_path };
	sqlite3 *db = NULL;

	scratch_write("ipid.conf", config, strlen(config));
	require(replay_run(&options, &error) == 0);
	require(sqlite3_open(path, &db) == SQLITE_OK && db_exec(db, change, &error) == 0);
	sqlite3_close(db);
	require(db_open_reader(path, &db, &error) == 0);
	return db;
}

/* Through a bus message and back; NULL if the bus cannot carry it. Nothing is sent. */
static json_object *over_the_wire(json_object *object)
{
	static sd_bus *bus;
	AUTO(bus_message) message = NULL;
	json_object *copy = NULL;
	int ends[2];

	if (!bus)
		require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
			sd_bus_new(&bus) >= 0 && sd_bus_set_fd(bus, ends[0], ends[0]) >= 0 &&
			sd_bus_start(bus) >= 0);
	require(sd_bus_message_new_signal(bus, &message, BUS_PATH, BUS_INTERFACE, "Copy") >= 0);
	if (wire_append_object(message, object) < 0)
		return NULL;
	require(sd_bus_message_seal(message, 1, 0) >= 0 && sd_bus_message_rewind(message, true) >= 0);
	return wire_read(message, &copy) > 0 ? copy : NULL;
}

static void ask(sqlite3 *db, uint64_t live_usec, char *text)
{
	const char *method = strsep(&text, " ");
	AUTO(json) request = json_tokener_parse(text ?: "{}");
	AUTO(json) answer = NULL;

	if (!json_object_is_type(request, json_type_object))
		return;
	json_object_put(over_the_wire(request));

	int r = query_run(db, method, request, live_usec, &answer, &error);

	/* The database is sound, so only the request can be at fault. */
	require(r == 0 || r == -EINVAL);
	require(sqlite3_get_autocommit(db));
	if (!accepted(r, &error))
		return;

	AUTO(json) received = over_the_wire(answer);
	AUTO(json) next = NULL;
	size_t n_rows = json_length(json_get(answer, "rows"));

	require_printable_json(answer);
	require(json_get(json_get(received, "coverage"), "complete"));
	require(json_length(json_get(received, "rows")) == n_rows);
	require(json_number(answer, "since_usec") <= json_number(answer, "until_usec"));
	if (!json_get(answer, "cursor"))
		return;
	json_set_text(request, "cursor", json_text(answer, "cursor"));
	require(query_run(db, method, request, live_usec, &next, &error) == 0);
	require(!streq(json_text(next, "cursor"), json_text(answer, "cursor")));
}

static void of_a_capture(char *text, UNUSED size_t size)
{
	static sqlite3 *db;

	if (!db)
		db = replay("capture.db", "");
	ask(db, 0, text);
}

static void of_a_daemon(char *text, UNUSED size_t size)
{
	static sqlite3 *db;

	if (!db)
		db = replay("live.db", "UPDATE facts SET value = 'live' WHERE key = 'source'");
	ask(db, db_query_number(db, "SELECT max(end_usec) FROM coverage"), text);
}

const struct parser parsers[] = {
	{ "capture", of_a_capture },
	{ "live", of_a_daemon },
	{ 0 },
};
