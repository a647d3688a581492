// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/reconfigure.h"

#include "daemon/core/log.h"

/* cpuset partitions and the kubelet give no notice of a change. */
#define LOOK_INTERVAL_MS 3000
/* Time for the drain to pass the moment at which the filters were widened. */
#define CATCH_UP_MS 200

/* One look, off the loop: reading cgroups and setting filters both take long. */
struct look {
	bool reload;
	struct topology topology;
	/* The new config, if one was asked for and is good. */
	struct config *config;
	/* Events of further CPUs have only just begun, so these cannot count as watched yet. */
	bool widened;
	int result;
	struct error warning, error, config_error;
};

struct follower {
	struct settings *settings;
	struct instance *instance;
	struct pipeline *pipeline;
	struct stack_throttle *stack_throttle;
	uv_timer_t timer;
	uv_work_t work;
	bool looking, reload_wanted;
	struct look look;
	/* What the kernel's filters let through: the watched CPUs, and for a moment the ones watched before.
	 */
	struct cpuset aimed;
	struct error logged;
};

static void avoid_isolated_cpus(const struct settings *settings)
{
	if (!topology_avoid_isolated(&settings->topology, &settings->allowed))
		log_line(LOG_WARNING,
			 "Every CPU that ipid may run on is isolated, so it has to disturb one.");
}

int settings_load(struct settings *settings, const struct options *options, struct error *error)
{
	struct error warning;
	int r = topology_read("", NULL, &settings->topology, &warning, error)
			?: options_load_config(options, cpuset_end(&settings->topology.possible),
					       &settings->config, error);

	if (r < 0)
		return r;
	settings->options = options;
	topology_apply_config(&settings->topology, settings->config);
	topology_read_affinity(&settings->allowed);
	avoid_isolated_cpus(settings);
	return 0;
}

/* The settings change only in after_look(), so this thread may read them meanwhile. */
static void take_look(uv_work_t *work)
{
	struct follower *follower = work->data;
	const struct settings *settings = follower->settings;
	struct look *look = &follower->look;

	if ((look->result = topology_read("", &settings->topology, &look->topology, &look->warning,
					  &look->error)) < 0)
		return;
	if (look->reload)
		(void)options_load_config(settings->options, cpuset_end(&look->topology.possible),
					  &look->config, &look->config_error);
	topology_apply_config(&look->topology, look->config ?: settings->config);

	struct cpuset aim = look->topology.watched;

	struct cpuset added = aim;

	cpuset_subtract(&added, &follower->aimed);
	look->widened = !cpuset_is_empty(&added);
	cpuset_join(&aim, &settings->topology.watched);
	if (!cpuset_equal(&aim, &follower->aimed) &&
	    (look->result = instance_aim(follower->instance, &aim, &look->error)) == 0)
		follower->aimed = aim;
}

static void adopt_config(struct follower *follower, struct config *config)
{
	const struct config *old = follower->settings->config;

	if (config->cost != old->cost || config->buffer_bytes != old->buffer_bytes)
		log_line(LOG_NOTICE, "Cost= and BufferSize= take effect after a stop and a start, as "
				     "changing them can disturb CPUs.");
	pipeline_set_config(follower->pipeline, config);
	config_free(follower->settings->config);
	follower->settings->config = config;
	log_line(LOG_INFO, "The config was read again.");
}

static void adopt_topology(struct follower *follower, const struct topology *topology)
{
	struct settings *settings = follower->settings;
	AUTO(string) watched = cpuset_describe(&topology->watched);

	if (!cpuset_equal(&topology->watched, &settings->topology.watched))
		log_line(LOG_INFO, "Now watching %s.", watched);
	settings->topology = *topology;
	pipeline_set_topology(follower->pipeline, topology);
	avoid_isolated_cpus(settings);
}

static void start_look(uv_timer_t *timer);

static void after_look(uv_work_t *work, UNUSED int status)
{
	struct follower *follower = work->data;
	struct look *look = &follower->look;

	follower->looking = false;
	log_once(&follower->logged, LOG_WARNING, look->result < 0 ? look->error.text : look->warning.text);
	/* A load that succeeds can leave the text about an optional file that is missing. */
	if (!look->config && look->config_error.text[0])
		log_line(LOG_ERR, "%s; the old config stays", look->config_error.text);
	if (look->config)
		adopt_config(follower, look->config);
	if (look->result == 0 && !look->widened &&
	    memcmp(&look->topology, &follower->settings->topology, sizeof(look->topology)) != 0)
		adopt_topology(follower, &look->topology);
	stack_throttle_configure(follower->stack_throttle, follower->settings->config->stacks,
				 &follower->settings->topology.watched);
	uv_timer_start(&follower->timer, start_look,
		       look->widened && look->result == 0 ? CATCH_UP_MS
		       : follower->reload_wanted          ? 0
							  : LOOK_INTERVAL_MS,
		       0);
}

static void start_look(uv_timer_t *timer)
{
	struct follower *follower = timer->data;

	follower->look = (struct look){ .reload = follower->reload_wanted };
	follower->reload_wanted = false;
	follower->looking = true;
	uv_queue_work(timer->loop, &follower->work, take_look, after_look);
}

struct follower *follower_new(uv_loop_t *loop, struct settings *settings, struct instance *instance,
			      struct pipeline *pipeline, struct stack_throttle *stack_throttle)
{
	struct follower *follower = NEW(struct follower, 1);

	*follower = (struct follower){ .settings = settings,
				       .instance = instance,
				       .pipeline = pipeline,
				       .stack_throttle = stack_throttle,
				       .aimed = settings->topology.watched };
	uv_timer_init(loop, &follower->timer);
	follower->timer.data = follower->work.data = follower;
	uv_timer_start(&follower->timer, start_look, 0, 0);
	return follower;
}

void follower_free(struct follower *follower)
{
	free(follower);
}

void follower_reload(struct follower *follower)
{
	follower->reload_wanted = true;
	if (!follower->looking)
		uv_timer_start(&follower->timer, start_look, 0, 0);
}
