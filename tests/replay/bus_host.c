// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: bus-host DATABASE
 * The daemon's bus service on a finished database, without a kernel. It stands in for the recorder, and
 * prints a line when it is ready and for each mark.
 */
#include "common/query/query.h"
#include "daemon/bus.h"

struct recorder {
	uint64_t end_usec;
	uv_timer_t timer;
	recorder_done *done;
	void *context;
};

static void say(void *line)
{
	(void)puts(line);
	(void)fflush(stdout);
}

static void on_synced(uv_timer_t *timer)
{
	const struct recorder *recorder = timer->data;

	say("mark");
	recorder->done(recorder->context, recorder->end_usec, NULL);
}

/* With no totals in memory, Counters reads the database. */
struct counts *recorder_count(UNUSED struct recorder *recorder)
{
	return NULL;
}

void recorder_sync(struct recorder *recorder, UNUSED bool stores, recorder_done *done, void *context)
{
	recorder->done = done;
	recorder->context = context;
	uv_timer_start(&recorder->timer, on_synced, 0, 0);
}

static void close_handle(uv_handle_t *handle, UNUSED void *unused)
{
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

static void on_signal(uv_signal_t *handle, UNUSED int number)
{
	queries_stop(handle->data);
	uv_walk(handle->loop, close_handle, NULL);
}

int main(int argc, char **argv)
{
	uv_loop_t *loop = uv_default_loop();
	AUTO(db) db = NULL;
	struct error error;

	if (argc != 2 || db_open_reader(argv[1], &db, &error) < 0)
		return 2;

	struct recorder recorder = { .end_usec = query_now_usec(db), .timer.data = &recorder };
	struct monitor monitor = { .queries = queries_new(loop, argv[1], &recorder) };
	struct bus_link *link = bus_serve(loop, &monitor, say, "ready");
	uv_signal_t terminate = { .data = monitor.queries };

	(void)signal(SIGPIPE, SIG_IGN);
	uv_timer_init(loop, &recorder.timer);
	uv_signal_init(loop, &terminate);
	uv_signal_start(&terminate, on_signal, SIGTERM);
	uv_run(loop, UV_RUN_DEFAULT);
	queries_free(TAKE(monitor.queries));
	bus_link_free(link);
	return uv_loop_close(loop) < 0;
}
