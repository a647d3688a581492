// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random traffic with a known truth, damaged on its way to the analysis. Whatever the damage, no hit whose
 * event came through is lost, and no time is reported that the CPU did not spend in an interrupt.
 */
#include "tests/unit/support/scene.h"

#define SCENES 150
#define EPISODES 60
#define N_CPUS 4
#define FIRST_TARGET 2
/* Far more than any interrupt, so a time that spans two episodes stands out. */
#define PAUSE_NS (5 * NSEC_PER_MSEC)

enum damage {
	NESTED = 1,
	REORDERED = 2,
	SKEWED = 4,
	/* One event, without a word. */
	MISSING = 8,
	/* A run of one CPU's events, with the mark that a full buffer leaves. */
	LOST = 16,
};

struct play {
	struct scene *scene;
	struct event_sink analysis;
	unsigned int damage;
	/* The episode that is being made: some requests, and the one interrupt that serves them. */
	struct event episode[64];
	size_t n_events;
	bool was_damaged[N_CPUS];

	/* The truth, by target. */
	uint64_t interrupts_ns[N_CPUS], osnoise_ns[N_CPUS], longest_ns;
	size_t hits, ipis;
	/* What the analysis was given. */
	struct event *fed;
	size_t n_fed;
};

static const char *const functions[] = { "ipi_mb", "flush_tlb_func", "do_sync_core" };

static void play_free(struct play *play)
{
	scene_free(play->scene);
	free(play->fed);
	free(play);
}
DEFINE_AUTO(play, play_free);

static void add_to_episode(void *context, const struct event *event)
{
	struct play *play = context;

	assert_true(play->n_events < ARRAY_SIZE(play->episode));
	play->episode[play->n_events++] = *event;
}

static bool happens(const struct play *play, enum damage damage)
{
	return (play->damage & damage) && random_below(3) == 0;
}

/* Only the first call takes an IPI; the others are merged with it. Tokens are reused, as in the kernel. */
static void request(struct play *play, unsigned int target, enum vector vector, unsigned int count)
{
	struct scene *s = play->scene;

	play->hits += count;
	play->ipis += vector == VECTOR_RESCHEDULE ? count : 1;
	for (unsigned int i = 0; i < count; i++) {
		unsigned int sender = random_below(FIRST_TARGET);

		scene_on(s, sender, 100 + sender, CONTEXT_TASK);
		if (vector == VECTOR_RESCHEDULE) {
			scene_send(s, target, NULL);
			continue;
		}
		scene_queue(s, target, functions[i % ARRAY_SIZE(functions)], 1 + i);
		if (i > 0)
			continue;
		if (count > 1 && random_below(2)) {
			/* The sender is interrupted between its queue event and its send. */
			i++;
			scene_on(s, sender, 100 + sender, CONTEXT_HARDIRQ);
			scene_queue(s, target, functions[i], 1 + i);
			scene_on(s, sender, 100 + sender, CONTEXT_TASK);
		}
		scene_send(s, target, QUEUE_HANDLER);
	}
}

static void report_osnoise(struct play *play, unsigned int target, enum vector vector)
{
	uint64_t ns = 1 + random_below(50000);

	play->osnoise_ns[target] += ns;
	scene_emit(play->scene, (struct event){ .type = EVENT_OSNOISE, .vector = vector, .flags = ns });
}

static void interrupt(struct play *play, unsigned int target, enum vector vector, unsigned int count)
{
	struct scene *s = play->scene;
	bool osnoise_first = random_below(2);

	s->now_ns += random_below(5000);
	scene_on(s, target, 200, CONTEXT_HARDIRQ);

	uint64_t entry_ns = s->now_ns;

	scene_enter(s, vector);
	for (unsigned int i = 0; vector == VECTOR_CALL && i < count; i++) {
		scene_run(s, functions[i % ARRAY_SIZE(functions)], 1 + i, STEP_NS + random_below(9000));
		if (happens(play, NESTED)) {
			enum vector inner = random_below(2) ? VECTOR_IRQ_WORK : VECTOR_CALL;

			play->hits++;
			play->ipis++;
			scene_enter(s, inner);
			scene_leave(s, inner);
		}
	}
	if (osnoise_first)
		report_osnoise(play, target, vector);
	play->interrupts_ns[target] += s->now_ns - entry_ns;
	play->longest_ns = MAX(play->longest_ns, s->now_ns - entry_ns);
	scene_leave(s, vector);
	if (!osnoise_first)
		report_osnoise(play, target, vector);
}

