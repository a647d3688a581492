// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/qualify/prepare.h"

#include <unistd.h>

#include "client/backend/service_state.h"
#include "client/doctor/tasks.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/machine/vcpus.h"

#define DEFAULT_THRESHOLD_NS (10 * NSEC_PER_USEC)
/* Below this, the spinner's own turns would be gaps. */
#define THRESHOLD_MIN_NS 200
#define DURATION_MAX_DAYS 30
#define TENANTS_NAMED 5
#define SECONDS_TO_OBJECT 5

void qualify_setup_free(struct qualify_setup *setup)
{
	if (!setup)
		return;
	backend_free(setup->backend);
	private_daemon_free(setup->daemon);
	json_object_put(setup->warnings);
	free(setup);
}

static int choose_times(const struct cli_options *options, struct qualify_setup *setup, struct error *error)
{
	const struct budget *limit = &options->budgets[BUDGET_SINGLE];

	setup->duration_ns = options->duration_ns;
	setup->threshold_ns = options->threshold_ns ?: DEFAULT_THRESHOLD_NS;
	if (limit->given && !options->threshold_ns)
		setup->threshold_ns = MIN(setup->threshold_ns, limit->max);
	if (!setup->duration_ns || (!options->cpu && !options->isolated))
		return fail(error, -EINVAL,
			    "say which CPUs to take and for how long, as in --cpu 2-3 --duration 10min");
	if (setup->duration_ns / NSEC_PER_USEC > DURATION_MAX_DAYS * USEC_PER_DAY)
		return fail(error, -EINVAL, "--duration: the longest run is %d days", DURATION_MAX_DAYS);
	if (setup->threshold_ns < THRESHOLD_MIN_NS)
		return fail(error, -EINVAL,
			    "a gap below %d ns cannot be told from reading the clock; raise --%s",
			    THRESHOLD_MIN_NS, options->threshold_ns ? "threshold" : "max-single");
	if (limit->given && setup->threshold_ns > limit->max)
		return fail(error, -EINVAL,
			    "--threshold is above --max-single, so a gap that is too long could go unseen");
	return 0;
}

/* Gives no status where a private daemon has to stand in. */
static int find_service(struct backend *backend, json_object **ret_status, struct error *error)
{
	int r = service_ask(backend, "Status", NULL, ret_status, error);

	return r == -ESRCH && geteuid() == 0 ? 0 : r;
}

/* `status` is the service's, or NULL. */
static int choose_cpus(const struct cli_options *options, json_object *status, struct topology *topology,
		       struct error *error)
{
	struct cpuset configured = { 0 }, *cpus = &topology->watched;
	struct error ignored;

	if (topology_read("", NULL, topology, &ignored, error) < 0)
		return -EIO;
	(void)cpuset_parse(json_text(status, "isolated_cpus") ?: "", CPUS_MAX, &configured, &ignored);
	topology_set_configured(topology, &configured);
	topology->vcpus = vcpus_find_pinned();
	*cpus = topology->online;
	if (options->cpu && cpuset_parse(options->cpu, cpuset_end(&topology->possible), cpus, error) < 0)
		return fail_within(error, -EINVAL, "--cpu");
	if (options->isolated)
		cpuset_intersect(cpus, &topology->isolated);
	if (cpuset_is_empty(cpus))
		return fail(error, -EINVAL, "none of the CPUs is isolated; name them with --cpu alone");
	CPUSET_FOREACH (cpu, cpus)
		if (!cpuset_has(&topology->online, cpu))
			return fail(error, -EINVAL, "--cpu: CPU %u is offline", cpu);
	return 0;
}

static int step_aside(const struct topology *topology, struct error *error)
{
	struct cpuset own;

	topology_read_affinity(&own);
	topology_avoid_isolated(topology, &own);
	topology_read_affinity(&own);
	cpuset_intersect(&own, &topology->watched);
	if (!cpuset_is_empty(&own))
		return fail(error, -EINVAL,
			    "--cpu: leave out a CPU that is not isolated, for ipictl and ipid to run on");
	return 0;
}

