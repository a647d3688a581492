// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "daemon/rollup/flight_recorder.h"
#include "tests/unit/support/support.h"

#define T0 (UINT64_C(1800000000) * NSEC_PER_SEC)
#define COST MEASURE_BIT(MEASURE_STOLEN)

DEFINE_AUTO(flight_recorder, flight_recorder_free);
DEFINE_AUTO(recording, recording_release);

static struct flight_recorder *recorder_of(unsigned int n_cpus, size_t bytes)
{
	struct flight_recorder *recorder = flight_recorder_new(n_cpus, T0);

	flight_recorder_set_size(recorder, bytes);
	return recorder;
}

static struct hit tick_on(unsigned int cpu)
{
	uint64_t ns = 1000 + random_below(8000);

	return (struct hit){ .cpu = cpu,
			     .sender_cpu = cpu,
			     .kind = KIND_TICK,
			     .sender.field[FIELD_KIND] = "tick",
			     .isolated = true,
			     .measured = COST | MEASURE_BIT(MEASURE_ELAPSED),
			     .ns = { [MEASURE_STOLEN] = ns, [MEASURE_ELAPSED] = ns } };
}

static void add_ticks(struct flight_recorder *recorder, unsigned int cpu, uint64_t from_ns, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		struct hit hit = tick_on(cpu);

		flight_recorder_add(recorder, &hit, from_ns + i * NSEC_PER_MSEC, NEWS_HIT);
	}
}

static size_t count_reaching(const struct recording *recording, uint64_t from_ns)
{
	AUTO(recording_reader) reader = recording_reader_new(
		recording, &(struct recording_range){ .until_ns = UINT64_MAX, .reaching_ns = from_ns });
	const struct recorded_hit *group;
	size_t total = 0;

	for (size_t count; (count = recording_read(reader, &group));)
		total += count;
	return total;
}

TEST(hits_in_any_order_come_back_whole_and_in_time_order)
{
	enum {
		COUNT = 20000,
		STRIDE = 7919
	};
	static const char *const comms[] = { "agent", NULL, "a task with a long name" };
	AUTO(flight_recorder) recorder = recorder_of(4, 16 * MIB);
	AUTO(memory) memory = NEW(struct hit, COUNT);
	struct hit *hits = memory;

	for (size_t n = 0; n < COUNT; n++) {
		size_t i = n * STRIDE % COUNT;
		struct hit *hit = &hits[i];

		*hit = (struct hit){ .time_ns = T0 + i * 1000,
				     .cpu = random_below(4),
				     .sender_cpu = random_below(4),
				     .pid = random_below(1 << 22),
				     .tid = random_below(1 << 22),
				     .sender.field[FIELD_COMM] = comms[random_below(3)],
				     .stack = comms[random_below(3)],
				     .ipi = random_below(2),
				     .measured = random_below(1 << N_MEASURES) };
		for (enum measure measure = 0; measure < N_MEASURES; measure++)
			hit->ns[measure] =
				hit_has(hit, measure) ? (uint64_t)random_below(1000) << random_below(36) : 0;
		flight_recorder_add(recorder, hit, hit->time_ns, NEWS_HIT);
	}

	AUTO(recording) recording = flight_recorder_take(recorder, NULL);

	for (int backwards = 0; backwards < 2; backwards++) {
		AUTO(recording_reader) reader = recording_reader_new(
			recording,
			&(struct recording_range){ .until_ns = UINT64_MAX, .latest_first = backwards });
		const struct recorded_hit *read;

		for (size_t i = 0; i < COUNT; i++) {
			const struct hit *hit = &hits[backwards ? COUNT - 1 - i : i];

			assert_int_equal(recording_read(reader, &read), 1);
			assert_int_equal(read->hit.place.time_ns, hit->time_ns);
			assert_true(read->hit.cpu == hit->cpu && read->hit.sender_cpu == hit->sender_cpu &&
				    read->hit.pid == hit->pid && read->hit.tid == hit->tid &&
				    read->hit.ipi == hit->ipi && read->hit.measured == hit->measured);
			assert_true(
				streq(read->hit.sender.field[FIELD_COMM], hit->sender.field[FIELD_COMM]) &&
				streq(read->hit.stack.text, hit->stack));
			assert_memory_equal(read->hit.ns, hit->ns, sizeof(hit->ns));
		}
		assert_int_equal(recording_read(reader, &read), 0);
	}
}

