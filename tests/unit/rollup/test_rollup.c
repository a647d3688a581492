// SPDX-License-Identifier: GPL-2.0-or-later
/* Local hits beside sent ones: their gaps, their sample and their seen senders. */
#include "daemon/rollup/rollup.h"
#include "daemon/rollup/sampler.h"
#include "tests/unit/support/support.h"

#define T0_NS (20000 * USEC_PER_DAY * NSEC_PER_USEC)
#define MINUTE_NS (60 * NSEC_PER_SEC)
#define N_CPUS 64

struct tally {
	struct names *names;
	struct stored_clock clock;
	struct rollup *rollup;
	struct batch *batch;
};

static struct tally *tally_new(void)
{
	struct tally *tally = NEW(struct tally, 1);

	tally->names = names_new(1);
	tally->rollup = rollup_new(tally->names, &tally->clock, N_CPUS);
	tally->batch = batch_new();
	return tally;
}

static void tally_free(struct tally *tally)
{
	batch_free(tally->batch);
	rollup_free(tally->rollup);
	names_free(tally->names);
	free(tally);
}
DEFINE_AUTO(tally, tally_free);

/* Returns whether its sender is new. */
static bool add_taking(struct tally *tally, enum kind kind, unsigned int cpu, uint64_t after_ns,
		       const char *comm, uint64_t stolen_ns)
{
	struct hit hit = {
		.time_ns = T0_NS + after_ns,
		.cpu = cpu,
		.kind = kind,
		.sender.field = { [FIELD_KIND] = kinds[kind].name,
				  [FIELD_FUNCTION] = "handler",
				  [FIELD_COMM] = names_pin(tally->names, comm) },
		.measured = MEASURE_BIT(MEASURE_STOLEN),
		.ns[MEASURE_STOLEN] = stolen_ns,
	};

	return rollup_add(tally->rollup, tally->batch, &hit, NEWS_HIT | NEWS_MEASURED(hit.measured));
}

static bool add(struct tally *tally, enum kind kind, unsigned int cpu, uint64_t after_ns, const char *comm)
{
	return add_taking(tally, kind, cpu, after_ns, comm, 1000);
}

static void assert_gaps(const struct tally *tally, enum kind kind, uint64_t count, uint64_t longest_ns)
{
	uint64_t total = 0, max_ns = 0;

	TABLE_FOREACH (struct batch_bucket, bucket, tally->batch->of[class_of_kind(kind)].buckets)
		if (streq(bucket->key.sender.field[FIELD_KIND], kinds[kind].name)) {
			total += bucket->histograms.of[MEASURE_GAP].total;
			max_ns = MAX(max_ns, bucket->histograms.of[MEASURE_GAP].max_ns);
		}
	assert_int_equal(total, count);
	assert_int_equal(max_ns, longest_ns);
}

static uint64_t kept(const struct tally *tally, enum kind kind)
{
	const struct batch_part *part = &tally->batch->of[class_of_kind(kind)];
	uint64_t count = 0;

	for (size_t i = 0; i < part->n_singles; i++)
		count += part->singles[i].hit.kind == kind;
	return count;
}

static void assert_same_sent_hits(const struct batch_part *a, const struct batch_part *b)
{
	assert_int_equal(a->n_singles, b->n_singles);
	for (size_t i = 0; i < a->n_singles; i++)
		assert_int_equal(a->singles[i].hit.time_ns, b->singles[i].hit.time_ns);
	assert_int_equal(a->n_seen, b->n_seen);
	assert_int_equal(table_count(a->buckets), table_count(b->buckets));
	for (const struct batch_bucket *x = table_first(a->buckets), *y = table_first(b->buckets); x;
	     x = table_next(x), y = table_next(y)) {
		uint8_t blob_x[HISTOGRAMS_BLOB_MAX], blob_y[HISTOGRAMS_BLOB_MAX];
		size_t size = histograms_encode(&x->histograms, blob_x);

		assert_int_equal(histograms_encode(&y->histograms, blob_y), size);
		assert_memory_equal(blob_x, blob_y, size);
	}
}

TEST(local_hits_and_their_loss_change_nothing_of_sent_hits)
{
	const unsigned int sent = 20000;
	AUTO(tally) alone = tally_new();
	AUTO(tally) mixed = tally_new();
	struct cpuset cpus = cpus_of("0-3");
	uint64_t now_ns = NSEC_PER_SEC;

	for (unsigned int i = 0; i < sent; i++) {
		const char *comm = random_below(50) ? "storm" : "rare";
		unsigned int cpu = random_below(4);
		enum kind local = KIND_TICK + random_below(N_KINDS - KIND_TICK);

		now_ns += 1 + random_below(20 * NSEC_PER_MSEC);
		(void)add(mixed, local, cpu, now_ns - random_below(NSEC_PER_SEC), comm);
		if (random_below(100) == 0)
			rollup_note_unseen(mixed->rollup, CLASS_LOCAL, &cpus, T0_NS + now_ns);
		assert_int_equal(add(mixed, KIND_CALL, cpu, now_ns, comm),
				 add(alone, KIND_CALL, cpu, now_ns, comm));
	}
	assert_int_in_range(kept(alone, KIND_CALL), 4 * KEPT_PER_SENDER, sent / 2);
	assert_same_sent_hits(&alone->batch->of[CLASS_SENT], &mixed->batch->of[CLASS_SENT]);
}