/* A task that merely last ran there, and is free to run anywhere, is none. */
static bool is_tenant(const struct thread *thread, const struct topology *topology)
{
	struct cpuset reserved = topology->isolated, allowed = thread->allowed;

	cpuset_join(&reserved, &topology->watched);
	cpuset_intersect(&allowed, &topology->online);
	return !thread->of_kernel && (thread->runnable || cpuset_includes(&reserved, &allowed));
}

static void warn_of_tenants(struct qualify_setup *setup)
{
	struct tasks *tasks = tasks_read("", &setup->topology.watched);
	AUTO(string) list = NULL;
	struct cpuset used = { 0 };
	size_t count = 0;

	for (const struct thread *thread = tasks->threads; thread < tasks->threads + tasks->n_threads;
	     thread++) {
		char name[4 * sizeof(thread->name)];

		if (!is_tenant(thread, &setup->topology))
			continue;
		cpuset_add(&used, thread->cpu);
		text_escape(name, sizeof(name), thread->name, strlen(thread->name));
		if (count++ < TENANTS_NAMED)
			append(&list, "%s%s (tid %u)", list ? ", " : "", name, thread->tid);
	}
	tasks_release(tasks);
	if (count > TENANTS_NAMED)
		append(&list, " and %zu more", count - TENANTS_NAMED);

	AUTO(string) cpus = cpuset_describe(&used);

	if (count)
		json_push_text(setup->warnings,
			       "%s %s in use by %s. The test takes time from %s, and %s turns are gaps.",
			       cpus, cpuset_count(&used) == 1 ? "is" : "are", list,
			       count == 1 ? "it" : "them", count == 1 ? "its" : "their");
}

static void warn_of_unrecorded(struct qualify_setup *setup, json_object *status)
{
	struct cpuset lacking = setup->topology.watched, recorded = { 0 };
	struct error ignored;

	(void)cpuset_parse(json_text(status, "noise_cpus") ?: "", CPUS_MAX, &recorded, &ignored);
	cpuset_subtract(&lacking, &recorded);

	AUTO(string) cpus = cpuset_describe(&lacking);

	if (!cpuset_is_empty(&lacking))
		json_push_text(setup->warnings,
			       "ipid does not record every kind of hit on %s, so the run cannot pass. Set "
			       "Noise=all, "
			       "or stop the service and run this as root.",
			       cpus);
}

static void announce(const struct qualify_setup *setup)
{
	AUTO(string) cpus = cpuset_describe(&setup->topology.watched);
	unsigned int seconds = json_length(setup->warnings) ? SECONDS_TO_OBJECT : 0;

	JSON_FOREACH (warning, setup->warnings)
		(void)fprintf(stderr, "ipictl: warning: %s\n", json_object_get_string(warning));
	if (!isatty(STDERR_FILENO))
		return;
	if (seconds)
		(void)fprintf(stderr, "ipictl: starting in %u s; Ctrl-C stops that.\n", seconds);
	sleep(seconds);
	(void)fprintf(stderr, "ipictl: spinning on %s for %s.\n", cpus,
		      format_duration(setup->duration_ns).text);
}

int qualify_prepare(const struct cli_options *options, struct qualify_setup **ret, struct error *error)
{
	AUTO(qualify_setup) setup = NEW(struct qualify_setup, 1);
	AUTO(json) status = NULL;
	int r;

	setup->warnings = json_new_array();
	if ((r = choose_times(options, setup, error)) < 0 ||
	    (r = backend_open(options, &setup->backend, error)) < 0 ||
	    (r = find_service(setup->backend, &status, error)) < 0 ||
	    (r = choose_cpus(options, status, &setup->topology, error)) < 0 ||
	    (r = step_aside(&setup->topology, error)) < 0)
		return r;
	warn_of_tenants(setup);
	if (status)
		warn_of_unrecorded(setup, status);
	announce(setup);

	AUTO(string) cpus = cpuset_format(&setup->topology.watched);
	uint64_t mark_usec;

	if (!status && (r = private_daemon_start(cpus, "all", true, &setup->daemon, &mark_usec, error)) < 0)
		return r;
	*ret = TAKE(setup);
	return 0;
}
