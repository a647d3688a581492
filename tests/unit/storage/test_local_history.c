// SPDX-License-Identifier: GPL-2.0-or-later
/* Local hits beside sent ones, as they age and under the size cap. */
#include <unistd.h>

#include "common/db/schema.h"
#include "common/db/sql.h"
#include "daemon/storage/budget.h"
#include "tests/unit/support/ledger.h"

#define TICKS_PER_SECOND 1000

static struct ledger *noisy_ledger(uint64_t max_bytes)
{
	struct ledger *ledger = ledger_new(STORE_REPLAY, max_bytes);

	ledger->span.noise = ledger->span.isolated;
	return ledger;
}

/* `count` hits now, of which the first is also kept singly. */
static void add_local(struct ledger *ledger, enum kind kind, unsigned int cpu, const char *comm,
		      uint64_t count)
{
	uint64_t usec = ledger->span.end_usec++, second = usec - usec % USEC_PER_SEC;
	struct hit hit = {
		.time_ns = usec * NSEC_PER_USEC,
		.cpu = cpu,
		.kind = kind,
		.sender.field = { [FIELD_KIND] = kinds[kind].name,
				  [FIELD_FUNCTION] = kinds[kind].name,
				  [FIELD_COMM] = comm ? names_pin(ledger->names, comm) : NULL,
				  [FIELD_IRQ] = kind == KIND_IRQ ? "61" : NULL },
	};
	struct batch_bucket *bucket = batch_add_hits(
		ledger->batch, &(struct bucket_key){ second, cpu, true, CLASS_LOCAL, hit.sender },
		&(struct totals){ count, 0, usec, usec, count * 2000, 2000, 0, 0, true, count }, NAME_OTHER);

	histogram_add(&bucket->histograms.of[MEASURE_STOLEN], 2000);
	histogram_add(&bucket->histograms.of[MEASURE_GAP], NSEC_PER_MSEC);
	batch_add_interrupts(ledger->batch, CLASS_LOCAL, second, cpu, count);
	batch_add_single(ledger->batch, &(struct single){ hit, NEWS_HIT });
}

static void commit_after(struct ledger *ledger, uint64_t usec)
{
	ledger_wait(ledger, usec - ledger->span.end_usec % usec);
	ledger_commit(ledger);
}

static void assert_local_total(uint64_t hits)
{
	assert_int_equal(ledger_number("SELECT sum(hits) FROM local_hits_per_day"), hits);
	assert_int_equal(ledger_number("SELECT sum(stolen_ns) FROM local_hits_per_day"), hits * 2000);
	assert_int_equal(
		ledger_number(
			"SELECT sum(kernel_interrupts) FROM local_interrupts WHERE span_usec = 86400000000"),
		hits);
	assert_int_equal(
		ledger_number("SELECT count(*) FROM (SELECT sender FROM local_buckets UNION SELECT sender "
			      "FROM events)"
			      " WHERE sender NOT IN (SELECT id FROM sender_names WHERE function NOT NULL)"),
		0);
}

TEST(each_view_has_one_class)
{
	static const char *const sent[] = { "hits_per_second", "hits_per_minute", "hits_per_hour",
					    "hits_per_day", "single_hits" };
	static const char *const local[] = { "local_hits_per_second", "local_hits_per_minute",
					     "local_hits_per_hour", "local_hits_per_day",
					     "single_local_hits" };
	AUTO(ledger) ledger = noisy_ledger(8 * MIB);

	ledger_hit(ledger, 2, "agent", "a;b");
	for (enum kind kind = KIND_TICK; kind < N_KINDS; kind++)
		add_local(ledger, kind, 2, NULL, 1);
	ledger_commit(ledger);
	FOREACH (view, sent) {
		AUTO(string) sql = xasprintf("SELECT group_concat(kind) = 'call' FROM %s", *view);

		assert_true(ledger_number(sql));
	}
	FOREACH (view, local) {
		AUTO(string) sql = xasprintf("SELECT count(*) = 7 AND sum(kind = 'call') = 0 AND "
					     "group_concat(kind || irq) = 'irq61' FROM %s",
					     *view);

		assert_true(ledger_number(sql));
	}
}

