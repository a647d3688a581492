// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/stall_shares.h"
#include "tests/unit/support/support.h"

#define TIMELINE_NS 2000
#define HITS_MAX 512
#define NOBODY (-1)

static struct hit_share timed(const char *kind, const char *comm, uint64_t start_ns, uint64_t end_ns,
			      uint64_t stolen_ns)
{
	return (struct hit_share){
		.hit = { .place.time_ns = start_ns,
			 .sender.field = { [FIELD_KIND] = kind, [FIELD_COMM] = comm },
			 .measured = MEASURE_BIT(MEASURE_STOLEN) | MEASURE_BIT(MEASURE_ELAPSED),
			 .ns = { [MEASURE_STOLEN] = stolen_ns, [MEASURE_ELAPSED] = end_ns - start_ns } }
	};
}

static struct stall_times stall_of(uint64_t at_ns, uint64_t took_ns, uint64_t within_ns)
{
	return (struct stall_times){ at_ns, took_ns, at_ns - within_ns, at_ns + took_ns + within_ns };
}

/* Who had the CPU in each nanosecond. */
struct timeline {
	int owner[TIMELINE_NS];
	struct hit_share hits[HITS_MAX];
	size_t count;
};

static void nest(struct timeline *timeline, unsigned int from, unsigned int to, int depth)
{
	while (depth < 4 && timeline->count < HITS_MAX && (from += 1 + random_below(60)) + 2 < to) {
		unsigned int end = from + 1 + random_below(MIN(to - from - 2, 400U >> depth));
		size_t index = timeline->count++;

		timeline->hits[index] = timed("irq", NULL, from, end, 0);
		timeline->hits[index].hit.place.id = index;
		for (unsigned int ns = from; ns < end; ns++)
			timeline->owner[ns] = (int)index;
		nest(timeline, from, end, depth + 1);
		from = end;
	}
}

static uint64_t owned(const struct timeline *timeline, int owner, uint64_t from, uint64_t to)
{
	uint64_t count = 0;

	for (; from < to; from++)
		count += timeline->owner[from] == owner;
	return count;
}

TEST(each_share_is_the_time_that_its_hit_had_the_cpu_within_the_stall)
{
	AUTO(memory) memory = NEW(struct timeline, 1);
	struct timeline *timeline = memory;

	for (int round = 0; round < 300; round++) {
		struct stall_times stall =
			stall_of(random_below(TIMELINE_NS / 2), 1 + random_below(TIMELINE_NS / 2), 0);
		size_t count = 0;

		FOREACH (owner, timeline->owner)
			*owner = NOBODY;
		timeline->count = 0;
		nest(timeline, 0, TIMELINE_NS, 0);
		for (size_t i = 0; i < timeline->count; i++) {
			timeline->hits[i].hit.ns[MEASURE_STOLEN] = owned(timeline, (int)i, 0, TIMELINE_NS);
			if (stall_may_involve(&stall, &timeline->hits[i].hit))
				timeline->hits[count++] = timeline->hits[i];
		}
		assert_int_equal(stall_share_out(&stall, timeline->hits, &count),
				 stall.took_ns - owned(timeline, NOBODY, stall.from_ns, stall.to_ns));
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(timeline->hits[i].share_ns,
					 owned(timeline, (int)timeline->hits[i].hit.place.id, stall.from_ns,
					       stall.to_ns));
			assert_true(i == 0 || timeline->hits[i - 1].hit.place.time_ns <
						      timeline->hits[i].hit.place.time_ns);
		}
	}
}

TEST(the_slack_makes_up_for_a_time_that_is_a_little_off)
{
	struct stall_times stall = stall_of(100, 40, 20);
	struct hit_share across[] = { timed("irq", "a", 90, 125, 35) },
			 before[] = { timed("irq", "a", 82, 95, 13) };

	assert_int_equal(stall_share_out(&stall, across, &(size_t){ 1 }), 35);
	assert_int_equal(stall_share_out(&stall, before, &(size_t){ 1 }), 13);
}

TEST(a_hit_beside_the_stall_gets_nothing_if_another_is_inside)
{
	struct stall_times stall = stall_of(100, 40, 20);
	struct hit_share hits[] = { timed("irq", "beside", 82, 99, 17), timed("irq", "inside", 105, 110, 5) };

	assert_int_equal(stall_share_out(&stall, hits, &(size_t){ 2 }), 5);
	assert_string_equal(stall_blame(hits, 2).culprit, "inside");
}

TEST(a_work_item_that_sleeps_through_the_stall_is_not_blamed)
{
	struct stall_times stall = stall_of(5000, 40, 20);
	struct hit_share asleep[] = { timed("work", "agent", 100, 9000, 300) };
	struct hit_share running[] = { asleep[0], timed("preempt", "kworker/2:1", 5001, 5039, 2) };
	size_t count = 1;

	assert_int_equal(stall_share_out(&stall, asleep, &count), 0);
	assert_int_equal(count, 0);
	assert_int_equal(stall_share_out(&stall, running, &(size_t){ 2 }), 38);
	assert_string_equal(stall_blame(running, 2).culprit, "agent");
}

TEST(a_sleeping_work_item_is_not_blamed_for_the_turn_of_another)
{
	static const uint64_t lengths_ns[] = { 1000, 0 };

	FOREACH (took_ns, lengths_ns) {
		struct stall_times stall = stall_of(5000, *took_ns, 200);
		struct hit_share hits[] = { timed("work", "sleeper", 100, 9000, 2000),
					    timed("preempt", "kworker/2:1", 5100, 5114, 4),
					    timed("work", "brief", 5102, 5112, 10) };
		size_t count = ARRAY_SIZE(hits);

		assert_int_equal(stall_share_out(&stall, hits, &count), 14);
		assert_int_equal(count, 2);
		assert_string_equal(stall_blame(hits, count).culprit, "brief");
	}
}

TEST(a_work_item_has_no_share_after_it_falls_asleep)
{
	struct stall_times stall = stall_of(5000, 1000, 20);
	struct hit_share hits[] = { timed("work", "sleeper", 5102, 9000, 2000),
				    timed("preempt", "kworker/2:1", 5100, 5112, 2) };

	assert_int_equal(stall_share_out(&stall, hits, &(size_t){ 2 }), 12);
}

TEST(many_short_hits_of_one_sender_outweigh_a_longer_one)
{
	struct stall_times stall = stall_of(100, 100, 0);
	struct hit_share hits[] = { timed("call", "often", 100, 120, 20), timed("call", "once", 120, 150, 30),
				    timed("call", "often", 160, 180, 20) };

	assert_int_equal(stall_share_out(&stall, hits, &(size_t){ 3 }), 70);
	assert_string_equal(stall_blame(hits, 3).culprit, "often");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_share_is_the_time_that_its_hit_had_the_cpu_within_the_stall),
		cmocka_unit_test(the_slack_makes_up_for_a_time_that_is_a_little_off),
		cmocka_unit_test(a_hit_beside_the_stall_gets_nothing_if_another_is_inside),
		cmocka_unit_test(a_work_item_that_sleeps_through_the_stall_is_not_blamed),
		cmocka_unit_test(a_sleeping_work_item_is_not_blamed_for_the_turn_of_another),
		cmocka_unit_test(a_work_item_has_no_share_after_it_falls_asleep),
		cmocka_unit_test(many_short_hits_of_one_sender_outweigh_a_longer_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
