// SPDX-License-Identifier: GPL-2.0-or-later
#include <pthread.h>

#include "common/machine/topology.h"
#include "tests/unit/support/support.h"

struct bystander {
	pthread_barrier_t moved;
	struct cpuset affinity;
};

static void *stand_by(void *context)
{
	struct bystander *bystander = context;

	pthread_barrier_wait(&bystander->moved);
	topology_read_affinity(&bystander->affinity);
	return NULL;
}

static void assert_threads_move_to(const struct topology *topology, const struct cpuset *allowed,
				   const struct cpuset *expected)
{
	struct bystander bystander;
	struct cpuset own;
	pthread_t thread;

	assert_int_equal(pthread_barrier_init(&bystander.moved, NULL, 2), 0);
	assert_int_equal(pthread_create(&thread, NULL, stand_by, &bystander), 0);
	assert_true(topology_avoid_isolated(topology, allowed));
	pthread_barrier_wait(&bystander.moved);
	pthread_join(thread, NULL);
	pthread_barrier_destroy(&bystander.moved);
	topology_read_affinity(&own);
	assert_true(cpuset_equal(&own, expected));
	assert_true(cpuset_equal(&bystander.affinity, expected));
}

TEST(every_thread_takes_the_best_cpus_that_are_left)
{
	struct cpuset all, first = { 0 }, rest;

	topology_read_affinity(&all);
	if (cpuset_count(&all) < 2)
		skip();
	cpuset_add(&first, cpuset_next(&all, 0));
	rest = all;
	cpuset_subtract(&rest, &first);

	assert_threads_move_to(&(struct topology){ .online = all, .watched = rest }, &all, &first);
	assert_threads_move_to(&(struct topology){ .online = all, .watched = all, .isolated = first }, &all,
			       &rest);
	assert_threads_move_to(&(struct topology){ .online = all, .watched = first }, &first, &first);
	assert_threads_move_to(&(struct topology){ .online = all, .isolated = first }, &first, &rest);
	assert_threads_move_to(&(struct topology){ .online = all, .watched = all }, &all, &all);
}

TEST(with_only_isolated_cpus_nothing_moves)
{
	struct cpuset before, after;

	topology_read_affinity(&before);
	assert_false(
		topology_avoid_isolated(&(struct topology){ .online = before, .isolated = before }, &before));
	topology_read_affinity(&after);
	assert_true(cpuset_equal(&before, &after));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_thread_takes_the_best_cpus_that_are_left),
		cmocka_unit_test(with_only_isolated_cpus_nothing_moves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
