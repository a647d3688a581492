// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/placement.h"
#include "tests/unit/support/support.h"

/* Every hit is at 100 s. */
#define AT(ms) (100 * NSEC_PER_SEC + (uint64_t)(ms)*NSEC_PER_MSEC)
#define LONG_AGO AT(-90000)

enum {
	VICTIM = 10,
	SENDER = 20
};

static const char own_unit[] = "own.service";

struct story {
	struct hit hit;
	struct task_fate victim, sender;
};

static struct task_fate find_fate(void *context, uint32_t tid)
{
	const struct story *story = context;

	return tid == VICTIM ? story->victim : story->sender;
}

static struct story story_of(enum kind kind, uint64_t arrived_ns)
{
	return (struct story){ .hit = { .time_ns = AT(0),
					.kind = kind,
					.pid = SENDER,
					.tid = SENDER,
					.victim_tid = VICTIM,
					.resident = { arrived_ns, arrived_ns, VICTIM },
					.sender.field[FIELD_VICTIM_UNIT] = own_unit },
			       .victim.pid = VICTIM };
}

static bool is_placement(struct story *story)
{
	return placement_judge(&story->hit, &(struct fates){ find_fate, story }, UINT64_MAX) == PLACEMENT_YES;
}

TEST(a_newcomer_that_wants_its_cpu_is_robbed_by_all_but_its_launcher_and_threads)
{
	struct story story = story_of(KIND_PREEMPT, AT(-500));

	story.hit.sender.field[FIELD_UNIT] = own_unit;
	story.sender.arrived_ns = AT(0);
	assert_false(is_placement(&story));
	story.hit.pid = VICTIM;
	assert_true(is_placement(&story));
	story.hit.pid = SENDER;
	story.sender.arrived_ns = AT(-600);
	assert_true(is_placement(&story));
	story.hit.sender.field[FIELD_UNIT] = "other.service";
	assert_false(is_placement(&story));
	story.victim.slept_ns = AT(300);
	assert_true(is_placement(&story));
}

TEST(a_busy_task_is_robbed_to_its_end_unless_by_its_own_unit)
{
	struct story story = story_of(KIND_PREEMPT, LONG_AGO);

	story.victim.ended_ns = AT(1000);
	assert_false(is_placement(&story));
	story.hit.sender.field[FIELD_UNIT] = own_unit;
	assert_true(is_placement(&story));
	story.victim.ended_ns = AT(2001);
	assert_false(is_placement(&story));
}

TEST(sleepers_that_are_stopped_together_take_turns)
{
	struct story story = story_of(KIND_PREEMPT, LONG_AGO);

	story.hit.resident.awake_ns = AT(-10);
	assert_false(is_placement(&story));
	story.victim.ended_ns = AT(50);
	assert_true(is_placement(&story));
}

TEST(a_disk_serves_a_task_that_loads_but_no_other_device_does)
{
	struct story story = story_of(KIND_IRQ, AT(-100));

	story.hit.sender.field[FIELD_CAUSE] = "device-irq";
	assert_false(placement_can_bring(&story.hit));
	story.hit.sender.field[FIELD_CAUSE] = "managed-irq";
	assert_true(placement_can_bring(&story.hit) && is_placement(&story));
	story.hit.resident.arrived_ns = AT(-2000);
	assert_false(is_placement(&story));
}

TEST(a_tlb_flush_is_routine_only_between_new_threads)
{
	struct story story = story_of(KIND_CALL, AT(-100));

	story.hit.sender.field[FIELD_FUNCTION] = "flush_tlb_func";
	story.hit.pid = VICTIM;
	assert_false(is_placement(&story));
	story.sender.arrived_ns = AT(-200);
	assert_true(placement_can_bring(&story.hit) && is_placement(&story));
}

TEST(only_the_static_key_of_cpusets_is_routine)
{
	struct story story = story_of(KIND_CALL, LONG_AGO);

	story.hit.sender.field[FIELD_CAUSE] = "static-key";
	story.hit.stack = "text_poke_finish;static_key_enable;sysctl_schedstats";
	assert_false(placement_can_bring(&story.hit));
	story.hit.stack = "text_poke_finish;static_key_slow_inc_cpuslocked;cpuset_css_online";
	assert_true(placement_can_bring(&story.hit) && is_placement(&story));
}

TEST(a_move_to_a_cgroup_is_routine_only_for_a_new_task)
{
	struct story story = story_of(KIND_CALL, AT(-100));

	story.hit.stack = "smp_call_function_single;event_function_call;perf_ioctl";
	assert_false(placement_can_bring(&story.hit));
	story.hit.stack = "smp_call_function_single;perf_cgroup_attach;cgroup_migrate_execute";
	assert_true(placement_can_bring(&story.hit) && is_placement(&story));
	story.hit.resident.arrived_ns = LONG_AGO;
	assert_false(is_placement(&story));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_newcomer_that_wants_its_cpu_is_robbed_by_all_but_its_launcher_and_threads),
		cmocka_unit_test(a_busy_task_is_robbed_to_its_end_unless_by_its_own_unit),
		cmocka_unit_test(sleepers_that_are_stopped_together_take_turns),
		cmocka_unit_test(a_disk_serves_a_task_that_loads_but_no_other_device_does),
		cmocka_unit_test(a_tlb_flush_is_routine_only_between_new_threads),
		cmocka_unit_test(only_the_static_key_of_cpusets_is_routine),
		cmocka_unit_test(a_move_to_a_cgroup_is_routine_only_for_a_new_task),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
