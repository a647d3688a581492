// SPDX-License-Identifier: GPL-2.0-or-later
/* The live daemon's start and end: the stages are made, wired and taken down here. */
#include "daemon/live.h"

#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "daemon/bus/interface.h"
#include "daemon/core/log.h"
#include "daemon/core/loop.h"
#include "daemon/host/machine.h"
#include "daemon/host/proc_tasks.h"
#include "daemon/service/handover.h"
#include "daemon/service/signals.h"
#include "daemon/service/wait_notice.h"
#include "daemon/source/tracefs/tracefs.h"

struct live {
	uv_loop_t loop;
	struct settings settings;
	/* The affinity that the daemon was started with. */
	struct cpuset allowed;
	struct machine *machine;
	struct commit_loop_parts parts;
	struct commit_loop *beat;
	struct monitor monitor;
	struct bus_connection *bus;
	struct signals *signals;
	struct timer *deadline, *watchdog;
	uint64_t watchdog_ms;

	bool stopping, restarting;
	uint64_t end_ns;
};

static void on_ended(void *context, uint64_t end_ns)
{
	struct live *live = context;

	live->end_ns = end_ns;
	uv_stop(&live->loop);
}

static void stop(void *context)
{
	struct live *live = context;

	if (live->stopping)
		return;
	live->stopping = true;
	(void)sd_notify(false, "STOPPING=1");
	monitor_stop(&live->monitor);
	commit_loop_end(live->beat, on_ended, live);
}

static void on_signal(void *context, int number)
{
	struct live *live = context;

	if (live->stopping)
		return;
	if (number == SIGHUP) {
		reconfigure_reload(live->parts.reconfigure);
		return;
	}
	live->restarting = number == SIGUSR1;
	stop(live);
}

static void feed_watchdog(void *context)
{
	struct live *live = context;

	(void)sd_notify(false, "WATCHDOG=1");
	timer_start(live->watchdog, live->watchdog_ms);
}

