// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/names.h"
#include "common/base/times.h"
#include "daemon/alert/rules.h"
#include "daemon/config/config.h"
#include "tests/unit/support/support.h"

#define SECONDS(n) ((uint64_t)(n)*NSEC_PER_SEC)
#define COST_NS 700
#define NEWS_ALL (NEWS_HIT | NEWS_IPI | NEWS_COST)

struct bench {
	struct names *names;
	struct config *config;
	struct rules *rules;
	struct alert *alerts;
	size_t n_alerts;
};

static void collect(void *context, struct alert *alert)
{
	struct bench *b = context;

	b->alerts = grow(b->alerts, b->n_alerts, sizeof(*alert));
	b->alerts[b->n_alerts++] = *alert;
}

static void configure(struct bench *b, const char *text)
{
	AUTO(config) old = b->config;
	struct error error;

	put_file("ipid.conf", text);
	assert_int_equal(config_load("ipid.conf", true, 4, &b->config, &error), 0);
	rules_configure(b->rules, b->config->rules, b->config->n_rules);
}

/* One rule with these keys; or with NULL, the built-in ones. */
static struct bench *bench_new(const char *keys)
{
	struct bench *b = NEW(struct bench, 1);
	AUTO(string) text = keys ? xasprintf("[Rule isolated-ipi]\nEnabled=no\n[Rule r]\n%s\n", keys) : NULL;

	b->names = names_new(65536);
	b->rules = rules_new(4, (struct fates){ 0 }, (struct alert_sink){ collect, b });
	rules_set_any_isolated(b->rules, true);
	configure(b, text ?: "");
	return b;
}

static void bench_free(struct bench *b)
{
	rules_free(b->rules);
	config_free(b->config);
	names_free(b->names);
	free(b->alerts);
	free(b);
}
DEFINE_AUTO(bench, bench_free);

/* CPUs 2-3 are isolated. */
static struct hit make_hit(struct bench *b, uint64_t time_ns, unsigned int cpu, const char *comm)
{
	struct hit hit = { .time_ns = time_ns,
			   .cpu = cpu,
			   .pid = 7,
			   .isolated = cpu >= 2,
			   .ipi = true,
			   .measured = MEASURED_COST,
			   .ns[MEASURE_STOLEN] = COST_NS };

	hit.sender.field[FIELD_COMM] = names_intern(b->names, comm);
	hit.sender.field[FIELD_FUNCTION] = names_intern(b->names, "ipi_mb");
	return hit;
}

static void hits(struct bench *b, unsigned int count, uint64_t time_ns, unsigned int cpu, const char *comm)
{
	struct hit hit = make_hit(b, time_ns, cpu, comm);

	while (count--)
		rules_handle(b->rules, &hit, NEWS_ALL);
}

#define assert_alert(alert, count, comm, was_held)                                                           \
	do {                                                                                                 \
		assert_int_equal((alert).hits, (count));                                                     \
		assert_string_equal((alert).top.sender.field[FIELD_COMM], (comm));                           \
		assert_int_equal((alert).held_back, (was_held));                                             \
	} while (0)

TEST(the_twentieth_hit_on_one_cpu_fires)
{
	AUTO(bench) b = bench_new("Hits=20");

	hits(b, 12, SECONDS(1), 2, "agent");
	hits(b, 7, SECONDS(2), 2, "cron");
	hits(b, 19, SECONDS(2), 3, "agent");
	assert_int_equal(b->n_alerts, 0);
	hits(b, 1, SECONDS(3), 2, "cron");
	rules_flush(b->rules, SECONDS(4));
	assert_int_equal(b->n_alerts, 1);
	assert_alert(b->alerts[0], 20, "agent", false);
	assert_int_equal(b->alerts[0].cpu, 2);
	assert_int_equal(b->alerts[0].time_ns, SECONDS(3));
	assert_int_equal(b->alerts[0].span_ns, SECONDS(2));
	assert_int_equal(b->alerts[0].stolen_ns, 20 * COST_NS);

	AUTO(string) message = alert_message(&b->alerts[0]);

	assert_contains(message, "20 hits on CPU 2");
	assert_contains(message, "12 of them from agent, ipi_mb; pid 7");
}

