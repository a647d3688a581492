// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/rig.h"

#define T0 (20000 * USEC_PER_DAY)

static struct rig *pruning_rig(void)
{
	struct rig *rig = rig_new(T0);

	rig->prunes = true;
	rig_restart(rig, T0);
	scene_on(rig->scene, 0, 100, CONTEXT_TASK);
	return rig;
}

/* One hit from each of `senders` tasks, whose names start at number `first`. */
static void hit_at(struct rig *rig, uint64_t usec, unsigned int first, unsigned int senders)
{
	rig_at(rig, usec);
	for (unsigned int i = first; i < first + senders; i++) {
		AUTO(string) comm = xasprintf("task-%u", i);

		scene_rename(rig->scene, 0, comm);
		scene_call(rig->scene, 1, "ipi_mb", 1);
	}
	rig_at(rig, usec + USEC_PER_SEC);
	rig_commit(rig);
}

static uint64_t hits_since(struct rig *rig, uint64_t usec, bool expect_complete)
{
	AUTO(json) answer = rig_ask(rig, "Top", "{'by': ['cpu'], 'since_usec': %" PRIu64 "}", usec);
	json_object *rows = json_get(answer, "rows");

	assert_int_equal(json_flag(json_get(answer, "coverage"), "complete"), expect_complete);
	return json_length(rows) ? json_number(json_object_array_get_idx(rows, 0), "hits") : 0;
}

static uint64_t rows_in(struct rig *rig, const char *table)
{
	AUTO(string) sql = xasprintf("SELECT count(*) FROM %s", table);

	return db_query_number(rig->db, sql);
}

static uint64_t bytes_on_disk(struct rig *rig)
{
	AUTO(json) status = rig_ask(rig, "Status", "{}");

	return json_number(status, "database_bytes");
}

TEST(old_buckets_go_and_the_totals_stay)
{
	const uint64_t step = 6 * USEC_PER_HOUR, steps = 160;
	AUTO(rig) rig = pruning_rig();

	for (uint64_t i = 0; i < steps; i++)
		hit_at(rig, T0 + i * step, 0, 1);
	assert_int_equal(rows_in(rig, "hits_per_second"), 1);
	assert_int_equal(rows_in(rig, "hits_per_minute"), 5);
	assert_int_in_range(rows_in(rig, "hits_per_hour"), 30 * 4, 31 * 4);
	assert_int_equal(rows_in(rig, "hits_per_day"), 40);
	assert_int_equal(hits_since(rig, T0, true), steps);
	assert_int_equal(hits_since(rig, T0 + 150 * step, true), 10);
}

TEST(time_past_the_retention_is_no_trusted_zero)
{
	AUTO(rig) rig = pruning_rig();

	rig->config->retention_ns = 3 * USEC_PER_DAY * NSEC_PER_USEC;
	for (unsigned int day = 0; day < 10; day++)
		hit_at(rig, T0 + day * USEC_PER_DAY, day, 1);
	assert_int_equal(hits_since(rig, T0 + 6 * USEC_PER_DAY, true), 4);
	assert_int_equal(hits_since(rig, T0, false), 4);
	assert_int_equal(rows_in(rig, "events"), 4);
	assert_int_equal(rows_in(rig, "names WHERE text LIKE 'task-%'"), 4);
}

TEST(the_cap_takes_detail_before_totals)
{
	const unsigned int senders = 100, rounds = 400;
	AUTO(rig) rig = pruning_rig();

	rig->config->max_database_bytes = 2 * MIB;
	for (uint64_t i = 0; i < rounds; i++) {
		hit_at(rig, T0 + i * 10 * USEC_PER_MINUTE, 0, senders);
		assert_int_in_range(bytes_on_disk(rig), 1, 2 * MIB);
	}
	assert_int_in_range(rows_in(rig, "events"), 0, (uint64_t)senders * rounds / 2);
	assert_int_equal(hits_since(rig, T0, true), (uint64_t)senders * rounds);
}

TEST(a_lowered_cap_shrinks_the_file)
{
	const unsigned int senders = 200, rounds = 150;
	AUTO(rig) rig = pruning_rig();

	for (uint64_t i = 0; i < rounds; i++) {
		if (i == rounds - 5) {
			assert_int_in_range(bytes_on_disk(rig), 3 * MIB, INT64_MAX);
			rig->config->max_database_bytes = 2 * MIB;
		}
		hit_at(rig, T0 + i * USEC_PER_MINUTE, 0, senders);
	}
	assert_int_in_range(bytes_on_disk(rig), 1, 2 * MIB);
	assert_int_equal(hits_since(rig, T0, true), (uint64_t)senders * rounds);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(old_buckets_go_and_the_totals_stay),
		scratch_test(time_past_the_retention_is_no_trusted_zero),
		scratch_test(the_cap_takes_detail_before_totals),
		scratch_test(a_lowered_cap_shrinks_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
