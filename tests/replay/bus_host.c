// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: bus-host DATABASE
 * The daemon's bus service on a finished database, without a kernel. It stands in for the commit loop, and
 * prints a line when it is ready and for each mark.
 */
#include "common/query/query.h"
#include "daemon/bus/interface.h"

struct commit_loop {
	uint64_t end_usec;
	uv_timer_t timer;
	commit_loop_done *done;
	void *context;
};

static void say(void *line)
{
	(void)puts(line);
	(void)fflush(stdout);
}

static void on_synced(uv_timer_t *timer)
{
	const struct commit_loop *commit_loop = timer->data;

	say("mark");
	commit_loop->done(commit_loop->context, commit_loop->end_usec, NULL);
}

/* With no totals in memory, Counters reads the database. */
struct counts *commit_loop_count(UNUSED struct commit_loop *commit_loop)
{
	return NULL;
}

void commit_loop_sync(struct commit_loop *commit_loop, UNUSED bool stores, commit_loop_done *done,
		      void *context)
{
	commit_loop->done = done;
	commit_loop->context = context;
	uv_timer_start(&commit_loop->timer, on_synced, 0, 0);
}

static void close_handle(uv_handle_t *handle, UNUSED void *unused)
{
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

static void on_signal(uv_signal_t *handle, UNUSED int number)
{
	query_queue_stop(handle->data);
	uv_walk(handle->loop, close_handle, NULL);
}

int main(int argc, char **argv)
{
	uv_loop_t *loop = uv_default_loop();
	AUTO(db) db = NULL;
	struct error error;

	if (argc != 2 || db_open_reader(argv[1], &db, &error) < 0)
		return 2;

	struct commit_loop commit_loop = { .end_usec = query_now_usec(db), .timer.data = &commit_loop };
	struct monitor monitor = { .queries = query_queue_new(loop, argv[1], &commit_loop) };
	struct bus_connection *link = bus_serve(loop, &monitor, say, "ready");
	uv_signal_t terminate = { .data = monitor.queries };

	(void)signal(SIGPIPE, SIG_IGN);
	uv_timer_init(loop, &commit_loop.timer);
	uv_signal_init(loop, &terminate);
	uv_signal_start(&terminate, on_signal, SIGTERM);
	uv_run(loop, UV_RUN_DEFAULT);
	query_queue_free(TAKE(monitor.queries));
	bus_connection_free(link);
	return uv_loop_close(loop) < 0;
}