static void announce(const struct live *live, const char *news)
{
	AUTO(string) watched = cpuset_describe(&live->settings.topology.watched);
	AUTO(string) isolated = cpuset_describe(&live->settings.topology.isolated);

	log_line(LOG_INFO, "Watching %s (isolated: %s) in the %s dialect.", watched, isolated,
		 live->parts.source->capabilities.dialect);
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

static int open_store(struct live *live, struct error *error)
{
	AUTO(wait_notice) notice = wait_notice_begin("Opening the database. After an upgrade it is converted "
						     "first, which takes a while if it is large.");

	return store_open(live->settings.options->database, STORE_LIVE, &live->parts.store, error);
}

/* Everything that can be refused is checked before the kernel is touched, as that costs IPIs. */
static int prepare(struct live *live, const struct options *options, struct error *error)
{
	struct rlimit files;
	int r = settings_load(&live->settings, options, error);

	if (r < 0)
		return r;
	live->parts.settings = &live->settings;
	topology_read_affinity(&live->allowed);
	avoid_isolated_cpus(&live->settings.topology, &live->allowed);
	log_start_thread();
	/* A descriptor for each CPU. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if ((r = source_open_tracefs(cpuset_end(&live->settings.topology.possible), &live->parts.source,
				     error)) < 0)
		return r;
	return machine_new(&live->loop, &live->machine, error) ?: open_store(live, error);
}

static int start_source(struct live *live, struct error *error)
{
	AUTO(wait_notice) notice = wait_notice_begin(
		"Waiting for the kernel to resize its trace buffers, which needs a moment on each CPU; a "
		"real-time task may be holding one. Pause that task once. To avoid the wait, enable ipid so "
		"that it starts at boot; or list that CPU in Isolated= and, on Linux 6.1, boot with "
		"ftrace=nop.");
	struct source_setup setup = { live->settings.config, &live->settings.topology,
				      machine_symbols(live->machine) };

	return live->parts.source->ops->start(live->parts.source, &setup, error);
}

/* Returns the offset of the stored clock. */
static int64_t start_pipeline(struct live *live)
{
	struct commit_loop_parts *parts = &live->parts;
	struct pipeline_setup setup = {
		.host = machine_host(live->machine),
		.capabilities = &parts->source->capabilities,
		.config = live->settings.config,
		.topology = &live->settings.topology,
		.prunes = true,
		.start_ns = clock_ns(CLOCK_MONOTONIC),
		.clock_offset_ns = wall_clock_offset_ns(),
		.alerts = { deliver_alert, live },
	};
	AUTO(json) handover = handover_take(parts->store, parts->source, &setup);

	parts->pipeline = pipeline_new(&setup);
	parts->loss_check =
		loss_check_new(&live->loop, parts->source, parts->pipeline, setup.topology, handover);
	parts->stack_throttle = stack_throttle_new(&live->loop, parts->source,
						   setup.config->stacks ? &setup.topology->watched : NULL);
	store_read_seen(parts->store, pipeline_seen_senders(parts->pipeline));
	handover_restore_tasks(handover, pipeline_analysis(parts->pipeline));
	handover_clear(pipeline_batch(parts->pipeline));
	proc_list_tasks(analysis_add_task, pipeline_analysis(parts->pipeline));
	return setup.clock_offset_ns;
}

static int start_tracing(struct live *live, struct error *error)
{
	struct commit_loop_parts *parts = &live->parts;
	uv_loop_t *loop = &live->loop;
	int r = start_source(live, error);

	if (r < 0)
		return r;

	int64_t clock_offset_ns = start_pipeline(live);

	if ((r = parts->source->ops->start_rest(parts->source, error)) < 0)
		return r;
	parts->collector = collector_new(parts->source, parts->pipeline);
	parts->aim = aim_new(loop, parts->source, parts->pipeline, &live->settings.topology);
	parts->reconfigure =
		reconfigure_new(loop, &live->settings, &live->allowed, parts->pipeline, parts->aim);
	parts->tamper_check = tamper_check_new(
		loop, &(struct tamper_check_parts){ parts->source, parts->pipeline, parts->loss_check,
						    parts->stack_throttle });
	live->beat = commit_loop_new(loop, parts, clock_offset_ns);
	return 0;
}

static void start_serving(struct live *live, const struct options *options)
{
	uint64_t watchdog_usec;

	monitor_init(&live->monitor, &live->loop, options->database, live->beat, live->parts.pipeline);
	live->signals = signals_new(&live->loop, on_signal, live);
	live->deadline = timer_new(&live->loop, stop, live);
	live->watchdog = timer_new(&live->loop, feed_watchdog, live);
	if (options->duration_ns)
		timer_start(live->deadline, options->duration_ns / NSEC_PER_MSEC);
	if (sd_watchdog_enabled(false, &watchdog_usec) > 0) {
		live->watchdog_ms = watchdog_usec / 4000;
		feed_watchdog(live);
	}
	if (options->no_bus)
		commit_loop_sync(live->beat, true, announce_mark, live);
	else
		live->bus = bus_serve(&live->loop, &live->monitor, announce_ready, live);
}

static int finish(struct live *live, struct error *error)
{
	if (live->restarting)
		handover_leave(live->parts.pipeline, live->parts.loss_check, live->end_ns);

	int r = commit_loop_commit_rest(live->beat, error);

	if (r < 0)
		error_prepend(error, "the latest counts are dropped, and their time counts as not watched");
	return r;
}

static void take_down(struct live *live, bool started)
{
	struct commit_loop_parts *parts = &live->parts;

	monitor_clear(&live->monitor);
	bus_connection_free(live->bus);
	timer_free(live->watchdog);
	timer_free(live->deadline);
	signals_free(live->signals);
	commit_loop_free(live->beat);
	tamper_check_free(parts->tamper_check);
	reconfigure_free(parts->reconfigure);
	aim_free(parts->aim);
	collector_free(parts->collector);
	stack_throttle_free(parts->stack_throttle);
	loss_check_free(parts->loss_check);
	pipeline_free(parts->pipeline);
	(started ? store_free : store_discard)(parts->store);
	if (parts->source)
		parts->source->ops->close(parts->source, live->restarting);
	machine_free(live->machine);
	config_free(live->settings.config);
	(void)loop_close(&live->loop);
}

int live_run(const struct options *options, struct error *error)
{
	struct live live = { 0 };
	int r = uv_loop_init(&live.loop);

	if (r < 0)
		return fail(error, r, "cannot make an event loop: %s", uv_strerror(r));
	signals_hold();
	r = prepare(&live, options, error) ?: start_tracing(&live, error);

	bool started = r == 0;

	if (started) {
		start_serving(&live, options);
		uv_run(&live.loop, UV_RUN_DEFAULT);
		r = finish(&live, error);
	}
	take_down(&live, started);
	/* The daemon before may have left its tracing to this one, which will now never read it. */
	if (!started)
		(void)live_clean_up(&(struct error){ "" });
	return r;
}

int live_clean_up(struct error *error)
{
	return source_clean_up_tracefs(error);
}