TEST(local_hits_age_like_sent_ones)
{
	AUTO(ledger) ledger = noisy_ledger(64 * MIB);

	ledger->retention.keep_usec = 35 * USEC_PER_DAY;
	for (unsigned int step = 0; step < 40 * 4; step++) {
		AUTO(string) comm = xasprintf("stray-%u", step / 4);
		uint64_t usec = ledger->span.end_usec;

		add_local(ledger, KIND_PREEMPT, 2, comm, 1);
		ledger_hit(ledger, 2, "agent", "a;b");
		batch_add_loss(ledger->batch, &(struct batch_loss){ 2, usec, usec + 1, 1, 0, CLASS_LOCAL });
		commit_after(ledger, 6 * USEC_PER_HOUR);
	}
	FOREACH (span, tier_span_usec) {
		AUTO(string) sent =
			xasprintf("SELECT count(*) FROM buckets WHERE span_usec = %" PRIu64, *span);
		AUTO(string) local =
			xasprintf("SELECT count(*) FROM local_buckets WHERE span_usec = %" PRIu64, *span);

		assert_int_equal(ledger_number(local), ledger_number(sent));
	}
	assert_local_total(UINT64_C(35) * 4);
	assert_int_equal(ledger_number("SELECT count(*) FROM local_hits_per_second"), 1);
	assert_int_equal(ledger_number("SELECT count(*) FROM single_local_hits"), 35 * 4);
	assert_int_equal(ledger_number("SELECT count(*) FROM local_losses"), 35 * 4);
	assert_int_equal(ledger_number("SELECT count(*) FROM names WHERE text LIKE 'stray-%'"), 35);
}

TEST(a_flood_of_local_names_gets_no_sent_sender_folded)
{
	const unsigned int rounds = 20, each = 50;
	AUTO(ledger) ledger = noisy_ledger(2 * MIB);

	for (unsigned int round = 0; round < rounds; round++) {
		AUTO(string) sender = xasprintf("agent-%u", round);

		for (unsigned int i = 0; i < each; i++) {
			AUTO(string) comm = xasprintf("stray-%u-%u", round, i);

			add_local(ledger, KIND_PREEMPT, 2, comm, 1);
		}
		ledger_hit(ledger, 2, sender, NULL);
		commit_after(ledger, USEC_PER_SEC);
	}
	assert_int_equal(ledger_count(ledger, T0, ", 'comm': 'agent-*'", true), rounds);
	assert_local_total((uint64_t)rounds * each);
	assert_int_in_range(ledger_number("SELECT count(*) FROM local_hits_per_day WHERE comm != '[other]'"),
			    10, each);
}

TEST(local_losses_and_seen_senders_are_bounded)
{
	const uint64_t rounds = 100, each = 20;
	const struct class_budget budget = budget_of(MIB).of[CLASS_LOCAL];
	AUTO(ledger) ledger = noisy_ledger(MIB);

	batch_add_seen(ledger->batch, CLASS_SENT, 1);
	for (uint64_t round = 0; round < rounds; round++) {
		uint64_t usec = ledger->span.end_usec;

		for (uint64_t i = 0; i < each; i++) {
			batch_add_loss(ledger->batch,
				       &(struct batch_loss){ i, usec, usec + 1, 1, 2, CLASS_LOCAL });
			batch_add_seen(ledger->batch, CLASS_LOCAL, round * each + i);
		}
		commit_after(ledger, USEC_PER_MINUTE);
	}
	assert_int_in_range(ledger_number("SELECT count(*) FROM local_losses"), each, budget.losses + each);
	assert_int_equal(ledger_number("SELECT sum(lost_events) FROM local_losses"), rounds * each);
	assert_int_equal(ledger_number("SELECT sum(untraced_interrupts) FROM local_losses"),
			 2 * rounds * each);
	assert_int_equal(ledger_number("SELECT count(*) FROM local_seen"), budget.seen + each);
	assert_int_equal(ledger_number("SELECT count(*) FROM seen"), 1);
}

TEST(single_ticks_go_before_those_of_a_rare_kind_or_an_ipi)
{
	const unsigned int rounds = 500, ticks = 100;
	AUTO(ledger) ledger = noisy_ledger(2 * MIB);

	for (unsigned int round = 0; round < rounds; round++) {
		add_local(ledger, KIND_PREEMPT, 2, "stray", 1);
		ledger_hit(ledger, 2, "agent", "a;b");
		for (unsigned int i = 0; i < ticks; i++) {
			add_local(ledger, KIND_TICK, 2, NULL, 1);
			if (i % 20 == 19)
				ledger_commit(ledger);
		}
		commit_after(ledger, USEC_PER_SEC);
	}
	assert_int_equal(ledger_number("SELECT count(*) FROM single_hits"), rounds);
	assert_int_equal(ledger_number("SELECT count(*) FROM single_local_hits WHERE kind = 'preempt'"),
			 rounds);
	assert_int_in_range(ledger_number("SELECT count(*) FROM single_local_hits"), 5000,
			    rounds * ticks / 2);
	assert_local_total((uint64_t)rounds * (ticks + 1));
}