TEST(late_news_replaces_the_first_record)
{
	AUTO(flight_recorder) recorder = recorder_of(1, MIB);
	struct hit hit = { .sender.field[FIELD_KIND] = "call" };
	const struct recorded_hit *read;

	flight_recorder_add(recorder, &hit, T0, NEWS_HIT);
	add_ticks(recorder, 0, T0 + 1, 5000);
	hit.measured = MEASURED_COST;
	hit.ns[MEASURE_STOLEN] = 700;
	flight_recorder_add(recorder, &hit, T0, NEWS_COST);

	AUTO(recording) recording = flight_recorder_take(recorder, NULL);
	AUTO(recording_reader) reader = recording_reader_new(
		recording, &(struct recording_range){ .until_ns = UINT64_MAX, .only_sent = true });

	assert_int_equal(recording_read(reader, &read), 1);
	assert_int_equal(read->hit.ns[MEASURE_STOLEN], 700);
	assert_int_equal(recording_read(reader, &read), 0);
}

TEST(the_default_size_holds_a_minute_of_32_ticking_cpus)
{
	AUTO(flight_recorder) recorder = recorder_of(32, 16 * MIB);

	for (uint64_t second = 0; second < 60; second++)
		for (unsigned int cpu = 0; cpu < 32; cpu++)
			add_ticks(recorder, cpu, T0 + second * NSEC_PER_SEC, 1000);

	AUTO(recording) recording = flight_recorder_take(recorder, NULL);

	for (unsigned int cpu = 0; cpu < 32; cpu++)
		assert_true(recording_is_whole(recording, cpu, T0));
}

TEST(a_storm_costs_only_its_own_cpu_and_what_is_gone_is_known)
{
	const uint64_t count = 300000;
	AUTO(flight_recorder) recorder = recorder_of(2, MIB);

	add_ticks(recorder, 0, T0, 1000);

	AUTO(recording) early = flight_recorder_take(recorder, NULL);

	add_ticks(recorder, 1, T0, count);
	assert_true(flight_recorder_bytes(recorder) <= MIB);

	struct cpuset stormy = cpus_of("1");
	AUTO(recording) all = flight_recorder_take(recorder, NULL);
	AUTO(recording) recording = flight_recorder_take(recorder, &stormy);
	uint64_t whole_ns = recording->whole_since_ns[1];

	assert_true(recording_is_whole(all, 0, T0));
	assert_false(recording_is_whole(all, 1, T0));
	assert_int_equal(count_reaching(recording, whole_ns), count - (whole_ns - T0) / NSEC_PER_MSEC - 1);
	/* A reader keeps what it was given. */
	flight_recorder_set_size(recorder, 0);
	assert_int_equal(flight_recorder_bytes(recorder), 0);
	assert_int_equal(count_reaching(early, 0), 1000);
}

TEST(ever_new_names_count_against_the_size)
{
	AUTO(flight_recorder) recorder = recorder_of(1, MIB);
	char comm[1000];

	for (uint64_t i = 0; i < 5000; i++) {
		struct hit hit = tick_on(0);

		(void)snprintf(comm, sizeof(comm), "%0900u", (unsigned int)i);
		hit.sender.field[FIELD_COMM] = comm;
		flight_recorder_forget_names(recorder);
		flight_recorder_add(recorder, &hit, T0 + i, NEWS_HIT);
		assert_true(flight_recorder_bytes(recorder) <= MIB);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hits_in_any_order_come_back_whole_and_in_time_order),
		cmocka_unit_test(late_news_replaces_the_first_record),
		cmocka_unit_test(the_default_size_holds_a_minute_of_32_ticking_cpus),
		cmocka_unit_test(a_storm_costs_only_its_own_cpu_and_what_is_gone_is_known),
		cmocka_unit_test(ever_new_names_count_against_the_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