TEST(the_window_slides)
{
	AUTO(bench) b = bench_new("Hits=20\nWindow=10s");

	hits(b, 10, SECONDS(1), 2, "agent");
	hits(b, 9, SECONDS(9), 2, "agent");
	hits(b, 10, SECONDS(11) + 1, 2, "agent");
	assert_int_equal(b->n_alerts, 0);
	hits(b, 1, SECONDS(19) - 1, 2, "agent");
	assert_int_equal(b->n_alerts, 1);
	assert_alert(b->alerts[0], 20, "agent", false);
}

TEST(a_steady_rate_fires_only_above_a_large_threshold)
{
	AUTO(bench) below = bench_new("Hits=10100\nWindow=10s");
	AUTO(bench) above = bench_new("Hits=9900\nWindow=10s");

	for (uint64_t ms = 0; ms < 30000; ms++) {
		hits(below, 1, ms * NSEC_PER_MSEC, 2, "agent");
		hits(above, 1, ms * NSEC_PER_MSEC, 2, "agent");
	}
	assert_int_equal(below->n_alerts, 0);
	assert_int_equal(above->n_alerts, 1);
	assert_int_equal(above->alerts[0].time_ns, 9899 * NSEC_PER_MSEC);
}

TEST(a_cooldown_is_for_one_sender_on_one_cpu)
{
	AUTO(bench) b = bench_new("Hits=1\nCooldown=60s");

	hits(b, 6, SECONDS(1), 2, "agent");
	hits(b, 1, SECONDS(2), 2, "cron");
	hits(b, 1, SECONDS(3), 3, "agent");
	rules_advance(b->rules, SECONDS(61) - 1);
	assert_int_equal(b->n_alerts, 3);
	hits(b, 1, SECONDS(61), 2, "agent");
	assert_int_equal(b->n_alerts, 5);
	assert_alert(b->alerts[0], 1, "agent", false);
	assert_alert(b->alerts[1], 1, "cron", false);
	assert_alert(b->alerts[2], 1, "agent", false);
	assert_alert(b->alerts[3], 5, "agent", true);
	assert_alert(b->alerts[4], 1, "agent", false);
}

TEST(senders_fold_past_ten_alerts)
{
	AUTO(bench) b = bench_new("Hits=1\nCooldown=60s");

	for (unsigned int i = 0; i < 25; i++) {
		AUTO(string) comm = xasprintf("job-%u", i);

		hits(b, i == 17 ? 4 : 1, SECONDS(1 + i), 2, comm);
	}
	assert_int_equal(b->n_alerts, 10);
	rules_advance(b->rules, SECONDS(100));
	assert_int_equal(b->n_alerts, 11);
	assert_alert(b->alerts[10], 14 + 4, "job-17", true);
	assert_int_equal(b->alerts[10].time_ns, SECONDS(61));
}

TEST(the_alerts_of_a_storm_add_up_to_the_storm)
{
	static const unsigned int crowds[] = { 1, 30, 5000 };

	FOREACH (crowd, crowds) {
		AUTO(bench) b = bench_new("Hits=1\nCooldown=10s");
		uint64_t sent[4] = { 0 }, reported[4] = { 0 }, stolen_ns = 0;

		for (uint64_t ms = 0; ms < 50000; ms++) {
			AUTO(string) comm = xasprintf("job-%u", random_below(*crowd));
			unsigned int cpu = 2 + random_below(2);

			hits(b, 1, ms * NSEC_PER_MSEC, cpu, comm);
			sent[cpu]++;
		}
		rules_flush(b->rules, SECONDS(50));
		for (size_t i = 0; i < b->n_alerts; i++) {
			reported[b->alerts[i].cpu] += b->alerts[i].hits;
			stolen_ns += b->alerts[i].stolen_ns;
		}
		assert_memory_equal(reported, sent, sizeof(sent));
		assert_int_equal(stolen_ns, 50000 * COST_NS);
		/* Two CPUs, five cooldowns, and in each ten alerts and a summary. */
		assert_int_in_range(b->n_alerts, 2 * 5 * 2, 2 * 5 * 11);
	}
}

