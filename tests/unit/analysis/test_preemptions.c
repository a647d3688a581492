// SPDX-License-Identifier: GPL-2.0-or-later
/* Which of the tasks that share a CPU is the victim, and for how long. */
#include "tests/unit/support/local_scene.h"

#define MS NSEC_PER_MSEC
#define FIFO 9

static void run(struct scene *s, uint64_t ns)
{
	s->now_ns += ns - STEP_NS;
}

static void take_turns(struct scene *s, int rounds, int trader_priority, int stray_priority)
{
	for (int i = 0; i < rounds; i++) {
		scene_give_way(s, 0, trader_priority, STRAY, stray_priority);
		run(s, 4 * MS);
		scene_give_way(s, 0, stray_priority, TRADER, trader_priority);
		run(s, 4 * MS);
	}
}

static uint64_t taken(const struct scene *s, const char *comm, const char *victim)
{
	uint64_t ns = 0;

	for (const struct seen *seen = s->local; seen < s->local + s->n_local; seen++)
		if (seen->hit.kind == KIND_PREEMPT && streq(seen->hit.sender.field[FIELD_COMM], comm) &&
		    streq(seen->hit.sender.field[FIELD_VICTIM], victim))
			ns += seen->hit.ns[MEASURE_STOLEN];
	return ns;
}

static struct scene *with_settled_trader(void)
{
	struct scene *s = local_scene_new();

	(void)scene_wait(s, 1);
	(void)scene_wait(s, NSEC_PER_SEC);
	return s;
}

TEST(of_two_spinners_the_later_is_the_stray)
{
	AUTO(scene) s = with_settled_trader();

	take_turns(s, 10, NORMAL, NORMAL);
	analysis_flush(s->analysis);
	assert_int_equal(s->n_local, 10);
	assert_int_equal(taken(s, "backup", "trader"), 40 * MS);
}

TEST(a_task_that_came_to_an_idle_cpu_was_there_first)
{
	AUTO(scene) s = local_scene_new();

	s->tid = 0;
	scene_give_way(s, 0, NORMAL, TRADER, NORMAL);
	take_turns(s, 10, NORMAL, NORMAL);
	analysis_flush(s->analysis);
	assert_int_equal(s->n_local, 10);
}

TEST(if_neither_is_known_to_be_first_each_is_the_others_victim)
{
	AUTO(scene) s = local_scene_new();

	take_turns(s, 10, NORMAL, NORMAL);
	scene_give_way(s, SLEEPS, NORMAL, STRAY, NORMAL);
	assert_int_equal(taken(s, "backup", "trader"), 40 * MS);
	assert_int_equal(taken(s, "trader", "backup"), 40 * MS);
}

TEST(a_short_sleep_does_not_turn_the_blame_round)
{
	AUTO(scene) s = with_settled_trader();

	scene_give_way(s, SLEEPS, NORMAL, STRAY, NORMAL);
	run(s, 10 * MS);
	scene_give_way(s, 0, NORMAL, TRADER, NORMAL);
	take_turns(s, 10, NORMAL, NORMAL);
	analysis_flush(s->analysis);
	assert_int_equal(s->n_local, 10);
	assert_int_equal(taken(s, "backup", "trader"), 40 * MS);
}

TEST(a_real_time_task_that_must_give_way_is_a_victim_even_if_it_came_later)
{
	AUTO(scene) s = with_settled_trader();

	take_turns(s, 10, NORMAL, FIFO);
	scene_give_way(s, SLEEPS, NORMAL, STRAY, FIFO);
	assert_int_equal(taken(s, "backup", "trader"), 40 * MS);
	assert_int_equal(taken(s, "trader", "backup"), 40 * MS);
}

TEST(ticks_name_the_stray_whichever_task_runs)
{
	AUTO(scene) s = with_settled_trader();

	for (int i = 0; i < 2; i++) {
		scene_give_way(s, 0, NORMAL, i ? TRADER : STRAY, NORMAL);
		scene_emit(s, (struct event){ .type = EVENT_TICK_STOP, .flags = TICK_FOR_SCHED });
		scene_tick(s);
		assert_field(s->local[s->n_local - 1], CAUSE, "tick-runnable");
		assert_sender(s->local[s->n_local - 1], "backup", STRAY, STRAY);
		assert_field(s->local[s->n_local - 1], VICTIM, "trader");
	}
}

TEST(nothing_is_taken_from_a_sleeper_the_idle_task_or_a_kworker)
{
	AUTO(scene) s = with_settled_trader();

	scene_give_way(s, SLEEPS, NORMAL, 0, NORMAL);
	scene_give_way(s, 0, NORMAL, KWORKER, NORMAL);
	scene_give_way(s, 0, NORMAL, STRAY, NORMAL);
	scene_give_way(s, SLEEPS, NORMAL, KWORKER, NORMAL);
	analysis_flush(s->analysis);
	assert_int_equal(s->n_local, 0);
}

