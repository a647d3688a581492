// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/scene.h"

#define TEXT_START UINT64_C(0xffffffff81000000)
#define FUNCTION_BYTES 256

struct known_task {
	uint32_t tid;
	struct task_facts facts;
};

static const char *find_symbol(void *context, uint64_t address)
{
	const struct scene *scene = context;
	uint64_t index = (address - TEXT_START) / FUNCTION_BYTES;

	return index < scene->n_symbols ? scene->symbols[index] : NULL;
}

static bool describe_task(void *context, uint32_t tid, struct task_facts *facts)
{
	const struct scene *scene = context;
	const struct known_task *known = table_find(scene->tasks, &tid);

	if (known)
		*facts = known->facts;
	return known;
}

struct host scene_host(struct scene *scene)
{
	return (struct host){ .find_symbol = find_symbol, .describe_task = describe_task, .context = scene };
}

void scene_describe(struct scene *scene, uint32_t tid, uint32_t pid, const char *comm)
{
	struct known_task *known = table_put(scene->tasks, &tid);

	known->facts.pid = pid;
	(void)snprintf(known->facts.comm, sizeof(known->facts.comm), "%s", comm);
}

uint64_t scene_address(struct scene *scene, const char *symbol)
{
	size_t index = 0;

	if (!symbol)
		return 0;
	while (index < scene->n_symbols && !streq(scene->symbols[index], symbol))
		index++;
	assert_true(index < ARRAY_SIZE(scene->symbols));
	scene->symbols[index] = symbol;
	scene->n_symbols = MAX(scene->n_symbols, index + 1);
	return TEXT_START + index * FUNCTION_BYTES;
}

/* No two events share a time, so a time and a CPU name one hit. */
static int compare_seen(const void *left, const void *right)
{
	const struct hit *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->cpu, b->cpu);
}

static void record_local(struct scene *scene, const struct hit *hit, unsigned int news)
{
	if (news & NEWS_HIT) {
		scene->local = grow(scene->local, scene->n_local, sizeof(*scene->local));
		scene->local[scene->n_local++] = (struct seen){ *hit, news, news };
		return;
	}
	for (struct seen *seen = scene->local + scene->n_local; seen-- > scene->local;)
		if (seen->hit.cpu == hit->cpu && seen->hit.time_ns == hit->time_ns &&
		    seen->hit.kind == hit->kind && !seen->hit.measured) {
			assert_memory_equal(&seen->hit.sender, &hit->sender, sizeof(hit->sender));
			seen->hit = *hit;
			seen->news |= news;
			return;
		}
	assert_true(!"news of a local hit that was never counted");
}

static void record_unsent(struct scene *scene, const struct hit *hit, unsigned int news)
{
	if (news & NEWS_HIT)
		scene->unsent = grow(scene->unsent, scene->n_unsent++, sizeof(*scene->unsent));

	struct hit *same = &scene->unsent[scene->n_unsent - 1];

	while (!(news & NEWS_HIT) && same > scene->unsent &&
	       (same->time_ns != hit->time_ns || same->cpu != hit->cpu))
		same--;
	*same = *hit;
}

static void record(void *context, const struct hit *hit, unsigned int news)
{
	struct scene *scene = context;

	if (hit_class(hit) == CLASS_LOCAL) {
		record_local(scene, hit, news);
		return;
	}
	if (hit->sender_cpu == CPU_UNKNOWN) {
		record_unsent(scene, hit, news);
		return;
	}
	if (news & NEWS_HIT) {
		assert_true(scene->n_hits == 0 || compare_seen(&scene->hits[scene->n_hits - 1], hit) < 0);
		scene->hits = grow(scene->hits, scene->n_hits, sizeof(*scene->hits));
		scene->hits[scene->n_hits++] = (struct seen){ .hit = *hit, .first_news = news };
	}

	struct seen *seen = must(bsearch(hit, scene->hits, scene->n_hits, sizeof(*seen), compare_seen));

	assert_int_not_equal(news, 0);
	assert_int_equal(seen->news & news, 0);
	assert_memory_equal(&seen->hit.sender, &hit->sender, sizeof(hit->sender));
	if (seen->news & NEWS_COST)
		assert_int_equal(hit->ns[MEASURE_STOLEN], seen->hit.ns[MEASURE_STOLEN]);
	seen->hit = *hit;
	seen->news |= news;
	assert_int_equal(!!(seen->news & NEWS_IPI), hit->ipi);
	assert_int_equal(!!(seen->news & NEWS_COST), hit_has(hit, MEASURE_STOLEN));
}

static void analyse(void *context, const struct event *event)
{
	analysis_handle(context, event);
}

struct scene *scene_new_bare(void)
{
	struct scene *scene = NEW(struct scene, 1);

	scene->now_ns = 1000 * NSEC_PER_SEC;
	scene->callsite = "smp_call_function_single";
	scene->tasks = table_new(sizeof(uint32_t), sizeof(struct known_task), SIZE_MAX);
	return scene;
}