TEST(filters_and_cpus_choose_the_hits)
{
	AUTO(bench) b = bench_new("Hits=1\nComm=a*\nIgnoreComm=atd");

	hits(b, 1, SECONDS(1), 2, "cron");
	hits(b, 1, SECONDS(1), 2, "atd");
	hits(b, 1, SECONDS(1), 0, "agent");
	assert_int_equal(b->n_alerts, 0);
	rules_set_any_isolated(b->rules, false);
	hits(b, 1, SECONDS(1), 0, "agent");
	assert_int_equal(b->n_alerts, 1);
}

TEST(a_reload_keeps_the_cooldown_and_takes_the_new_filter)
{
	AUTO(bench) b = bench_new("Hits=1\nComm=agent");

	hits(b, 1, SECONDS(1), 2, "agent");
	hits(b, 1, SECONDS(1), 2, "cron");
	configure(b, "[Rule isolated-ipi]\nEnabled=no\n[Rule r]\nHits=1\n");
	hits(b, 1, SECONDS(2), 2, "agent");
	hits(b, 1, SECONDS(2), 2, "cron");
	assert_int_equal(b->n_alerts, 2);
	assert_alert(b->alerts[1], 1, "cron", false);
}

TEST(the_built_in_rule_spares_idle_and_housekeeping_cpus)
{
	AUTO(bench) b = bench_new(NULL);
	struct hit hit = make_hit(b, SECONDS(1), 2, "agent");

	hit.sender.field[FIELD_VICTIM] = names_intern(b->names, "[idle]");
	rules_handle(b->rules, &hit, NEWS_ALL);
	rules_set_any_isolated(b->rules, false);
	hits(b, 1, SECONDS(1), 0, "agent");
	assert_int_equal(b->n_alerts, 0);
	hit.sender.field[FIELD_VICTIM] = names_intern(b->names, "d");
	rules_handle(b->rules, &hit, NEWS_ALL);
	assert_int_equal(b->n_alerts, 1);
	assert_string_equal(b->alerts[0].rule, "isolated-ipi");
}

TEST(a_late_ipi_mark_fires_with_the_cost_that_came_before_it)
{
	AUTO(bench) b = bench_new(NULL);
	struct hit hit = make_hit(b, SECONDS(1), 2, "agent");

	hit.ipi = false;
	rules_handle(b->rules, &hit, NEWS_HIT | NEWS_COST);
	assert_int_equal(b->n_alerts, 0);
	hit.ipi = true;
	rules_handle(b->rules, &hit, NEWS_IPI);
	assert_int_equal(b->n_alerts, 1);
	assert_alert(b->alerts[0], 1, "agent", false);
	assert_int_equal(b->alerts[0].stolen_ns, COST_NS);
}

TEST(a_late_cost_is_no_second_hit)
{
	AUTO(bench) b = bench_new("Hits=2");
	struct hit hit = make_hit(b, SECONDS(1), 2, "agent");

	rules_handle(b->rules, &hit, NEWS_HIT | NEWS_IPI);
	rules_handle(b->rules, &hit, NEWS_COST);
	assert_int_equal(b->n_alerts, 0);
	hits(b, 1, SECONDS(2), 2, "agent");
	assert_int_equal(b->n_alerts, 1);
	assert_int_equal(b->alerts[0].stolen_ns, 2 * COST_NS);
}

static void costly_hit(struct bench *b, uint64_t time_ns, uint64_t stolen_ns, uint64_t osnoise_ns)
{
	struct hit hit = make_hit(b, time_ns, 2, "agent");

	hit.ns[MEASURE_STOLEN] = stolen_ns;
	hit.ns[MEASURE_OSNOISE] = osnoise_ns;
	hit.measured |= osnoise_ns ? MEASURE_BIT(MEASURE_OSNOISE) : 0;
	rules_handle(b->rules, &hit, NEWS_ALL | (osnoise_ns ? NEWS_OSNOISE : 0));
}

