// SPDX-License-Identifier: GPL-2.0-or-later
/* The live daemon's start and end: the stages are made, wired and taken down here. */
#include "daemon/live.h"

#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "common/machine/container.h"
#include "common/machine/host_facts.h"
#include "common/machine/interrupts.h"
#include "common/machine/lockdown.h"
#include "daemon/bus/interface.h"
#include "daemon/core/log.h"
#include "daemon/core/loop.h"
#include "daemon/core/privileges.h"
#include "daemon/host/machine.h"
#include "daemon/host/proc_tasks.h"
#include "daemon/service/handover.h"
#include "daemon/service/last_look.h"
#include "daemon/service/own_ipis.h"
#include "daemon/service/program.h"
#include "daemon/service/signals.h"
#include "daemon/service/wait_notice.h"
#include "daemon/source/choice.h"

/* A later signal can change it only to an earlier one. */
enum ending {
	ENDING_STOP,
	ENDING_RESTART,
	ENDING_NEW_PROGRAM,
	ENDING_NONE,
};

struct live {
	uv_loop_t loop;
	struct settings settings;
	/* The affinity that the daemon was started with. */
	struct cpuset allowed;
	struct machine *machine;
	struct commit_loop_parts parts;
	struct commit_loop *commits;
	struct monitor monitor;
	/* One of the two at most. */
	struct bus_connection *bus;
	struct bus_socket *socket;
	struct signals *signals;
	struct timer *deadline, *watchdog;
	uint64_t watchdog_ms;

	struct program *program;
	struct last_look *last_look;
	struct own_ipis own_ipis;
	/* A copy, as the pipeline outlives the source. */
	struct capabilities capabilities;
	char *why_not_bpf;
	/* How the source found the tracing, if it adopted it. */
	json_object *adopted;

	enum ending ending;
	uint64_t end_ns;
};

static unsigned int count_cpus(const struct live *live)
{
	return cpuset_end(&live->settings.topology.possible);
}

static void on_ended(void *context, uint64_t end_ns)
{
	struct live *live = context;

	live->end_ns = end_ns;
	uv_stop(&live->loop);
}

static void wind_up(void *context)
{
	struct live *live = context;

	/* Until the new program is ready, the time limit of a start holds in place of the watchdog. */
	(void)sd_notify(false,
			live->ending == ENDING_NEW_PROGRAM ? "RELOADING=1\nWATCHDOG_USEC=0" : "STOPPING=1");
	monitor_stop(&live->monitor);
	commit_loop_end(live->commits, on_ended, live);
}

static void end(struct live *live, enum ending ending)
{
	live->ending = MIN(live->ending, ending);
	last_look_start(live->last_look, live->ending != ENDING_STOP);
}

static void on_deadline(void *live)
{
	end(live, ENDING_STOP);
}

static void announce_reloaded(UNUSED void *live)
{
	(void)sd_notify(false, "READY=1");
}

static void go_on_with_reload(void *context, bool has_new_program)
{
	struct live *live = context;

	if (live->ending != ENDING_NONE)
		return;
	if (!has_new_program) {
		reconfigure_reload(live->parts.reconfigure, announce_reloaded, live);
		return;
	}
	log_line(LOG_INFO, "%s is new, and takes over.", program_path(live->program));
	end(live, ENDING_NEW_PROGRAM);
}

