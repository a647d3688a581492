// SPDX-License-Identifier: GPL-2.0-or-later
/* The slices of a trace: what nested stays as it was, and what crosses is made to nest. */
#include "client/export/nesting.h"
#include "tests/unit/support/support.h"

#define STRAY 7

struct example {
	enum kind kind;
	/* As given, and as expected. */
	uint64_t start_ns, end_ns, new_start_ns, new_end_ns;
};

static void assert_nested(const struct slice *slices, size_t count)
{
	for (const struct slice *a = slices; a < slices + count; a++) {
		assert_true(a->start_ns < a->end_ns);
		for (const struct slice *b = a + 1; b < slices + count && b->cpu == a->cpu; b++)
			assert_true(b->start_ns >= a->end_ns ||
				    (b->start_ns >= a->start_ns && b->end_ns <= a->end_ns));
	}
}

/* They are given last first, as an outer hit is reported after those inside it. */
static void check(const struct example *examples, size_t count)
{
	AUTO(memory) memory = NEW(struct slice, count);
	struct slice *slices = memory;

	for (size_t i = 0; i < count; i++)
		slices[count - 1 - i] = (struct slice){ .start_ns = examples[i].start_ns,
							.end_ns = examples[i].end_ns,
							.kind = examples[i].kind,
							.has_true_end = examples[i].kind != KIND_CALL,
							.tid = STRAY,
							.number = i };
	slices_nest(slices, count);
	assert_nested(slices, count);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(slices[i].start_ns, examples[slices[i].number].new_start_ns);
		assert_int_equal(slices[i].end_ns, examples[slices[i].number].new_end_ns);
	}
}

#define CHECK(...) check((struct example[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct example[]){ __VA_ARGS__ })))

TEST(what_nested_is_left_alone)
{
	CHECK({ KIND_PREEMPT, 0, 100, 0, 100 }, { KIND_SOFTIRQ, 10, 60, 10, 60 },
	      { KIND_IRQ, 20, 40, 20, 40 }, { KIND_NMI, 20, 30, 20, 30 }, { KIND_CALL, 70, 90, 70, 90 },
	      { KIND_NMI, 75, 80, 75, 80 }, { KIND_TICK, 100, 110, 100, 110 });
}

TEST(a_call_gives_way_to_what_was_traced)
{
	CHECK({ KIND_PREEMPT, 0, 100, 0, 100 }, { KIND_CALL, 90, 120, 90, 100 });
	CHECK({ KIND_CALL, 0, 50, 0, 30 }, { KIND_SOFTIRQ, 30, 40, 30, 40 });
	CHECK({ KIND_CALL, 0, 50, 0, 30 }, { KIND_PREEMPT, 30, 90, 30, 90 });
	CHECK({ KIND_CALL, 0, 50, 0, 40 }, { KIND_CALL, 40, 90, 40, 90 });
}

TEST(a_work_item_that_slept_ends_where_it_gave_way)
{
	CHECK({ KIND_WORK, 0, 100, 0, 50 }, { KIND_TICK, 20, 30, 20, 30 },
	      { KIND_PREEMPT, 50, 200, 50, 200 });
	CHECK({ KIND_WORK, 0, 100, 0, 50 }, { KIND_WORK, 50, 200, 50, 200 });
	CHECK({ KIND_PREEMPT, 0, 20, 0, 20 }, { KIND_WORK, 5, 100, 5, 20 },
	      { KIND_PREEMPT, 90, 110, 90, 110 });
}

TEST(the_cut_in_a_long_preemption_moves_past_an_interrupt)
{
	CHECK({ KIND_PREEMPT, 0, 100, 0, 130 }, { KIND_SOFTIRQ, 90, 130, 90, 130 },
	      { KIND_IRQ, 95, 105, 95, 105 }, { KIND_PREEMPT, 100, 200, 130, 200 },
	      { KIND_NMI, 110, 120, 110, 120 }, { KIND_PREEMPT, 200, 250, 200, 250 });
}

TEST(any_slices_end_up_nested)
{
	for (int round = 0; round < 20000; round++) {
		struct slice slices[12];

		FOREACH (slice, slices) {
			*slice = (struct slice){ .cpu = random_below(2),
						 .start_ns = random_below(30),
						 .kind = random_below(2) ? KIND_PREEMPT
									 : random_below(N_KINDS),
						 .has_true_end = random_below(3),
						 .number = (size_t)(slice - slices) };
			slice->end_ns = slice->start_ns + 1 + random_below(15);
		}
		slices_nest(slices, ARRAY_SIZE(slices));
		assert_nested(slices, ARRAY_SIZE(slices));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_nested_is_left_alone),
		cmocka_unit_test(a_call_gives_way_to_what_was_traced),
		cmocka_unit_test(a_work_item_that_slept_ends_where_it_gave_way),
		cmocka_unit_test(the_cut_in_a_long_preemption_moves_past_an_interrupt),
		cmocka_unit_test(any_slices_end_up_nested),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
