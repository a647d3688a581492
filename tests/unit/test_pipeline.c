// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/rig.h"

#define T0 (20000 * USEC_PER_DAY)
/* More names than the pipeline has room for at one time. */
#define FLOOD 70000

static void rename_often(struct scene *s, unsigned int first, unsigned int count)
{
	for (unsigned int i = first; i < first + count; i++) {
		char comm[16];

		(void)snprintf(comm, sizeof(comm), "n%u", i);
		scene_rename(s, 0, comm);
	}
}

static uint64_t hits_of(struct rig *rig, const char *comm)
{
	AUTO(statement) select = db_prepare(rig->db, "SELECT sum(hits) FROM hits_per_day WHERE comm = ?");
	struct error error;

	assert_int_equal(db_step(rig->db, db_bind(select, "s", comm), &error), 1);
	return db_number(select, 0);
}

/* The table of names has a limit, so the last names can be right only if the first were freed. */
TEST(names_stay_right_through_a_flood_of_renames)
{
	const unsigned int rounds = 20, per_round = FLOOD / 10;
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	/* Only the task table holds "quiet", and only the rules hold "held". */
	scene_rename(s, 200, "quiet");
	scene_on(s, 0, 100, CONTEXT_TASK);
	scene_rename(s, 0, "held");
	for (int i = 0; i < 3; i++)
		scene_call(s, 3, "ipi_mb", 1);
	for (unsigned int round = 0; round < rounds; round++) {
		rename_often(s, round * per_round, per_round - 1);
		/* Still pending at the sweep, with a name that its task no longer has. */
		scene_call(s, 1, "ipi_mb", 1);
		scene_rename(s, 0, "next");
		rig_commit(rig);
	}
	scene_on(s, 0, 200, CONTEXT_TASK);
	scene_call(s, 1, "ipi_mb", 1);
	rig_at(rig, T0 + USEC_PER_HOUR);
	rig_commit(rig);

	for (unsigned int round = 1; round <= rounds; round++) {
		AUTO(string) comm = xasprintf("n%u", round * per_round - 2);

		assert_int_equal(hits_of(rig, comm), 1);
	}
	assert_int_equal(hits_of(rig, "quiet"), 1);
	assert_int_equal(hits_of(rig, "held"), 3);
	assert_int_equal(
		db_query_number(rig->db, "SELECT hits FROM alert_log WHERE held_back AND comm = 'held'"), 2);
}

TEST(names_past_the_limit_fold_until_the_next_commit)
{
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	scene_on(s, 0, 100, CONTEXT_TASK);
	rename_often(s, 0, FLOOD);
	scene_call(s, 1, "ipi_mb", 1);
	rig_commit(rig);
	scene_rename(s, 0, "calm");
	scene_call(s, 1, "ipi_mb", 1);
	rig_at(rig, T0 + USEC_PER_SEC);
	rig_commit(rig);
	assert_int_equal(hits_of(rig, NAME_OTHER), 1);
	assert_int_equal(hits_of(rig, "calm"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(names_stay_right_through_a_flood_of_renames),
		scratch_test(names_past_the_limit_fold_until_the_next_commit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
