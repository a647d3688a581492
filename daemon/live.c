// SPDX-License-Identifier: GPL-2.0-or-later
/* The live daemon's start and end: the stages are made, wired and taken down here. */
#include "daemon/live.h"

#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "common/base/times.h"
#include "common/bus/wire.h"
#include "daemon/bus/interface.h"
#include "daemon/core/log.h"
#include "daemon/host/machine.h"
#include "daemon/service/handover.h"
#include "daemon/service/reconfigure.h"
#include "daemon/service/wait_notice.h"

static const int handled_signals[] = { SIGTERM, SIGINT, SIGUSR1, SIGHUP };

struct live {
	struct settings settings;
	struct instance *instance;
	struct machine *machine;
	struct commit_loop_parts parts;
	struct commit_loop *commit_loop;
	struct follower *follower;
	struct monitor monitor;
	struct bus_connection *bus;

	uv_loop_t loop;
	uv_signal_t signals[ARRAY_SIZE(handled_signals)];
	uv_timer_t deadline, watchdog;
	bool restarting;
};

static void close_handle(uv_handle_t *handle, UNUSED void *unused)
{
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

static void block_signals(int how)
{
	sigset_t set;

	sigemptyset(&set);
	FOREACH (number, handled_signals)
		sigaddset(&set, *number);
	pthread_sigmask(how, &set, NULL);
}

/* The loop ends when the work that is under way off it has come back. */
static void stop(struct live *live)
{
	(void)sd_notify(false, "STOPPING=1");
	/* A second signal must not kill the daemon halfway through its clean-up. */
	FOREACH (signal_handle, live->signals) {
		uv_signal_stop(signal_handle);
		(void)signal(handled_signals[signal_handle - live->signals], SIG_IGN);
	}
	query_queue_stop(live->monitor.queries);
	uv_walk(&live->loop, close_handle, NULL);
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct live *live = handle->loop->data;

	if (number == SIGHUP) {
		follower_reload(live->follower);
		return;
	}
	live->restarting = number == SIGUSR1;
	stop(live);
}

static void on_deadline(uv_timer_t *timer)
{
	stop(timer->loop->data);
}

static void on_watchdog(UNUSED uv_timer_t *timer)
{
	(void)sd_notify(false, "WATCHDOG=1");
}

static void announce(const struct live *live, const char *news)
{
	AUTO(string) watched = cpuset_describe(&live->settings.topology.watched);
	AUTO(string) isolated = cpuset_describe(&live->settings.topology.isolated);

	log_line(LOG_INFO, "Watching %s (isolated: %s) in the %s dialect.", watched, isolated,
		 instance_dialect(live->instance)->name);
	(void)sd_notifyf(false, "READY=1\nSTATUS=Watching. See: ipictl top --isolated\n%s", news);
}

static void announce_ready(void *live)
{
	announce(live, "");
}

static void announce_mark(void *live, uint64_t mark_usec, UNUSED const char *failure)
{
	AUTO(string) news = xasprintf(NOTIFY_MARK "%" PRIu64, mark_usec);

	announce(live, news);
}

static void deliver_alert(void *context, struct alert *alert)
{
	alert_to_journal(alert);
	bus_emit_alert(((struct live *)context)->bus, alert);
}

/* Everything that can be refused is checked before the kernel is touched, as that costs IPIs. */
static int prepare(struct live *live, const struct options *options, struct error *error)
{
	struct rlimit files;

	/* A descriptor for each CPU. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	live->parts.topology = &live->settings.topology;
	return settings_load(&live->settings, options, error) ?: instance_open(cpuset_end(&live->settings.topology.possible), &live->instance, error) ?:
		machine_new(&live->machine, error) ?: store_open(options->database, STORE_LIVE, &live->parts.store, error);
}

static int start_instance(struct live *live, struct error *error)
{
	AUTO(wait_notice) wait_notice = wait_notice_begin(
		"Waiting for the kernel to resize its trace buffers, which needs a moment on each CPU; a "
		"real-time task may be holding one. Pause that task once. To avoid the wait, enable ipid so "
		"that it starts at boot; or list that CPU in Isolated= and, on Linux 6.1, boot with "
		"ftrace=nop.");

	return instance_start(live->instance, live->settings.config, live->parts.topology,
			      machine_symbols(live->machine), error);
}

static int start_tracing(struct live *live, struct error *error)
{
	struct commit_loop_parts *parts = &live->parts;
	int r = start_instance(live, error);

	if (r < 0)
		return r;

	struct pipeline_setup setup = {
		.host = machine_host(live->machine),
		.dialect = instance_dialect(live->instance),
		.config = live->settings.config,
		.topology = parts->topology,
		.prunes = true,
		.start_ns = clock_ns(CLOCK_MONOTONIC),
		.clock_offset_ns = wall_clock_offset_ns(),
		.alerts = { deliver_alert, live },
	};
	AUTO(json) handover = handover_take(parts->store, live->instance, &setup);

	parts->loss_check = loss_check_new(live->instance, parts->topology, handover, setup.start_ns);
	parts->pipeline = pipeline_new(&setup);
	parts->stack_throttle = stack_throttle_new(&live->loop, live->instance, live->settings.config->stacks,
						   &parts->topology->watched);
	store_read_seen(parts->store, pipeline_seen_senders(parts->pipeline));
	handover_restore_tasks(handover, pipeline_analysis(parts->pipeline));
	handover_clear(pipeline_batch(parts->pipeline));
	machine_list_tasks(pipeline_analysis(parts->pipeline));
	if ((r = instance_start_rest(live->instance, error)) < 0 ||
	    (r = collector_new(live->instance, &parts->topology->possible, pipeline_sink(parts->pipeline),
			       &parts->collector, error)) < 0)
		return r;
	parts->tamper_check = tamper_check_new(
		&live->loop, &(struct tamper_check_parts){ live->instance, parts->collector, parts->pipeline,
							   parts->loss_check, parts->stack_throttle });
	live->commit_loop = commit_loop_new(&live->loop, parts, setup.clock_offset_ns);
	return 0;
}

static void start_serving(struct live *live, const struct options *options)
{
	uint64_t watchdog_usec;

	live->follower = follower_new(&live->loop, &live->settings, live->instance, live->parts.pipeline,
				      live->parts.stack_throttle);
	live->monitor.queries = query_queue_new(&live->loop, options->database, live->commit_loop);
	live->monitor.pipeline = live->parts.pipeline;
	FOREACH (handle, live->signals) {
		uv_signal_init(&live->loop, handle);
		uv_signal_start(handle, on_signal, handled_signals[handle - live->signals]);
	}
	uv_update_time(&live->loop);
	uv_timer_init(&live->loop, &live->deadline);
	uv_timer_init(&live->loop, &live->watchdog);
	if (options->duration_ns)
		uv_timer_start(&live->deadline, on_deadline, options->duration_ns / NSEC_PER_MSEC, 0);
	if (sd_watchdog_enabled(false, &watchdog_usec) > 0)
		uv_timer_start(&live->watchdog, on_watchdog, 0, watchdog_usec / 4000);
	if (options->no_bus)
		commit_loop_sync(live->commit_loop, true, announce_mark, live);
	else
		live->bus = bus_serve(&live->loop, &live->monitor, announce_ready, live);
}

static int finish(struct live *live, struct error *error)
{
	uint64_t end_ns = commit_loop_finish(live->commit_loop);

	if (live->restarting)
		handover_leave(&live->parts, end_ns);

	int r = commit_loop_commit_now(live->commit_loop, error);

	return r < 0 ? fail_within(error, r,
				   "the latest counts are dropped, and their time counts as not watched")
		     : 0;
}

static void take_down(struct live *live, bool started)
{
	query_queue_free(TAKE(live->monitor.queries));
	bus_connection_free(live->bus);
	follower_free(live->follower);
	commit_loop_free(live->commit_loop);
	tamper_check_free(live->parts.tamper_check);
	stack_throttle_free(live->parts.stack_throttle);
	collector_free(live->parts.collector);
	loss_check_free(live->parts.loss_check);
	pipeline_free(live->parts.pipeline);
	(started ? store_free : store_discard)(live->parts.store);
	(live->restarting ? instance_free : instance_destroy)(live->instance);
	machine_free(live->machine);
	config_free(live->settings.config);
	(void)uv_loop_close(&live->loop);
}

int live_run(const struct options *options, struct error *error)
{
	struct live live = { 0 };
	int r = uv_loop_init(&live.loop);

	if (r < 0)
		return fail(error, r, "cannot make an event loop: %s", uv_strerror(r));
	live.loop.data = &live;
	(void)signal(SIGPIPE, SIG_IGN);
	/* A signal during the start waits for the loop, which cleans up. */
	block_signals(SIG_BLOCK);
	r = prepare(&live, options, error) ?: start_tracing(&live, error);

	bool started = r == 0;

	if (started) {
		start_serving(&live, options);
		block_signals(SIG_UNBLOCK);
		uv_run(&live.loop, UV_RUN_DEFAULT);
		r = finish(&live, error);
	}
	take_down(&live, started);
	/* The daemon before may have left its instance to this one, which will now never read it. */
	if (!started)
		(void)instance_clean_up(&(struct error){ "" });
	return r;
}