TEST(a_local_gap_is_from_the_same_kind_on_the_same_cpu)
{
	AUTO(tally) tally = tally_new();

	for (uint64_t ns = 0; ns < 10000; ns += 1000) {
		(void)add(tally, KIND_TICK, 1, ns, "a");
		(void)add(tally, KIND_TICK, 2, ns + 100, "a");
		(void)add(tally, KIND_CALL, 1, ns + 200, "a");
		if (ns % 3000 == 0)
			(void)add(tally, KIND_IRQ, 1, ns + 300, "a");
	}
	assert_gaps(tally, KIND_TICK, 18, 1000);
	assert_gaps(tally, KIND_IRQ, 3, 3000);
	assert_gaps(tally, KIND_CALL, 9, 1000);
}

TEST(no_gap_reaches_over_a_hit_that_nested_in_its_own_kind)
{
	static const uint64_t starts_ns[] = { 0, 500, 100, 1000 };
	AUTO(tally) tally = tally_new();

	FOREACH (start, starts_ns)
		(void)add(tally, KIND_TIMER, 1, *start, "a");
	assert_gaps(tally, KIND_TIMER, 2, 500);
}

TEST(loss_of_either_class_breaks_local_gaps)
{
	struct cpuset cpus = cpus_of("1");

	for (enum hit_class lost = 0; lost < N_CLASSES; lost++) {
		AUTO(tally) tally = tally_new();

		(void)add(tally, KIND_TICK, 1, 0, "a");
		(void)add(tally, KIND_CALL, 1, 0, "a");
		rollup_note_unseen(tally->rollup, lost, &cpus, T0_NS + 500);
		(void)add(tally, KIND_TICK, 1, 100, "a");
		(void)add(tally, KIND_TICK, 1, 900, "a");
		(void)add(tally, KIND_CALL, 1, 900, "a");
		assert_gaps(tally, KIND_TICK, 1, 100);
		assert_gaps(tally, KIND_CALL, lost == CLASS_LOCAL, lost == CLASS_LOCAL ? 900 : 0);
	}
}

TEST(ticks_crowd_out_neither_other_kinds_nor_a_slow_tick)
{
	AUTO(tally) tally = tally_new();

	for (uint64_t ms = 0; ms < 500; ms++)
		for (unsigned int cpu = 0; cpu < N_CPUS; cpu++)
			(void)add(tally, KIND_TICK, cpu, ms * NSEC_PER_MSEC, "a");
	assert_int_equal(kept(tally, KIND_TICK), KEPT_PER_LOCAL_KIND / 2);
	for (uint64_t ms = 500; ms < 600; ms++) {
		(void)add(tally, KIND_PREEMPT, 1, ms * NSEC_PER_MSEC, "a");
		(void)add(tally, KIND_IRQ, 1, ms * NSEC_PER_MSEC, "a");
		(void)add_taking(tally, KIND_TICK, 1, ms * NSEC_PER_MSEC, "a", 2000);
		(void)add_taking(tally, KIND_TICK, 2, ms * NSEC_PER_MSEC, "a", 2001);
	}
	assert_int_equal(kept(tally, KIND_PREEMPT), 100);
	assert_int_equal(kept(tally, KIND_IRQ), 100);
	assert_int_equal(kept(tally, KIND_TICK), KEPT_PER_LOCAL_KIND / 2 + 1);
}

TEST(late_hits_do_not_start_a_minute_again)
{
	AUTO(tally) tally = tally_new();

	for (uint64_t ms = 0; ms < 900; ms++) {
		(void)add(tally, KIND_PREEMPT, 1, MINUTE_NS + ms * NSEC_PER_MSEC, "a");
		(void)add(tally, KIND_PREEMPT, 1, MINUTE_NS - NSEC_PER_SEC + ms * NSEC_PER_MSEC, "a");
	}
	assert_int_equal(kept(tally, KIND_PREEMPT), KEPT_PER_SENDER);
	(void)add(tally, KIND_PREEMPT, 1, 2 * MINUTE_NS, "a");
	assert_int_equal(kept(tally, KIND_PREEMPT), KEPT_PER_SENDER + 1);
}

TEST(local_senders_make_no_sent_one_new_again)
{
	AUTO(tally) tally = tally_new();

	assert_true(add(tally, KIND_CALL, 1, 0, "agent"));
	for (uint64_t digest = 0; digest <= SEEN_MAX; digest++)
		assert_true(seen_senders_add(rollup_seen_senders(tally->rollup), CLASS_LOCAL, digest));
	assert_false(add(tally, KIND_CALL, 1, NSEC_PER_SEC, "agent"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(local_hits_and_their_loss_change_nothing_of_sent_hits),
		cmocka_unit_test(a_local_gap_is_from_the_same_kind_on_the_same_cpu),
		cmocka_unit_test(no_gap_reaches_over_a_hit_that_nested_in_its_own_kind),
		cmocka_unit_test(loss_of_either_class_breaks_local_gaps),
		cmocka_unit_test(ticks_crowd_out_neither_other_kinds_nor_a_slow_tick),
		cmocka_unit_test(late_hits_do_not_start_a_minute_again),
		cmocka_unit_test(local_senders_make_no_sent_one_new_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