struct scene *scene_new(enum send_meaning send_meaning)
{
	struct scene *scene = scene_new_bare();
	struct cpuset watched = { 0 }, isolated = cpus_of("2-3");

	for (unsigned int cpu = 0; cpu < SCENE_CPUS; cpu++)
		cpuset_add(&watched, cpu);
	scene->names = names_new(4096);
	scene->analysis = analysis_new(scene->names, scene_host(scene), send_meaning, SCENE_CPUS,
				       (struct hit_sink){ record, scene });
	analysis_set_cpus(scene->analysis, &watched, &isolated);
	scene->sink = (struct event_sink){ analyse, scene->analysis, NULL };
	return scene;
}

void scene_record_local_hits(struct scene *scene)
{
	struct cpuset noise = cpus_of("2-3"), always_ticking = cpus_of("0-1,3");

	analysis_set_noise(scene->analysis, &noise, &always_ticking);
	analysis_expect(scene->analysis, true, false);
	analysis_expect_local_events(scene->analysis);
}

void scene_free(struct scene *scene)
{
	analysis_free(scene->analysis);
	names_free(scene->names);
	table_free(scene->tasks);
	free(scene->hits);
	free(scene->local);
	free(scene->unsent);
	free(scene);
}

void scene_on(struct scene *scene, unsigned int cpu, uint32_t tid, enum context context)
{
	scene->cpu = cpu;
	scene->tid = tid;
	scene->context = context;
}

void scene_emit(struct scene *scene, struct event event)
{
	event.time_ns = scene->now_ns;
	event.cpu = scene->cpu;
	event.tid = scene->tid;
	event.context = scene->context;
	scene->now_ns += STEP_NS;
	scene->sink.handle(scene->sink.context, &event);
}

/* The call is the function's last instruction, so the return address lies in the next function. */
static void emit_request(struct scene *scene, struct event event, const char *function)
{
	event.callsite = scene_address(scene, scene->callsite) + FUNCTION_BYTES;
	event.function = scene_address(scene, function);
	scene_emit(scene, event);
}

void scene_queue(struct scene *scene, unsigned int target, const char *function, uint64_t token)
{
	emit_request(scene, (struct event){ .type = EVENT_QUEUE, .target = target, .token = token },
		     function);
}

void scene_send(struct scene *scene, unsigned int target, const char *callback)
{
	emit_request(scene, (struct event){ .type = EVENT_SEND, .target = target }, callback);
}

void scene_send_mask(struct scene *scene, const char *targets, const char *callback)
{
	struct cpuset set = cpus_of(targets);
	struct bytes mask = { (const char *)set.words, (cpuset_end(&set) + 63) / 64 * sizeof(uint64_t) };

	emit_request(scene, (struct event){ .type = EVENT_SEND, .mask = mask }, callback);
}

void scene_call(struct scene *scene, unsigned int target, const char *function, uint64_t token)
{
	scene_queue(scene, target, function, token);
	scene_send(scene, target, QUEUE_HANDLER);
}

void scene_enter(struct scene *scene, enum vector vector)
{
	scene_emit(scene, (struct event){ .type = EVENT_INTERRUPT_ENTRY, .vector = vector });
}

void scene_leave(struct scene *scene, enum vector vector)
{
	scene_emit(scene, (struct event){ .type = EVENT_INTERRUPT_EXIT, .vector = vector });
}

void scene_run(struct scene *scene, const char *function, uint64_t token, uint64_t ns)
{
	struct event event = { .type = EVENT_FUNCTION_ENTRY,
			       .function = scene_address(scene, function),
			       .token = token };

	scene_emit(scene, event);
	scene->now_ns += ns - STEP_NS;
	event.type = EVENT_FUNCTION_EXIT;
	scene_emit(scene, event);
}

static struct bytes bytes_of(const char *text)
{
	return (struct bytes){ text, strlen(text) };
}

void scene_fork(struct scene *scene, uint32_t child, const char *comm, uint64_t clone_flags)
{
	scene_emit(scene,
		   (struct event){
			   .type = EVENT_FORK, .task = child, .name = bytes_of(comm), .flags = clone_flags });
}

void scene_rename(struct scene *scene, uint32_t tid, const char *comm)
{
	scene_emit(scene, (struct event){ .type = EVENT_RENAME, .task = tid, .name = bytes_of(comm) });
}

void scene_switch(struct scene *scene, const char *old_comm, uint32_t next, const char *next_comm)
{
	scene_emit(scene, (struct event){ .type = EVENT_SWITCH,
					  .old_name = bytes_of(old_comm),
					  .task = next,
					  .name = bytes_of(next_comm) });
	scene->tid = next;
}

void scene_exit(struct scene *scene)
{
	scene_emit(scene, (struct event){ .type = EVENT_EXIT });
}

void scene_lose(struct scene *scene, uint64_t events)
{
	scene_emit(scene, (struct event){ .type = EVENT_LOSS, .flags = events });
}

uint64_t scene_wait(struct scene *scene, uint64_t ns)
{
	scene->now_ns += ns;
	return analysis_advance(scene->analysis, scene->now_ns);
}