TEST(a_commit_with_too_many_ticks_keeps_the_stray_task)
{
	AUTO(ledger) ledger = noisy_ledger(2 * MIB);

	add_local(ledger, KIND_PREEMPT, 2, "stray", 1);
	for (unsigned int i = 0; i < 1000; i++)
		add_local(ledger, KIND_TICK, 2, NULL, 1);
	ledger_commit(ledger);
	assert_int_equal(ledger_number("SELECT count(*) FROM single_local_hits WHERE comm = 'stray'"), 1);
	assert_int_equal(ledger_number("SELECT count(*) FROM single_local_hits WHERE kind = 'tick'"),
			 budget_of(2 * MIB).of[CLASS_LOCAL].singles_per_commit);
}

TEST(local_days_that_the_cap_takes_stay_watched_for_sent_hits)
{
	const unsigned int days = 150, cpus = 100;
	AUTO(ledger) ledger = noisy_ledger(MIB);

	for (unsigned int day = 0; day < days; day++) {
		for (unsigned int cpu = 0; cpu < cpus; cpu++)
			add_local(ledger, KIND_TICK, cpu, NULL, 1);
		ledger_hit(ledger, 2, "agent", NULL);
		commit_after(ledger, USEC_PER_DAY);
	}

	uint64_t first = ledger_number("SELECT min(start_usec) FROM coverage WHERE noise NOT NULL");

	assert_int_in_range(first, T0 + USEC_PER_DAY, T0 + (days - 20) * USEC_PER_DAY);
	assert_int_equal(ledger_number("SELECT min(start_usec) FROM local_buckets"), first);
	assert_local_total(cpus * (days - (first - T0) / USEC_PER_DAY));
	assert_int_equal(ledger_number("SELECT count(*) FROM coverage"), 2);
	assert_int_equal(ledger_count(ledger, T0, ", 'comm': 'agent'", true), days);
}

/* What is left of the file, packed, once the statement has run. */
static uint64_t bytes_without(const char *deletion)
{
	AUTO(db) db = NULL;
	AUTO(db) copy = NULL;
	struct error error;

	assert_int_equal(sqlite3_open(LEDGER_DATABASE, &db), SQLITE_OK);
	assert_int_equal(db_exec(db, "PRAGMA synchronous = OFF; VACUUM INTO 'copy.db'", &error), 0);
	assert_int_equal(sqlite3_open("copy.db", &copy), SQLITE_OK);
	assert_int_equal(db_exec(copy, "PRAGMA synchronous = OFF", &error), 0);
	assert_int_equal(db_exec(copy, deletion, &error), 0);
	assert_int_equal(db_exec(copy, "VACUUM", &error), 0);

	uint64_t bytes = bytes_of_file("copy.db");

	assert_int_equal(unlink("copy.db"), 0);
	return bytes;
}

#define DELETE_LOCAL                                                                                         \
	"DELETE FROM local_buckets; DELETE FROM local_interrupts; DELETE FROM events WHERE local;"
#define DELETE_SENT "DELETE FROM buckets; DELETE FROM events WHERE NOT local;"

struct load {
	unsigned int rounds, senders, ticking_cpus;
	uint64_t round_usec, cap;
};

struct kept {
	uint64_t sent_bytes, local_bytes;
};

static struct kept keep_history(const struct load *load)
{
	struct ledger *ledger = noisy_ledger(load->cap);
	uint64_t ticks = load->round_usec / USEC_PER_SEC * TICKS_PER_SECOND;

	for (unsigned int round = 0; round < load->rounds; round++) {
		for (unsigned int i = 0; i < 4 * load->senders; i++) {
			AUTO(string) comm = xasprintf("task-%u", i / 4);

			ledger_hit(ledger, i % 4, comm, "a;b");
		}
		for (unsigned int i = 0; i < 4 * load->ticking_cpus; i++)
			add_local(ledger, KIND_TICK, i / 4, NULL, ticks / 4);
		commit_after(ledger, load->round_usec);
	}
	assert_int_equal(ledger_count(ledger, T0, "", true), ledger->hits);
	assert_local_total(ticks * load->ticking_cpus * load->rounds);
	ledger_free(ledger);

	uint64_t rest = bytes_without(DELETE_LOCAL DELETE_SENT);
	struct kept kept = { bytes_without(DELETE_LOCAL) - rest, bytes_without(DELETE_SENT) - rest };