static int compare_times(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns);
}

/* The target's clock is behind, so an interrupt can seem to come before its send. */
static void skew(struct play *play, unsigned int target)
{
	uint64_t behind_ns = random_below(20000);

	for (size_t i = 0; i < play->n_events; i++)
		if (play->episode[i].cpu == target)
			play->episode[i].time_ns -= behind_ns;
	qsort(play->episode, play->n_events, sizeof(*play->episode), compare_times);
}

/* The senders' events keep their order, which is that of the hits. */
static void reorder(struct play *play, unsigned int target)
{
	struct event *first = &play->episode[random_below((unsigned int)play->n_events - 1)];
	struct event second = first[1];

	if (first->cpu != target && second.cpu != target)
		return;
	first[1] = *first;
	*first = second;
}

static void lose(struct play *play)
{
	struct event *event = &play->episode[random_below((unsigned int)play->n_events)];
	unsigned int cpu = event->cpu, count = random_below(6);

	*event = (struct event){ .type = EVENT_LOSS, .cpu = cpu, .time_ns = event->time_ns };
	while (count > 0 && ++event < play->episode + play->n_events)
		if (event->cpu == cpu) {
			event->type = EVENT_NONE;
			count--;
		}
}

/* One interrupt without its exit and the next without its entry would read as one, to anyone. */
static void spoil(struct play *play, unsigned int target)
{
	bool may = !play->was_damaged[target];
	bool reordered = may && happens(play, REORDERED), missing = may && happens(play, MISSING);

	play->was_damaged[target] = reordered || missing;
	if (happens(play, SKEWED))
		skew(play, target);
	for (unsigned int swaps = reordered ? 1 + random_below(4) : 0; swaps > 0; swaps--)
		reorder(play, target);
	if (missing)
		play->episode[random_below((unsigned int)play->n_events)].type = EVENT_NONE;
	if (happens(play, LOST))
		lose(play);
}

static void feed(struct play *play)
{
	for (const struct event *event = play->episode; event < play->episode + play->n_events; event++) {
		if (event->type == EVENT_NONE)
			continue;
		play->fed = grow(play->fed, play->n_fed, sizeof(*play->fed));
		play->fed[play->n_fed++] = *event;
		play->analysis.handle(play->analysis.context, event);
	}
	play->n_events = 0;
}

static struct play *play_new(unsigned int damage)
{
	struct play *play = NEW(struct play, 1);
	struct scene *s = play->scene = scene_new(SEND_MARKS_QUEUED);

	play->damage = damage;
	play->analysis = s->sink;
	s->sink = (struct event_sink){ add_to_episode, play, NULL };
	analysis_expect(s->analysis, false, true);
	for (unsigned int i = 0; i < EPISODES; i++) {
		unsigned int target = FIRST_TARGET + random_below(N_CPUS - FIRST_TARGET);
		unsigned int count = 1 + random_below(4);
		enum vector vector = random_below(4) ? VECTOR_CALL : VECTOR_RESCHEDULE;

		request(play, target, vector, count);
		interrupt(play, target, vector, count);
		spoil(play, target);
		feed(play);
		/* Some pauses are long enough for a hit to be counted before it is complete. */
		(void)scene_wait(s, PAUSE_NS * (random_below(5) ? 1 : 30));
	}
	analysis_flush(s->analysis);
	return play;
}

static const struct hit *hit_at(const struct scene *s, const struct event *event)
{
	for (size_t i = 0; i < s->n_hits; i++)
		if (s->hits[i].hit.time_ns == event->time_ns && s->hits[i].hit.cpu == event->target)
			return &s->hits[i].hit;
	return NULL;
}

