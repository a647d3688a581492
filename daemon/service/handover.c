// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/handover.h"

#include "common/base/times.h"

#define FACT "handover"
/* The rest are looked up in /proc, as at a first start. */
#define TASKS_MAX 8192

static char *describe_tracing(const struct cpuset *cpus)
{
	AUTO(string) boot = read_file("/proc/sys/kernel/random/boot_id", 64);
	AUTO(string) watched = cpuset_format(cpus);

	return xasprintf("%.36s %s", boot ?: "", watched);
}

static void note_task(void *tasks, uint32_t tid, const struct task_facts *facts)
{
	json_object *task = json_new_object();

	json_set_number(task, "tid", tid);
	json_set_number(task, "pid", facts->pid);
	json_set_text(task, "comm", facts->comm);
	json_set_text(task, "cgroup", facts->cgroup);
	/* The newest are the likeliest to be gone before the next daemon looks. */
	json_object_array_put_idx(
		tasks, json_length(tasks) < TASKS_MAX ? json_length(tasks) : tid % TASKS_MAX, task);
}

static json_object *describe_contender(const struct contender *task)
{
	json_object *one = json_new_object();

	json_set_number(one, "tid", task->tid);
	json_set(one, "priority", must(json_object_new_int(task->priority)));
	json_set_bool(one, "only_serves", task->only_serves);
	json_set_number(one, "doubted_ns", task->doubted_ns);
	return one;
}

static struct contender read_contender(json_object *one)
{
	return (struct contender){ .tid = (uint32_t)json_number(one, "tid"),
				   .priority = json_object_get_int(json_get(one, "priority")),
				   .only_serves = json_flag(one, "only_serves"),
				   .doubted_ns = json_number(one, "doubted_ns") };
}

static json_object *describe_contention(unsigned int cpu, const struct contention *contention)
{
	json_object *one = json_new_object(), *waiting = json_set(one, "waiting", json_new_array());

	json_set_number(one, "cpu", cpu);
	json_set(one, "running", describe_contender(&contention->running));
	for (size_t i = 0; i < contention->n_waiting; i++)
		json_push(waiting, describe_contender(&contention->waiting[i]));
	json_set_bool(one, "has_returned", contention->has_returned);
	json_set_bool(one, "knows_all", contention->knows_all);
	json_set_number(one, "holder", contention->holder);
	json_set_number(one, "settled", contention->settled);
	return one;
}

static struct contention read_contention(json_object *one)
{
	struct contention contention = { .running = read_contender(json_get(one, "running")),
					 .has_returned = json_flag(one, "has_returned"),
					 .knows_all = json_flag(one, "knows_all"),
					 .holder = (uint32_t)json_number(one, "holder"),
					 .settled = (uint32_t)json_number(one, "settled") };

	JSON_FOREACH (task, json_get(one, "waiting"))
		if (contention.n_waiting < WAITING_TASKS_MAX)
			contention.waiting[contention.n_waiting++] = read_contender(task);
	return contention;
}

void handover_leave(struct pipeline *pipeline, struct source *source, const struct loss_check *loss_check,
		    uint64_t end_ns)
{
	/* What someone else has done to the tracing is not repaired yet. */
	if (pipeline_is_paused(pipeline))
		return;

	json_object *note = json_set(pipeline_batch(pipeline)->facts, FACT, json_new_object());
	AUTO(string) tracing = describe_tracing(pipeline_watched(pipeline));
	AUTO(string) isolated = cpuset_format(pipeline_isolated(pipeline));

	json_set_text(note, "tracing", tracing);
	json_set_text(note, "isolated", isolated);
	json_set(note, "source", source->ops->describe(source));
	json_set_number(note, "end_ns", end_ns);
	json_set_number(note, "end_usec", pipeline_usec(pipeline, end_ns));
	loss_check_hand_over(loss_check, note);
	analysis_list_tasks(pipeline_analysis(pipeline), note_task,
			    json_set(note, "tasks", json_new_array()));

	json_object *cpus = json_set(note, "contention", json_new_array());

	CPUSET_FOREACH (cpu, pipeline_noise(pipeline))
		json_push(cpus,
			  describe_contention(cpu, analysis_contention(pipeline_analysis(pipeline), cpu)));
}

void handover_clear(struct batch *batch)
{
	json_set(batch->facts, FACT, NULL);
}

/* A note is good once: after a crash it would claim time whose events have been read, and are gone. */
static bool use_up(struct store *store)
{
	AUTO(batch) batch = batch_new();

	handover_clear(batch);
	return store_commit(store, batch, &(struct error){ "" }) == 0;
}

/* Another version may describe other things, so only those that both name count. */
static bool is_as_it_was_left(json_object *note, json_object *found)
{
	json_object_object_foreach (found, key, value) {
		const char *left = json_text(json_get(note, "source"), key);

		if (left && !streq(left, json_object_get_string(value)))
			return false;
	}
	return true;
}

json_object *handover_take(struct store *store, json_object *adopted, struct pipeline_setup *setup)
{
	AUTO(json) note = store_fact(store, FACT);
	AUTO(string) tracing = describe_tracing(&setup->topology->watched);
	AUTO(string) isolated = cpuset_format(&setup->topology->isolated);

	if (!note || !use_up(store) || !adopted || !is_as_it_was_left(note, adopted) ||
	    !streq(json_text(note, "tracing"), tracing))
		return NULL;
	/* The first release's note does not say. */
	if (!streq(json_text(note, "isolated") ?: isolated, isolated))
		return NULL;
	setup->start_ns = json_number(note, "end_ns");

	/* Two readings of the clocks differ a little, which must not open a gap. */
	int64_t offset_ns = (int64_t)(json_number(note, "end_usec") * NSEC_PER_USEC - setup->start_ns);

	if (llabs(offset_ns - setup->clock_offset_ns) < CLOCK_STEP_NS)
		setup->clock_offset_ns = offset_ns;
	return TAKE(note);
}

void handover_restore_tasks(json_object *note, struct analysis *analysis)
{
	JSON_FOREACH (task, json_get(note, "tasks")) {
		struct task_facts facts = { .pid = (uint32_t)json_number(task, "pid") };

		(void)snprintf(facts.comm, sizeof(facts.comm), "%s", json_text(task, "comm") ?: "");
		(void)snprintf(facts.cgroup, sizeof(facts.cgroup), "%s", json_text(task, "cgroup") ?: "");
		analysis_add_task(analysis, (uint32_t)json_number(task, "tid"), &facts);
	}
}

void handover_restore_contention(json_object *note, struct pipeline *pipeline)
{
	JSON_FOREACH (one, json_get(note, "contention")) {
		uint64_t cpu = json_number(one, "cpu");
		struct contention contention = read_contention(one);

		if (cpu < CPUS_MAX && cpuset_has(pipeline_noise(pipeline), (unsigned int)cpu))
			analysis_resume_contention(pipeline_analysis(pipeline), (unsigned int)cpu,
						   &contention, pipeline_reached_ns(pipeline));
	}
}