static void on_signal(void *context, int number)
{
	struct live *live = context;

	if (number != SIGHUP)
		end(live, number == SIGUSR1 ? ENDING_RESTART : ENDING_STOP);
	/* A new program would start its --duration again. */
	else if (live->settings.options->duration_ns)
		go_on_with_reload(live, false);
	else
		program_look(live->program, go_on_with_reload, live);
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

	log_line(LOG_INFO, "Watching %s (isolated: %s) in the %s dialect, through %s.", watched, isolated,
		 live->capabilities.dialect, live->capabilities.backend);
	if (live->why_not_bpf)
		log_line(LOG_INFO, "%s.", live->why_not_bpf);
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

static int open_source(struct live *live, struct error *error)
{
	AUTO(wait_notice) notice = wait_notice_begin(WAITING_FOR_TRACER);

	return source_open(live->settings.config->source, count_cpus(live), &live->parts.source, error);
}

/* Another try would fail in the same way, and may send IPIs, unless the cause is one that passes. */
static int as_lasting(int code, struct error *error)
{
	if (code == 0 || code == -EBUSY || code == -ENOMEM)
		return code;
	lockdown_explain(error);
	return LIVE_CANNOT_TRACE;
}

static int check_container(struct error *error)
{
	AUTO(string) interrupts = interrupts_read_text("");
	AUTO(string) host = container_host_name();
	int r = proc_check_namespaces(error);

	if (r < 0)
		return r;
	if (!interrupts)
		return fail(
			error, -EXDEV,
			"/proc/interrupts is hidden, so ipid could not tell what it misses; mount the host's "
			"at " INTERRUPTS_IN_CONTAINER);
	if (!host)
		log_line(LOG_WARNING,
			 "The host's name is unknown in this container. Set " HOST_NAME_VARIABLE ".");
	return 0;
}

static int open_socket(struct live *live, struct error *error)
{
	const char *path = wire_socket_path();

	return path && !live->settings.options->no_bus ? bus_socket_open(path, &live->socket, error) : 0;
}

/* Everything that can be refused is checked before the kernel is touched, as that costs IPIs. */
static int prepare(struct live *live, const struct options *options, struct error *error)
{
	struct rlimit files;
	int r = settings_load(&live->settings, options, error);

	if (r < 0)
		return r;
	live->parts.settings = &live->settings;
	live->allowed = program_first_affinity();
	avoid_isolated_cpus(&live->settings.topology, &live->allowed);
	log_start_thread();
	/* A descriptor for each CPU. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	r = open_source(live, error) ?: check_container(error) ?: machine_new(&live->loop, &live->machine, error);
	return as_lasting(r, error) ?: open_socket(live, error) ?: open_store(live, error);
}

static int start_source(struct live *live, struct error *error)
{
	static const char resizing[] =
		"Waiting for the kernel to resize its trace buffers, which needs a moment on each CPU; a "
		"real-time task may be holding one. Pause that task once. To avoid the wait, enable ipid so "
		"that it starts at boot; or list that CPU in Isolated= and, on Linux 6.1, boot with "
		"ftrace=nop.";
	bool is_bpf = streq(live->parts.source->capabilities.backend, BACKEND_BPF);
	AUTO(wait_notice) notice = wait_notice_begin(is_bpf ? "Loading the BPF programs." : resizing);
	struct source_setup setup = { live->settings.config, &live->settings.topology,
				      machine_symbols(live->machine), program_took_over_in_place() };
	struct source *source = live->parts.source;
	int r = source->ops->adopt(source, &setup, error);

	if (r < 0)
		return source->adopted ? r : as_lasting(r, error);
	if (source->adopted) {
		live->adopted = source->ops->describe(source);
		return source->ops->start(source, setup.topology, error);
	}
	own_ipis_begin(&live->own_ipis, count_cpus(live));
	r = source_start_afresh(&setup, count_cpus(live), &live->parts.source, error);
	own_ipis_end(&live->own_ipis);
	return as_lasting(r, error);
}

/* Returns the offset of the stored clock. */
static int64_t start_pipeline(struct live *live)
{
	struct commit_loop_parts *parts = &live->parts;
	struct pipeline_setup setup = {
		.host = machine_host(live->machine),
		.capabilities = &live->capabilities,
		.config = live->settings.config,
		.topology = &live->settings.topology,
		.prunes = true,
		.keeps_all = live->settings.options->keep_all,
		.start_ns = clock_ns(CLOCK_MONOTONIC),
		.clock_offset_ns = wall_clock_offset_ns(),
		.alerts = { deliver_alert, live },
	};
	AUTO(json) handover = handover_take(parts->store, live->adopted, &setup);
	AUTO(json) mutes = store_fact(parts->store, "mutes");

	setup.host.source_tells_tasks = live->capabilities.tells_tasks;
	parts->pipeline = pipeline_new(&setup);
	pipeline_restore_mutes(parts->pipeline, mutes);
	json_set(pipeline_batch(parts->pipeline)->facts, "host", host_facts_read());
	own_ipis_record(&live->own_ipis, parts->pipeline, setup.start_ns);
	parts->loss_check =
		loss_check_new(&live->loop, parts->source, parts->pipeline, setup.topology, handover);
	parts->stack_throttle =
		stack_throttle_new(&live->loop, parts->source, parts->pipeline, setup.config->stacks);
	store_read_seen(parts->store, pipeline_seen_senders(parts->pipeline));
	handover_restore_tasks(handover, pipeline_analysis(parts->pipeline));
	if (handover)
		analysis_follow_other_daemon(pipeline_analysis(parts->pipeline), setup.start_ns);
	handover_clear(pipeline_batch(parts->pipeline));
	proc_list_tasks(analysis_add_task, pipeline_analysis(parts->pipeline));
	handover_restore_contention(handover, parts->pipeline);
	return setup.clock_offset_ns;
}

static int start_tracing(struct live *live, struct error *error)
{
	struct commit_loop_parts *parts = &live->parts;
	uv_loop_t *loop = &live->loop;
	int r = start_source(live, error);

	if (r < 0)
		return r;

	privileges_drop_on_this_thread();
	live->capabilities = parts->source->capabilities;
	if (*parts->source->why_not_bpf)
		live->capabilities.why_not_bpf = live->why_not_bpf = xstrdup(parts->source->why_not_bpf);

	int64_t clock_offset_ns = start_pipeline(live);

	if (parts->source->ops->start_rest && (r = parts->source->ops->start_rest(parts->source, error)) < 0)
		return live->adopted ? r : as_lasting(r, error);
	analysis_doubt_symbols(pipeline_analysis(parts->pipeline), clock_ns(CLOCK_MONOTONIC));
	parts->user_stacks = user_stacks_new(loop, parts->source, parts->pipeline);
	user_stacks_set_config(parts->user_stacks, live->settings.config);
	parts->collector = collector_new(parts->source, parts->pipeline, parts->user_stacks);
	parts->aim = aim_new(loop, parts->source, parts->pipeline, &live->settings.topology);
	parts->kvm_follower = kvm_follower_new(loop, parts->source, parts->pipeline);
	parts->reconfigure = reconfigure_new(loop, &live->settings, &live->allowed, parts->pipeline,
					     parts->aim, parts->user_stacks);
	parts->tamper_check = tamper_check_new(
		loop, &(struct tamper_check_parts){ parts->source, parts->pipeline, parts->loss_check,
						    parts->stack_throttle, count_cpus(live) });
	live->commits = commit_loop_new(loop, parts, clock_offset_ns);
	return 0;
}

static void start_serving(struct live *live, const struct options *options)
{
	uint64_t watchdog_usec;

	monitor_init(&live->monitor, &live->loop, options->database, live->commits, live->parts.pipeline);
	live->signals = signals_new(&live->loop, on_signal, live);
	live->program = program_new(&live->loop, options->argv);
	live->last_look =
		last_look_new(&live->loop, live->parts.reconfigure, live->parts.tamper_check, wind_up, live);
	live->deadline = timer_new(&live->loop, on_deadline, live);
	live->watchdog = timer_new(&live->loop, feed_watchdog, live);
	if (options->duration_ns)
		timer_start(live->deadline, options->duration_ns / NSEC_PER_MSEC);
	if (sd_watchdog_enabled(false, &watchdog_usec) > 0) {
		live->watchdog_ms = watchdog_usec / 4000;
		(void)sd_notifyf(false, "WATCHDOG_USEC=%" PRIu64, watchdog_usec);
		feed_watchdog(live);
	}
	if (options->no_bus) {
		commit_loop_sync(live->commits, true, announce_mark, live);
	} else if (live->socket) {
		bus_serve_socket(&live->loop, &live->monitor, live->socket);
		announce_ready(live);
	} else {
		live->bus = bus_serve(&live->loop, &live->monitor, announce_ready, live);
	}
}

/* First go the stages whose threads use the source. */
static void end_tracing(struct live *live)
{
	AUTO(wait_notice) notice = wait_notice_begin(WAITING_FOR_TRACER);
	struct commit_loop_parts *parts = &live->parts;

	tamper_check_free(TAKE(parts->tamper_check));
	user_stacks_free(TAKE(parts->user_stacks));
	aim_free(TAKE(parts->aim));
	kvm_follower_free(TAKE(parts->kvm_follower));
	stack_throttle_free(TAKE(parts->stack_throttle));
	loss_check_free(TAKE(parts->loss_check));
	if (!parts->source)
		return;
	own_ipis_begin(&live->own_ipis, count_cpus(live));
	parts->source->ops->close(parts->source,
				  live->ending == ENDING_RESTART || live->ending == ENDING_NEW_PROGRAM);
	own_ipis_end(&live->own_ipis);
	parts->source = NULL;
}

/* The IPIs of a stop come after all else, so they get a last microsecond of coverage to themselves. */
static int record_stop(struct live *live, struct error *error)
{
	uint64_t mark_ns = pipeline_mark(live->parts.pipeline, live->end_ns);

	own_ipis_record(&live->own_ipis, live->parts.pipeline, mark_ns);
	pipeline_finish(live->parts.pipeline, mark_ns + NSEC_PER_USEC);
	return commit_loop_commit_rest(live->commits, error);
}

static int finish(struct live *live, struct error *error)
{
	if (live->ending != ENDING_STOP)
		handover_leave(live->parts.pipeline, live->parts.source, live->parts.loss_check,
			       live->end_ns);

	/* First, as taking tracing down can hang. */
	int r = commit_loop_commit_rest(live->commits, error);

	monitor_clear(&live->monitor);
	bus_connection_free(live->bus);
	bus_socket_free(TAKE(live->socket));
	end_tracing(live);
	if (r == 0 && live->ending == ENDING_STOP && !getenv(PRIVATE_DAEMON_VARIABLE))
		r = record_stop(live, error);
	if (r < 0)
		error_prepend(error, "the latest counts are dropped, and their time counts as not watched");
	return r;
}

static void take_down(struct live *live, bool started)
{
	struct commit_loop_parts *parts = &live->parts;

	bus_socket_free(live->socket);
	if (!started)
		end_tracing(live);
	timer_free(live->watchdog);
	timer_free(live->deadline);
	last_look_free(live->last_look);
	program_free(live->program);
	signals_free(live->signals);
	commit_loop_free(live->commits);
	reconfigure_free(parts->reconfigure);
	collector_free(parts->collector);
	pipeline_free(parts->pipeline);
	(started ? store_free : store_discard)(parts->store);
	machine_free(live->machine);
	own_ipis_clear(&live->own_ipis);
	json_object_put(live->adopted);
	free(live->why_not_bpf);
	config_free(live->settings.config);
	(void)loop_close(&live->loop);
}

int live_run(const struct options *options, struct error *error)
{
	struct live live = { .ending = ENDING_NONE };
	int r = loop_init(&live.loop);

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

	AUTO(string) successor =
		live.ending == ENDING_NEW_PROGRAM ? xstrdup(program_path(live.program)) : NULL;

	take_down(&live, started);
	if (successor && r < 0)
		log_line(LOG_ERR, "%s", error->text);
	if (successor)
		return program_run_in_place(successor, options->argv, &live.allowed, error);
	/* The daemon before may have left its tracing to this one, which will now never read it. But if that
	 * one was still running, the next try will. */
	if (!started && r != -EBUSY)
		(void)live_clean_up(&(struct error){ "" });
	return r;
}

int live_clean_up(struct error *error)
{
	return source_clean_up(error);
}