/* A call's send makes a hit only in place of a queue event that is missing. */
static void check_hits(const struct play *play)
{
	const struct scene *s = play->scene;
	size_t hits = 0, sends = 0, ipis = 0;

	for (const struct event *event = play->fed; event < play->fed + play->n_fed; event++) {
		bool is_send = event->type == EVENT_SEND;

		if (event->type == EVENT_QUEUE || (is_send && !event->function)) {
			assert_non_null(hit_at(s, event));
			hits++;
		} else if (is_send && (play->damage & (MISSING | LOST))) {
			hits += !!hit_at(s, event);
		}
		sends += is_send;
	}
	for (size_t i = 0; i < s->n_hits; i++)
		ipis += s->hits[i].hit.ipi;
	for (size_t i = 0; i < s->n_unsent; i++)
		ipis += s->unsent[i].ipi;
	assert_int_equal(s->n_hits, hits);
	/* An arrival can make up for a send that is missing, but never adds to what happened. */
	assert_int_in_range(hits + s->n_unsent, hits, play->hits);
	assert_int_in_range(ipis, sends, play->ipis);
}

static bool something_began(const struct play *play, unsigned int cpu, uint64_t time_ns)
{
	for (const struct event *event = play->fed; event < play->fed + play->n_fed; event++)
		if (event->cpu == cpu && event->time_ns == time_ns &&
		    (event->type == EVENT_INTERRUPT_ENTRY || event->type == EVENT_FUNCTION_ENTRY))
			return true;
	return false;
}

/* The times are unsigned, so a negative one is over every bound. Returns how many hits have a cost. */
static size_t check_times(const struct play *play)
{
	uint64_t stolen_ns[N_CPUS] = { 0 }, osnoise_ns[N_CPUS] = { 0 };
	const struct scene *s = play->scene;
	size_t measured = 0;

	for (size_t i = 0; i < s->n_hits; i++) {
		const struct hit *hit = &s->hits[i].hit;

		assert_true(hit_has(hit, MEASURE_STOLEN) || !hit_has(hit, MEASURE_OSNOISE));
		if (!hit_has(hit, MEASURE_STOLEN))
			continue;
		measured++;
		/* A call that ran before its IPI came also pays for that interrupt. */
		assert_int_in_range(hit->ns[MEASURE_STOLEN], 0, 2 * play->longest_ns);
		assert_int_in_range(hit->ns[MEASURE_DELAY], 0, s->now_ns - hit->time_ns);
		assert_true(something_began(play, hit->cpu, hit->time_ns + hit->ns[MEASURE_DELAY]));
		assert_int_in_range(hit->ns[MEASURE_OSNOISE], 0, play->osnoise_ns[hit->cpu]);
		stolen_ns[hit->cpu] += hit->ns[MEASURE_STOLEN];
		osnoise_ns[hit->cpu] += hit->ns[MEASURE_OSNOISE];
	}
	for (unsigned int cpu = 0; cpu < N_CPUS; cpu++) {
		assert_int_in_range(stolen_ns[cpu], play->damage ? 0 : play->interrupts_ns[cpu],
				    play->interrupts_ns[cpu]);
		assert_int_in_range(osnoise_ns[cpu], play->damage ? 0 : play->osnoise_ns[cpu],
				    play->osnoise_ns[cpu]);
	}
	return measured;
}

/* Measuring nothing would be within every bound, so a share of the hits has to keep its cost. */
static void check(unsigned int damage, unsigned int percent_measured)
{
	size_t hits = 0, measured = 0;

	for (unsigned int i = 0; i < SCENES; i++) {
		AUTO(play) play = play_new(damage);

		check_hits(play);
		measured += check_times(play);
		hits += play->scene->n_hits;
	}
	assert_int_in_range(measured * 100 / hits, percent_measured, 100);
}

TEST(merged_hits_add_up_to_their_interrupts)
{
	check(0, 100);
}

TEST(nested_interrupts)
{
	check(NESTED, 40);
}

TEST(reordered_events)
{
	check(REORDERED, 60);
}

TEST(skewed_clocks)
{
	check(SKEWED, 60);
}

TEST(missing_events)
{
	check(MISSING, 60);
}

TEST(lost_events)
{
	check(LOST, 60);
}

TEST(all_at_once)
{
	check(NESTED | REORDERED | SKEWED | MISSING | LOST, 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merged_hits_add_up_to_their_interrupts),
		cmocka_unit_test(nested_interrupts),
		cmocka_unit_test(reordered_events),
		cmocka_unit_test(skewed_clocks),
		cmocka_unit_test(missing_events),
		cmocka_unit_test(lost_events),
		cmocka_unit_test(all_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
