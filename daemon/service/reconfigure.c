// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/reconfigure.h"

#include "daemon/core/log.h"
#include "daemon/core/loop.h"
#include "daemon/core/worker.h"

/* cpuset partitions and the kubelet give no notice of a change. */
#define READ_INTERVAL_MS 3000
#define READ_PATIENCE_NS (3 * NSEC_PER_SEC)

struct reconfigure {
	struct settings *settings;
	struct cpuset allowed;
	struct pipeline *pipeline;
	struct aim *aim;
	struct user_stacks *user_stacks;
	struct timer *timer;
	struct worker *worker;
	bool reload_wanted;
	void (*reloaded)(void *context);
	void *context;
	/* When the latest reading that is in force began. */
	uint64_t read_ns;
	struct error logged;

	/* With the worker while `reading`. The settings do not change meanwhile, so it may read them too. */
	bool reading, reloads;
	uint64_t started_ns;
	struct work work;
	struct settings_reading found;
};

void avoid_isolated_cpus(const struct topology *topology, const struct cpuset *allowed)
{
	if (!topology_avoid_isolated(topology, allowed))
		log_line(LOG_WARNING,
			 "Every CPU that ipid may run on is isolated, so it has to disturb one.");
	else if (topology_may_run_on(&topology->vcpus))
		log_line(LOG_WARNING,
			 "Every CPU that ipid may run on is isolated or has a virtual CPU pinned "
			 "to it, so it has to disturb a guest.");
}

static bool has_new_topology(const struct reconfigure *reconfigure)
{
	return reconfigure->found.result == 0 &&
	       memcmp(&reconfigure->found.topology, &reconfigure->settings->topology,
		      sizeof(struct topology)) != 0;
}

static void read_settings(void *context)
{
	struct reconfigure *reconfigure = context;

	settings_read_again(reconfigure->settings, reconfigure->reloads, &reconfigure->found);
	if (has_new_topology(reconfigure))
		avoid_isolated_cpus(&reconfigure->found.topology, &reconfigure->allowed);
	else if (topology_may_run_on(&reconfigure->settings->topology.isolated) ||
		 topology_may_run_on(&reconfigure->settings->topology.vcpus))
		(void)topology_avoid_isolated(&reconfigure->settings->topology, &reconfigure->allowed);
}

static void adopt_config(struct reconfigure *reconfigure, struct config *config)
{
	AUTO(config) old = reconfigure->settings->config;

	if (config->cost != old->cost || config->buffer_bytes != old->buffer_bytes)
		log_line(LOG_NOTICE, "Cost= and BufferSize= take effect at the next restart, as changing "
				     "them can disturb CPUs.");
	pipeline_set_config(reconfigure->pipeline, config);
	user_stacks_set_config(reconfigure->user_stacks, config);
	reconfigure->settings->config = config;
	log_line(LOG_INFO, "The config was read again.");
}

static void adopt_topology(struct reconfigure *reconfigure, const struct topology *topology)
{
	struct topology before = reconfigure->settings->topology;
	struct cpuset changed = { 0 };

	/* What the config changes, it changes now. When the machine changed is not known. */
	topology_set_configured(&before, &topology->isolated_by[ISOLATED_BY_CONFIG]);
	CPUSET_FOREACH (cpu, &topology->possible)
		if (cpuset_has(&before.isolated, cpu) != cpuset_has(&topology->isolated, cpu))
			cpuset_add(&changed, cpu);
	reconfigure->settings->topology = *topology;
	aim_at(reconfigure->aim, topology, &changed, reconfigure->read_ns);
}

static void after_reading(void *context)
{
	struct reconfigure *reconfigure = context;
	struct settings_reading *found = &reconfigure->found;

	reconfigure->reading = false;
	log_once(&reconfigure->logged, LOG_WARNING,
		 found->result < 0 ? found->error.text : found->warning.text);
	if (found->config_error.text[0])
		log_line(LOG_ERR, "%s; the old config stays", found->config_error.text);
	if (found->config)
		adopt_config(reconfigure, TAKE(found->config));
	if (has_new_topology(reconfigure))
		adopt_topology(reconfigure, &found->topology);
	reconfigure->read_ns = reconfigure->started_ns;
	timer_start(reconfigure->timer, reconfigure->reload_wanted ? 0 : READ_INTERVAL_MS);
	if (reconfigure->reloads && !reconfigure->reload_wanted)
		reconfigure->reloaded(reconfigure->context);
}

static void start_reading(void *context)
{
	struct reconfigure *reconfigure = context;

	reconfigure->reloads = reconfigure->reload_wanted;
	reconfigure->reload_wanted = false;
	timer_stop(reconfigure->timer);
	reconfigure->reading = true;
	reconfigure->started_ns = clock_ns(CLOCK_MONOTONIC);
	worker_submit(reconfigure->worker, &reconfigure->work);
}

struct reconfigure *reconfigure_new(uv_loop_t *loop, struct settings *settings, const struct cpuset *allowed,
				    struct pipeline *pipeline, struct aim *aim,
				    struct user_stacks *user_stacks)
{
	struct reconfigure *reconfigure = NEW(struct reconfigure, 1);

	reconfigure->settings = settings;
	reconfigure->allowed = *allowed;
	reconfigure->pipeline = pipeline;
	reconfigure->aim = aim;
	reconfigure->user_stacks = user_stacks;
	reconfigure->timer = timer_new(loop, start_reading, reconfigure);
	reconfigure->worker = worker_new(loop, "ipid-settings");
	reconfigure->work =
		(struct work){ .run = read_settings, .done = after_reading, .context = reconfigure };
	timer_start(reconfigure->timer, 0);
	return reconfigure;
}

void reconfigure_free(struct reconfigure *reconfigure)
{
	if (!reconfigure)
		return;
	worker_free(reconfigure->worker);
	timer_free(reconfigure->timer);
	config_free(reconfigure->found.config);
	free(reconfigure);
}

void reconfigure_reload(struct reconfigure *reconfigure, void (*done)(void *context), void *context)
{
	reconfigure->reloaded = done;
	reconfigure->context = context;
	reconfigure->reload_wanted = true;
	if (!reconfigure->reading)
		timer_start(reconfigure->timer, 0);
}

enum lookup reconfigure_read_after(struct reconfigure *reconfigure, uint64_t time_ns)
{
	if (reconfigure->read_ns >= time_ns)
		return aim_progress(reconfigure->aim) == LOOKUP_RUNNING ? LOOKUP_RUNNING : LOOKUP_DONE;
	if (!reconfigure->reading)
		start_reading(reconfigure);
	return clock_ns(CLOCK_MONOTONIC) - reconfigure->started_ns < READ_PATIENCE_NS ? LOOKUP_RUNNING
										      : LOOKUP_OVERDUE;
}
