// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random interruptions inside each other, with a known truth. Whole, their events give each its own time.
 * Damaged, they never give out a nanosecond twice, or one that did not pass.
 */
#include "tests/unit/support/local_scene.h"

#define SCENES 200
#define EVENTS_MAX 4096

/* Each can happen inside those before it. */
enum sort {
	SORT_TURN,
	SORT_WORK,
	SORT_SOFTIRQ,
	SORT_WHEEL_TIMER,
	SORT_IRQ,
	SORT_TICK,
	SORT_IPI,
	SORT_NMI,
	N_SORTS,
};

static const enum kind kind_of_sort[N_SORTS] = { KIND_PREEMPT, KIND_WORK, KIND_SOFTIRQ, KIND_TIMER,
						 KIND_IRQ,     KIND_TICK, KIND_RESCHED, KIND_NMI };

struct script {
	struct scene *scene;
	struct event_sink analysis;
	struct event events[EVENTS_MAX];
	size_t n_events;
	uint64_t hits[N_KINDS], own_ns[N_KINDS];
	uint64_t next_token;
};

static void keep_event(void *context, const struct event *event)
{
	struct script *script = context;

	assert_true(script->n_events < EVENTS_MAX);
	script->events[script->n_events++] = *event;
}

static bool can_be_inside(enum sort outer, enum sort inner)
{
	if (inner == SORT_WORK)
		return outer == SORT_TURN;
	if (inner == SORT_WHEEL_TIMER)
		return outer == SORT_SOFTIRQ;
	return inner > outer && (outer < SORT_IRQ || inner == SORT_NMI);
}

static void emit_edge(struct script *script, enum sort sort, uint64_t token, bool is_entry)
{
	struct scene *s = script->scene;

	if (sort == SORT_TURN)
		scene_give_way(s, is_entry ? 0 : SLEEPS, NORMAL, is_entry ? KWORKER : TRADER, NORMAL);
	else if (sort == SORT_WORK)
		scene_emit(s, (struct event){ .type = is_entry ? EVENT_WORK_START : EVENT_WORK_END,
					      .token = token });
	else if (sort == SORT_SOFTIRQ)
		scene_softirq(s, is_entry ? EVENT_SOFTIRQ_ENTRY : EVENT_SOFTIRQ_EXIT, SOFTIRQ_TIMER);
	else if (sort == SORT_WHEEL_TIMER)
		scene_timer(s, CONTEXT_SOFTIRQ, is_entry ? EVENT_WHEEL_TIMER_ENTRY : EVENT_CALLBACK_EXIT,
			    "mce_timer_fn", 1);
	else if (sort == SORT_IPI)
		(is_entry ? scene_enter : scene_leave)(s, VECTOR_RESCHEDULE);
	else if (is_entry)
		scene_enter_irq(s, sort == SORT_TICK ? IRQ_NONE : 9, "acpi",
				sort == SORT_TICK ? VECTOR_TIMER : VECTOR_NONE);
	else
		scene_leave_irq(s, sort == SORT_TICK ? IRQ_NONE : 9);
}

/* Returns its time with all that is inside it. It goes one level deeper for each sort. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static uint64_t play(struct script *script, enum sort sort)
{
	struct scene *s = script->scene;
	uint64_t token = ++script->next_token, inside_ns = 0;

	script->hits[kind_of_sort[sort]]++;
	if (sort == SORT_NMI) {
		uint64_t ns = 1 + random_below(5000);

		scene_nmi(s, "perf_event_nmi_handler", ns, true);
		script->own_ns[KIND_NMI] += ns;
		return ns;
	}
	if (sort == SORT_WORK)
		scene_emit(s, (struct event){ .type = EVENT_WORK_QUEUE, .target = 2, .token = token });
	if (sort == SORT_IPI)
		scene_send(s, 2, NULL);

	uint64_t start_ns = s->now_ns;
	emit_edge(script, sort, token, true);
	if (sort == SORT_TICK)
		scene_timer(s, CONTEXT_HARDIRQ, EVENT_HRTIMER_ENTRY, "tick_nohz_handler", 2);
	for (unsigned int left = random_below(5); left > 0; left--) {
		enum sort inner = random_below(N_SORTS);

		s->now_ns += random_below(3000);
		if (can_be_inside(sort, inner))
			inside_ns += play(script, inner);
	}
	uint64_t whole_ns = s->now_ns - start_ns;
	emit_edge(script, sort, token, false);
	script->own_ns[kind_of_sort[sort]] += whole_ns - inside_ns;
	return whole_ns;
}

/* The scene's analysis has seen none of it yet. */
static struct script *script_new(struct scene *s)
{
	struct script *script = NEW(struct script, 1);

	script->scene = s;
	script->analysis = s->sink;
	s->sink = (struct event_sink){ .handle = keep_event, .context = script };
	for (int i = 0; i < 16; i++) {
		enum sort sort = random_below(N_SORTS);

		s->now_ns += random_below(20000);
		(void)play(script, sort == SORT_WORK || sort == SORT_WHEEL_TIMER ? SORT_TURN : sort);
	}
	return script;
}

static void deliver(const struct script *script, const struct event *event)
{
	script->analysis.handle(script->analysis.context, event);
}

static const struct hit *hit_at(const struct scene *s, size_t index)
{
	return index < s->n_hits ? &s->hits[index].hit : &s->local[index - s->n_hits].hit;
}