static void assert_only_alert(const struct bench *b, enum condition condition, uint64_t count,
			      const char *words)
{
	assert_int_equal(b->n_alerts, 1);
	assert_int_equal(b->alerts[0].condition, condition);
	assert_alert(b->alerts[0], count, "agent", false);

	AUTO(string) message = alert_message(&b->alerts[0]);

	assert_contains(message, words);
}

TEST(stolen_fires_when_the_window_sums_to_it)
{
	AUTO(bench) b = bench_new("Stolen=20us\nWindow=10s");

	costly_hit(b, SECONDS(1), 15000, 0);
	costly_hit(b, SECONDS(12), 10000, 0);
	costly_hit(b, SECONDS(13), 9999, 0);
	assert_int_equal(b->n_alerts, 0);
	costly_hit(b, SECONDS(14), 1, 0);
	assert_only_alert(b, CONDITION_STOLEN, 3, "20 us stolen by 3 hits on CPU 2");
}

TEST(single_fires_on_one_hit_and_never_on_a_sum)
{
	AUTO(bench) b = bench_new("Single=20us");

	costly_hit(b, SECONDS(1), 19999, 50000);
	costly_hit(b, SECONDS(1), 19999, 0);
	assert_int_equal(b->n_alerts, 0);
	costly_hit(b, SECONDS(2), 20000, 0);
	assert_only_alert(b, CONDITION_SINGLE, 1, "one hit took 20 us on CPU 2 from agent");
}

TEST(osnoise_fires_on_the_tracers_figure_alone)
{
	AUTO(bench) b = bench_new("OSNoise=14us");

	costly_hit(b, SECONDS(1), 50000, 0);
	costly_hit(b, SECONDS(1), 50000, 13999);
	costly_hit(b, SECONDS(1), 50000, 13999);
	assert_int_equal(b->n_alerts, 0);
	costly_hit(b, SECONDS(2), 100, 14000);
	assert_only_alert(b, CONDITION_OSNOISE, 1, "osnoise: 14 us on CPU 2 from agent, ipi_mb");
}

TEST(new_fires_on_a_first_hit_alone)
{
	AUTO(bench) b = bench_new("New=yes");
	struct hit hit = make_hit(b, SECONDS(2), 2, "agent");

	hits(b, 5, SECONDS(1), 2, "cron");
	assert_int_equal(b->n_alerts, 0);
	rules_handle(b->rules, &hit, NEWS_ALL | NEWS_NEW_SENDER);
	hits(b, 5, SECONDS(3), 2, "agent");
	rules_flush(b->rules, SECONDS(4));
	assert_only_alert(b, CONDITION_NEW, 1, "a first hit on CPU 2 from agent");
}

TEST(a_cost_that_comes_late_still_fires)
{
	static const char *const keys[] = { "Single=700ns", "Stolen=700ns" };

	FOREACH (key, keys) {
		AUTO(bench) b = bench_new(*key);
		struct hit hit = make_hit(b, SECONDS(1), 2, "agent");

		hit.measured = 0;
		rules_handle(b->rules, &hit, NEWS_HIT | NEWS_IPI);
		rules_advance(b->rules, SECONDS(2));
		assert_int_equal(b->n_alerts, 0);
		hit.measured |= MEASURED_COST;
		rules_handle(b->rules, &hit, NEWS_COST);
		assert_only_alert(b, key == keys ? CONDITION_SINGLE : CONDITION_STOLEN, 1, "700 ns");
	}
}

TEST(a_rule_that_goes_reports_what_it_held_back)
{
	AUTO(bench) b = bench_new("Hits=1");

	hits(b, 6, SECONDS(1), 2, "agent");
	rules_advance(b->rules, SECONDS(2));
	configure(b, "");
	assert_int_equal(b->n_alerts, 2);
	assert_alert(b->alerts[1], 5, "agent", true);
	assert_int_equal(b->alerts[1].time_ns, SECONDS(2));
}