	assert_int_equal(unlink(LEDGER_DATABASE), 0);
	return kept;
}

TEST(ticks_cost_the_ipi_history_no_more_than_their_share)
{
	for (int i = 0; i < 4; i++) {
		struct load load = { 400 + random_below(200), 1 + random_below(i % 2 ? 4 : 40), 0,
				     (1 + random_below(i % 4 < 2 ? 10 : 1000)) * USEC_PER_SEC,
				     (2 + random_below(2)) * MIB };
		struct budget budget = budget_of(load.cap);
		struct kept alone = keep_history(&load);

		load.ticking_cpus = 8 + random_below(8);

		struct kept mixed = keep_history(&load);

		assert_int_in_range(alone.sent_bytes, 1, mixed.sent_bytes + budget.local_bytes);
		if (alone.sent_bytes < budget.local_bytes)
			assert_int_in_range(mixed.sent_bytes, alone.sent_bytes, load.cap);
		assert_int_in_range(mixed.local_bytes, budget.local_bytes / 2, load.cap);
	}
}

/* ledger_commit() checks the cap. Each commit has more of everything than it may store. */
TEST(the_largest_commits_of_both_classes_stay_within_the_cap)
{
	for (uint64_t cap = MIB; cap <= 4 * MIB; cap *= 2) {
		struct ledger *ledger = noisy_ledger(cap);
		uint64_t each = 5 * budget_of(cap).of[CLASS_SENT].rows_per_commit, local = 0;

		for (unsigned int round = 0; round < 18; round++) {
			for (uint64_t i = 0; i < each; i++, local++) {
				AUTO(string) comm = xasprintf("%0100" PRIu64, local);
				struct hit hit = ledger_hit(ledger, i % 4, comm, comm);

				add_local(ledger, KIND_TICK + i % (N_KINDS - KIND_TICK), i % 4, comm + 1, 1);
				batch_add_alert(ledger->batch,
						&(struct alert){ .rule = "r",
								 .time_usec = ledger->span.end_usec,
								 .hits = 1,
								 .top.sender = hit.sender });
				batch_add_seen(ledger->batch, CLASS_SENT, local);
				batch_add_seen(ledger->batch, CLASS_LOCAL, local);
				ledger_wait(ledger, USEC_PER_SEC / 4);
			}
			commit_after(ledger, round % 2 ? USEC_PER_HOUR : USEC_PER_DAY);
		}
		assert_int_equal(ledger_count(ledger, T0, "", true), ledger->hits);
		assert_local_total(local);
		ledger_free(ledger);
		assert_int_equal(unlink(LEDGER_DATABASE), 0);
	}
}

TEST(a_lowered_cap_leaves_local_hits_their_share)
{
	const unsigned int rounds = 1200, cpus = 16;
	AUTO(ledger) ledger = noisy_ledger(64 * MIB);

	for (unsigned int round = 0; round < rounds; round++) {
		for (unsigned int cpu = 0; cpu < cpus; cpu++) {
			add_local(ledger, KIND_TICK, cpu, NULL, TICKS_PER_SECOND);
			ledger_hit(ledger, cpu, "agent", NULL);
		}
		commit_after(ledger, USEC_PER_MINUTE);
	}
	ledger->retention.max_bytes = 2 * MIB;
	for (int i = 0; i < 5; i++)
		assert_int_equal(ledger_try_commit(ledger), 0);
	ledger_commit(ledger);
	assert_local_total((uint64_t)rounds * cpus * TICKS_PER_SECOND);
	assert_int_equal(ledger_count(ledger, T0, "", true), ledger->hits);
	assert_int_in_range(ledger_number("SELECT count(*) FROM local_hits_per_minute"), cpus,
			    (uint64_t)rounds * cpus / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_view_has_one_class),
		scratch_test(local_hits_age_like_sent_ones),
		scratch_test(a_flood_of_local_names_gets_no_sent_sender_folded),
		scratch_test(local_losses_and_seen_senders_are_bounded),
		scratch_test(single_ticks_go_before_those_of_a_rare_kind_or_an_ipi),
		scratch_test(a_commit_with_too_many_ticks_keeps_the_stray_task),
		scratch_test(local_days_that_the_cap_takes_stay_watched_for_sent_hits),
		scratch_test(ticks_cost_the_ipi_history_no_more_than_their_share),
		scratch_test(the_largest_commits_of_both_classes_stay_within_the_cap),
		scratch_test(a_lowered_cap_leaves_local_hits_their_share),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