TEST(a_victim_that_moves_away_loses_no_more)
{
	AUTO(scene) s = with_settled_trader();

	scene_give_way(s, 0, NORMAL, STRAY, NORMAL);
	run(s, 3 * MS);
	scene_on(s, 0, 1, CONTEXT_TASK);
	scene_emit(s, (struct event){ .type = EVENT_MIGRATE, .task = TRADER, .target = 2 });
	(void)scene_wait(s, 10 * NSEC_PER_SEC);
	analysis_flush(s->analysis);
	assert_int_equal(s->n_local, 1);
	assert_int_equal(taken(s, "backup", "trader"), 3 * MS);
}

/* The stray has just taken the CPU when CPU 0, where a move would have had its event, loses some. */
static uint64_t taken_after_a_loss_elsewhere(int stray_priority)
{
	AUTO(scene) s = with_settled_trader();

	scene_give_way(s, 0, NORMAL, STRAY, stray_priority);
	scene_on(s, 0, 1, CONTEXT_TASK);
	scene_lose(s, 5);
	(void)scene_wait(s, 10500 * MS);

	uint64_t ns = 0;

	for (size_t i = 0; i < s->n_local; i++)
		ns += s->local[i].hit.ns[MEASURE_STOLEN];
	return ns;
}

TEST(a_victim_whose_move_was_lost_does_not_wait_for_ever)
{
	assert_int_equal(taken_after_a_loss_elsewhere(NORMAL), NSEC_PER_SEC);
}

TEST(a_loss_elsewhere_does_not_hide_a_real_time_hog)
{
	assert_int_equal(taken_after_a_loss_elsewhere(FIFO), 10 * NSEC_PER_SEC);
}

TEST(a_hog_shows_while_it_lasts)
{
	AUTO(scene) s = with_settled_trader();
	uint64_t start_ns = s->now_ns;

	scene_give_way(s, 0, NORMAL, STRAY, FIFO);
	assert_int_equal(scene_wait(s, 3500 * MS), start_ns + 3 * NSEC_PER_SEC);
	assert_int_equal(s->n_local, 3);
	assert_int_equal(taken(s, "backup", "trader"), 3 * NSEC_PER_SEC);
	analysis_flush(s->analysis);
	assert_int_equal(taken(s, "backup", "trader"), s->now_ns - start_ns);
}

TEST(each_second_of_a_hog_has_the_name_that_it_ran_with)
{
	AUTO(scene) s = with_settled_trader();

	scene_give_way(s, 0, NORMAL, STRAY, FIFO);
	scene_rename(s, STRAY, "tar");
	(void)scene_wait(s, 2500 * MS);
	assert_int_equal(taken(s, "tar", "trader"), 2 * NSEC_PER_SEC);
}

TEST(a_throttled_task_loses_its_time_to_no_one)
{
	AUTO(scene) s = with_settled_trader();

	scene_give_way(s, 0, FIFO, 0, NORMAL);
	run(s, 50 * MS);
	scene_give_way(s, 0, NORMAL, TRADER, FIFO);
	assert_int_equal(s->n_local, 1);
	assert_local(s->local[0], "preempt", "preempt", "throttled", 50 * MS);
	assert_field(s->local[0], COMM, "[idle]");
}

TEST(a_turn_whose_end_is_lost_has_no_time)
{
	AUTO(scene) s = with_settled_trader();

	scene_give_way(s, 0, NORMAL, STRAY, NORMAL);
	run(s, 50 * MS);
	scene_lose(s, 5);
	assert_int_equal(s->n_local, 1);
	assert_int_equal(s->local[0].hit.measured, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(of_two_spinners_the_later_is_the_stray),
		cmocka_unit_test(a_task_that_came_to_an_idle_cpu_was_there_first),
		cmocka_unit_test(if_neither_is_known_to_be_first_each_is_the_others_victim),
		cmocka_unit_test(a_short_sleep_does_not_turn_the_blame_round),
		cmocka_unit_test(a_real_time_task_that_must_give_way_is_a_victim_even_if_it_came_later),
		cmocka_unit_test(ticks_name_the_stray_whichever_task_runs),
		cmocka_unit_test(nothing_is_taken_from_a_sleeper_the_idle_task_or_a_kworker),
		cmocka_unit_test(a_victim_that_moves_away_loses_no_more),
		cmocka_unit_test(a_victim_whose_move_was_lost_does_not_wait_for_ever),
		cmocka_unit_test(a_loss_elsewhere_does_not_hide_a_real_time_hog),
		cmocka_unit_test(a_hog_shows_while_it_lasts),
		cmocka_unit_test(each_second_of_a_hog_has_the_name_that_it_ran_with),
		cmocka_unit_test(a_throttled_task_loses_its_time_to_no_one),
		cmocka_unit_test(a_turn_whose_end_is_lost_has_no_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