TEST(an_alert_about_time_names_who_took_the_most)
{
	AUTO(bench) b = bench_new("Stolen=1ms");
	struct hit often = make_hit(b, SECONDS(1), 2, "often");
	struct hit slow = make_hit(b, SECONDS(2), 2, "slow");

	for (int i = 0; i < 40; i++)
		rules_handle(b->rules, &often, NEWS_ALL);
	slow.ns[MEASURE_STOLEN] = NSEC_PER_MSEC - 1;
	rules_handle(b->rules, &slow, NEWS_ALL);
	assert_int_equal(b->n_alerts, 1);
	assert_string_equal(b->alerts[0].top.sender.field[FIELD_COMM], "slow");
	assert_int_equal(b->alerts[0].top.stolen_ns, NSEC_PER_MSEC - 1);
}

TEST(an_alert_has_the_victim_of_most_of_its_hits)
{
	AUTO(bench) b = bench_new("Hits=10");
	struct hit hit = make_hit(b, SECONDS(1), 2, "storm");

	/* Ten for an alert of their own, and ten that are held back. */
	for (int i = 0; i < 20; i++) {
		hit.sender.field[FIELD_VICTIM] = names_intern(b->names, i % 10 == 9 ? "[idle]" : "trader");
		rules_handle(b->rules, &hit, NEWS_ALL);
	}
	rules_flush(b->rules, SECONDS(2));
	assert_int_equal(b->n_alerts, 2);
	for (size_t i = 0; i < 2; i++)
		assert_string_equal(b->alerts[i].top.sender.field[FIELD_VICTIM], "trader");
}

static void tick(struct bench *b, uint64_t time_ns, unsigned int cpu)
{
	struct hit hit = make_hit(b, time_ns, cpu, "ticker");

	hit.kind = KIND_TICK;
	rules_handle(b->rules, &hit, NEWS_HIT | NEWS_COST);
}

TEST(a_local_hit_ends_only_its_own_cooldown)
{
	AUTO(bench) b = bench_new("All=yes\nHits=1\nCooldown=10s");

	hits(b, 2, SECONDS(1), 2, "agent");
	tick(b, SECONDS(1), 3);
	tick(b, SECONDS(2), 3);
	tick(b, SECONDS(11), 3);
	assert_int_equal(b->n_alerts, 4);
	assert_alert(b->alerts[2], 1, "ticker", true);
	hits(b, 1, SECONDS(11) - 1, 2, "agent");
	rules_advance(b->rules, SECONDS(11));
	assert_int_equal(b->n_alerts, 5);
	assert_alert(b->alerts[4], 2, "agent", true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_alert_has_the_victim_of_most_of_its_hits),
		scratch_test(an_alert_about_time_names_who_took_the_most),
		scratch_test(the_twentieth_hit_on_one_cpu_fires),
		scratch_test(the_window_slides),
		scratch_test(a_steady_rate_fires_only_above_a_large_threshold),
		scratch_test(a_cooldown_is_for_one_sender_on_one_cpu),
		scratch_test(senders_fold_past_ten_alerts),
		scratch_test(the_alerts_of_a_storm_add_up_to_the_storm),
		scratch_test(filters_and_cpus_choose_the_hits),
		scratch_test(a_reload_keeps_the_cooldown_and_takes_the_new_filter),
		scratch_test(the_built_in_rule_spares_idle_and_housekeeping_cpus),
		scratch_test(a_late_ipi_mark_fires_with_the_cost_that_came_before_it),
		scratch_test(a_late_cost_is_no_second_hit),
		scratch_test(stolen_fires_when_the_window_sums_to_it),
		scratch_test(single_fires_on_one_hit_and_never_on_a_sum),
		scratch_test(osnoise_fires_on_the_tracers_figure_alone),
		scratch_test(new_fires_on_a_first_hit_alone),
		scratch_test(a_cost_that_comes_late_still_fires),
		scratch_test(a_local_hit_ends_only_its_own_cooldown),
		scratch_test(a_rule_that_goes_reports_what_it_held_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
