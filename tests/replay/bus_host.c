// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: bus-host DATABASE
 * The daemon's bus service on a finished database, without a kernel. It stands in for the commit loop, and
 * prints a line when it is ready and for each mark.
 */
#include "common/query/query.h"
#include "daemon/bus/interface.h"
#include "daemon/core/loop.h"
#include "daemon/service/signals.h"

struct commit_loop {
	uint64_t end_usec;
	struct timer *timer;
	commit_loop_done *done;
	void *context;
};

static void say(void *line)
{
	(void)puts(line);
	(void)fflush(stdout);
}

static void on_synced(void *context)
{
	const struct commit_loop *commits = context;

	say("mark");
	commits->done(commits->context, commits->end_usec, NULL);
}

/* With no totals in memory, Counters reads the database. */
struct counts *commit_loop_count(UNUSED struct commit_loop *commits)
{
	return NULL;
}

struct recording *commit_loop_take_recording(UNUSED struct commit_loop *commits)
{
	return NULL;
}

void commit_loop_return_recording(UNUSED struct commit_loop *commits, UNUSED struct recording *recording)
{
}

void commit_loop_sync(struct commit_loop *commits, UNUSED bool stores, commit_loop_done *done, void *context)
{
	commits->done = done;
	commits->context = context;
	timer_start(commits->timer, 0);
}

static void on_signal(void *loop, UNUSED int number)
{
	uv_stop(loop);
}

int main(int argc, char **argv)
{
	uv_loop_t *loop = uv_default_loop();
	AUTO(db) db = NULL;
	struct bus_socket *server = NULL;
	struct error error;

	if (argc != 2 || db_open_reader(argv[1], &db, &error) < 0)
		return 2;
	if (wire_socket_path() && bus_socket_open(wire_socket_path(), &server, &error) < 0)
		return 1;

	struct commit_loop commits = { .end_usec = query_now_usec(db),
				       .timer = timer_new(loop, on_synced, &commits) };
	struct monitor monitor;

	signals_hold();
	monitor_init(&monitor, loop, argv[1], &commits, NULL);

	struct bus_connection *link = server ? NULL : bus_serve(loop, &monitor, say, "ready");
	struct signals *signals = signals_new(loop, on_signal, loop);

	if (server) {
		bus_serve_socket(loop, &monitor, server);
		say("ready");
	}
	uv_run(loop, UV_RUN_DEFAULT);
	monitor_stop(&monitor);
	monitor_clear(&monitor);
	bus_connection_free(link);
	bus_socket_free(server);
	signals_free(signals);
	timer_free(commits.timer);
	return loop_close(loop) < 0;
}