static uint64_t stolen_by(const struct hit *hit)
{
	return hit_has(hit, MEASURE_STOLEN) ? hit->ns[MEASURE_STOLEN] : 0;
}

TEST(whole_events_give_each_kind_its_exact_time)
{
	for (int i = 0; i < SCENES; i++) {
		AUTO(scene) s = local_scene_new();
		AUTO(memory) memory = script_new(s);
		const struct script *script = memory;
		uint64_t hits[N_KINDS] = { 0 }, own_ns[N_KINDS] = { 0 };

		for (size_t j = 0; j < script->n_events; j++)
			deliver(script, &script->events[j]);
		analysis_flush(s->analysis);
		for (size_t j = 0; j < s->n_hits + s->n_local; j++) {
			hits[hit_at(s, j)->kind]++;
			own_ns[hit_at(s, j)->kind] += stolen_by(hit_at(s, j));
		}
		assert_memory_equal(hits, script->hits, sizeof(hits));
		assert_memory_equal(own_ns, script->own_ns, sizeof(own_ns));
	}
}

static uint64_t start_of(const struct hit *hit)
{
	return hit->time_ns + hit->ns[MEASURE_DELAY];
}

/* An IPI's hit does not say when it ended, but that was at one of the exits. */
static uint64_t end_of(const struct script *script, const struct hit *hit)
{
	uint64_t end_ns = start_of(hit) + hit->ns[MEASURE_ELAPSED];

	for (const struct event *event = script->events;
	     hit->ipi && event < script->events + script->n_events; event++)
		if (event->type == EVENT_INTERRUPT_EXIT && event->time_ns >= start_of(hit) + stolen_by(hit))
			return event->time_ns;
	return end_ns;
}

/* No period holds more time than it is long. */
static void assert_no_time_twice(const struct script *script)
{
	const struct scene *s = script->scene;
	size_t count = s->n_hits + s->n_local;
	AUTO(memory) memory = NEW(uint64_t, count + 1);
	uint64_t *ends = memory;

	for (size_t i = 0; i < count; i++)
		ends[i] = end_of(script, hit_at(s, i));
	for (size_t from = 0; from < count; from++)
		for (size_t to = 0; to < count; to++) {
			uint64_t from_ns = start_of(hit_at(s, from)), sum_ns = 0;

			for (size_t i = 0; i < count; i++)
				if (start_of(hit_at(s, i)) >= from_ns && ends[i] <= ends[to])
					sum_ns += stolen_by(hit_at(s, i));
			assert_int_in_range(sum_ns, 0, ends[to] - MIN(ends[to], from_ns));
		}
}

/* Hits on one CPU are counted in the order of their first events, so those keep their places. */
static bool can_move(const struct event *event)
{
	return !event_type_makes_hits(event->type);
}

TEST(missing_repeated_and_reordered_events_count_no_time_twice)
{
	for (int i = 0; i < SCENES; i++) {
		AUTO(scene) s = local_scene_new();
		AUTO(memory) memory = script_new(s);
		const struct script *script = memory;
		unsigned int rarity = 8 + random_below(60);

		for (const struct event *event = script->events; event < script->events + script->n_events;
		     event++) {
			unsigned int damage = random_below(rarity);

			if (damage == 0 || damage == 1)
				continue;
			if (damage == 2)
				deliver(script, &(struct event){ .type = EVENT_LOSS,
								 .cpu = 2,
								 .time_ns = event->time_ns,
								 .detail = random_below(N_CLASSES) });
			if (damage == 3 && can_move(event))
				deliver(script, event);
			if (damage == 4 && event + 1 < script->events + script->n_events && can_move(event)) {
				deliver(script, event + 1);
				deliver(script, event++);
				continue;
			}
			deliver(script, event);
		}
		analysis_flush(s->analysis);
		assert_no_time_twice(script);
	}
}

static bool is_exit(enum event_type type)
{
	return type == EVENT_WORK_END || type == EVENT_SOFTIRQ_EXIT || type == EVENT_CALLBACK_EXIT ||
	       type == EVENT_INTERRUPT_EXIT || type == EVENT_IRQ_EXIT;
}

TEST(missing_ends_or_missing_starts_take_nothing_from_the_victims_own_time)
{
	for (int i = 0; i < SCENES; i++) {
		AUTO(scene) s = local_scene_new();
		AUTO(memory) memory = script_new(s);
		const struct script *script = memory;
		uint64_t lost_ns = 0, stolen_ns = 0;

		for (const struct event *event = script->events; event < script->events + script->n_events;
		     event++)
			if (event->type == EVENT_SWITCH || is_exit(event->type) != i % 2 || random_below(4))
				deliver(script, event);
		analysis_flush(s->analysis);
		FOREACH (ns, script->own_ns)
			lost_ns += *ns;
		for (size_t j = 0; j < s->n_hits + s->n_local; j++)
			stolen_ns += stolen_by(hit_at(s, j));
		assert_int_in_range(stolen_ns, 1, lost_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whole_events_give_each_kind_its_exact_time),
		cmocka_unit_test(missing_repeated_and_reordered_events_count_no_time_twice),
		cmocka_unit_test(missing_ends_or_missing_starts_take_nothing_from_the_victims_own_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
