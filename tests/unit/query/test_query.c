// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>
#include <unistd.h>

#include "common/db/schema.h"
#include "tests/unit/support/rig.h"

/* A midnight, UTC. */
#define T0 (20000 * USEC_PER_DAY)
#define AT(seconds) (T0 + (uint64_t)(seconds)*USEC_PER_SEC)
#define WINDOW "'since_usec': %" PRIu64 ", 'until_usec': %" PRIu64

static void call_at(struct rig *rig, uint64_t usec, unsigned int cpu)
{
	rig_at(rig, usec);
	scene_call(rig->scene, cpu, "ipi_mb", 1);
}

static void commit_at(struct rig *rig, uint64_t usec)
{
	rig_at(rig, usec);
	rig_commit(rig);
}

static uint64_t sum(json_object *answer, const char *key)
{
	uint64_t total = 0;

	JSON_FOREACH (row, json_get(answer, "rows"))
		total += json_number(row, key);
	return total;
}

static json_object *row_at(json_object *answer, size_t index)
{
	return json_object_array_get_idx(json_get(answer, "rows"), index);
}

#define covered(answer, key) json_number(json_get((answer), "coverage"), (key))
#define notes_of(answer) json_serialize(json_get(json_get((answer), "coverage"), "notes"))
#define assert_complete(answer)                                                                              \
	do {                                                                                                 \
		assert_string_equal(notes_of(answer), "[]");                                                 \
		assert_true(json_flag(json_get((answer), "coverage"), "complete"));                          \
	} while (0)
#define assert_incomplete(answer, note)                                                                      \
	do {                                                                                                 \
		assert_contains(notes_of(answer), (note));                                                   \
		assert_false(json_flag(json_get((answer), "coverage"), "complete"));                         \
	} while (0)

struct sent {
	uint64_t usec, stolen_ns;
	unsigned int cpu;
	uint32_t tid;
	bool ipi;
};

#define N_SENT 1500

/* Bursts and lulls of every size, with hits on and just before the edges of every tier. */
static void send_for_days(struct rig *rig, struct sent *all)
{
	struct scene *s = rig->scene;

	scene_describe(s, 100, 100, "agent");
	scene_describe(s, 101, 101, "cron");
	for (struct sent *sent = all; sent < all + N_SENT; sent++) {
		unsigned int choice = random_below(200);
		uint64_t span = tier_span_usec[(choice >= 140) + (choice >= 185) + (choice >= 198)];
		uint64_t now = s->now_ns / NSEC_PER_USEC;
		uint64_t handler_ns = (1 + random_below(9)) * NSEC_PER_USEC;

		*sent = (struct sent){
			.usec = random_below(8) ? now + span / 1000 * random_below(500)
						: now - now % span + span - random_below(2),
			.stolen_ns = handler_ns + 2 * STEP_NS,
			.cpu = 1 + random_below(3),
			.tid = 100 + random_below(2),
			.ipi = random_below(4),
		};
		rig_at(rig, sent->usec);
		scene_on(s, 0, sent->tid, CONTEXT_TASK);
		(sent->ipi ? scene_call : scene_queue)(s, sent->cpu, "ipi_mb", 1);
		/* Now and then the cost comes in a later commit than its hit. */
		if (sent > all && random_below(20) == 0)
			commit_at(rig, sent->usec + USEC_PER_SEC);
		scene_on(s, sent->cpu, 0, CONTEXT_HARDIRQ);
		/* A CPU that polls in idle needs no IPI. */
		if (!sent->ipi) {
			scene_run(s, "ipi_mb", 1, sent->stolen_ns);
			continue;
		}
		scene_enter(s, VECTOR_CALL);
		scene_run(s, "ipi_mb", 1, handler_ns);
		scene_leave(s, VECTOR_CALL);
	}
	commit_at(rig, s->now_ns / NSEC_PER_USEC + USEC_PER_MINUTE);
	assert_true(rig->live_usec > T0 + 4 * USEC_PER_DAY);
}

static uint64_t random_edge(const struct sent *all)
{
	uint64_t usec = all[random_below(N_SENT)].usec;

	return random_below(3) ? usec + random_below(3) - 1
			       : usec - usec % tier_span_usec[random_below(N_TIERS)];
}

static void check_random_window(struct rig *rig, const struct sent *all, uint64_t slack_usec)
{
	static const char *const filters[] = { "", ", 'isolated': true", ", 'cpu': '1,3'",
					       ", 'comm': 'ag*'" };
	uint64_t a = random_edge(all), b = random_below(4) ? random_edge(all) : a + random_below(50000000);
	unsigned int filter = random_below(ARRAY_SIZE(filters));
	AUTO(json) answer =
		rig_ask(rig, "Top", "{'by': ['kind'], " WINDOW "%s}", MIN(a, b), MAX(a, b), filters[filter]);
	uint64_t since = json_number(answer, "since_usec"), until = json_number(answer, "until_usec");
	struct totals want = { 0 };

	assert_int_in_range(since, MIN(a, b) - slack_usec + 1, MIN(a, b));
	assert_int_in_range(until, MAX(a, b), MAX(a, b) + slack_usec - 1);
	for (const struct sent *sent = all; sent < all + N_SENT; sent++) {
		const bool passes[] = { true, sent->cpu >= 2, sent->cpu != 2, sent->tid == 100 };

		if (sent->usec < since || sent->usec >= until || !passes[filter])
			continue;
		want.hits++;
		want.ipis += sent->ipi;
		want.stolen_ns += sent->stolen_ns;
		want.max_ns = MAX(want.max_ns, sent->stolen_ns);
		want.first_usec = want.first_usec ?: sent->usec;
		want.last_usec = sent->usec;
		want.pid = sent->tid;
	}
	assert_int_equal(sum(answer, "hits"), want.hits);
	assert_int_equal(sum(answer, "ipis"), want.ipis);
	assert_int_equal(sum(answer, "stolen_ns"), want.stolen_ns);
	assert_int_equal(sum(answer, "max_ns"), want.max_ns);
	assert_int_equal(sum(answer, "first_usec"), want.first_usec);
	assert_int_equal(sum(answer, "last_usec"), want.last_usec);
	assert_int_equal(sum(answer, "pid"), want.pid);
	assert_int_equal(covered(answer, "observed_usec"), until - since);
}

TEST(any_window_equals_a_count_of_its_hits)
{
	AUTO(rig) rig = rig_new(T0);
	static struct sent all[N_SENT];

	send_for_days(rig, all);
	for (int i = 0; i < 600; i++)
		check_random_window(rig, all, USEC_PER_SEC);
}

TEST(any_window_equals_a_count_of_its_hits_where_fine_tiers_are_gone)
{
	AUTO(rig) rig = rig_new(T0);
	static struct sent all[N_SENT];

	send_for_days(rig, all);
	for (size_t tier = 0; tier + 1 < N_TIERS; tier++) {
		uint64_t kept = all[N_SENT / 4 * (3 - tier)].usec;

		rig_thin_before(rig, tier + 1, kept);
	}
	for (int i = 0; i < 600; i++)
		check_random_window(rig, all, USEC_PER_DAY);
}

TEST(marks_are_exact_edges_and_other_times_move_outwards)
{
	AUTO(rig) rig = rig_new(T0);
	uint64_t from = AT(5) + 300000, to = AT(5) + 600000;

	call_at(rig, AT(5) + 100, 2);
	call_at(rig, from - 2, 2);
	assert_int_equal(pipeline_mark(rig->pipeline, from * NSEC_PER_USEC - 999), from * NSEC_PER_USEC);
	call_at(rig, from, 2);
	call_at(rig, from + 1000, 2);
	call_at(rig, to - 2, 2);
	(void)pipeline_mark(rig->pipeline, to * NSEC_PER_USEC);
	call_at(rig, to, 2);
	commit_at(rig, AT(10));

	AUTO(json) marked = rig_ask(rig, "Top", "{" WINDOW "}", from, to);
	AUTO(json) unmarked = rig_ask(rig, "Top", "{" WINDOW "}", from + 1, to - 5);

	assert_int_equal(json_number(marked, "since_usec"), from);
	assert_int_equal(json_number(marked, "until_usec"), to);
	assert_int_equal(sum(marked, "hits"), 3);
	assert_int_equal(json_number(unmarked, "since_usec"), AT(5));
	assert_int_equal(json_number(unmarked, "until_usec"), AT(6));
	assert_int_equal(sum(unmarked, "hits"), 6);
}

TEST(rounding_does_not_reach_out_of_the_records)
{
	AUTO(rig) rig = rig_new(T0 + 400000);

	call_at(rig, T0 + 500000, 2);
	call_at(rig, T0 + 700000, 2);
	call_at(rig, AT(3) + 100000, 2);
	call_at(rig, AT(3) + 300000, 2);
	commit_at(rig, AT(3) + 600000);

	AUTO(json) answer = rig_ask(rig, "Top", "{" WINDOW "}", T0 + 600000, AT(3) + 200000);

	assert_complete(answer);
	assert_int_equal(json_number(answer, "since_usec"), T0 + 400000);
	assert_int_equal(json_number(answer, "until_usec"), AT(3) + 600000);
	assert_int_equal(sum(answer, "hits"), 4);
}

TEST(the_default_window_is_the_last_hour_or_all_of_a_file)
{
	AUTO(rig) rig = rig_new(T0);

	call_at(rig, AT(10), 2);
	commit_at(rig, AT(20));

	AUTO(json) young = rig_ask(rig, "Top", "{}");

	call_at(rig, AT(5000), 2);
	commit_at(rig, AT(7200));

	AUTO(json) hour = rig_ask(rig, "Top", "{}");

	rig->live_usec = 0;

	AUTO(json) file = rig_ask(rig, "Top", "{}");

	assert_int_equal(json_number(young, "since_usec"), T0);
	assert_complete(young);
	assert_int_equal(json_number(hour, "since_usec"), AT(3600));
	assert_int_equal(sum(hour, "hits"), 1);
	assert_int_equal(covered(file, "observed_usec"), 7200 * USEC_PER_SEC);
	assert_int_equal(sum(file, "hits"), 2);
	assert_null(json_get(row_at(file, 0), "stolen_ns"));
}

TEST(a_gap_makes_only_the_windows_that_touch_it_incomplete)
{
	AUTO(rig) rig = rig_new(T0);

	rig_at(rig, AT(10));
	rig_restart(rig, AT(40));
	commit_at(rig, AT(60));

	AUTO(json) across = rig_ask(rig, "Top", "{" WINDOW "}", AT(5), AT(50));
	AUTO(json) before = rig_ask(rig, "Top", "{" WINDOW "}", AT(0), AT(10));
	AUTO(json) after = rig_ask(rig, "Top", "{" WINDOW "}", AT(40), AT(60));
	AUTO(json) earlier = rig_ask(rig, "Top", "{'until_usec': %" PRIu64 "}", T0 - 1);

	assert_incomplete(across, "Nothing was watched for 30 s");
	assert_int_equal(covered(across, "observed_usec"), 15 * USEC_PER_SEC);
	assert_complete(before);
	assert_complete(after);
	assert_incomplete(earlier, "Nothing was watched");
}

TEST(a_cpu_that_was_not_watched_is_named)
{
	AUTO(rig) rig = rig_new(T0);

	commit_at(rig, AT(10));
	rig->topology.watched = cpus_of("1-2");
	pipeline_set_topology(rig->pipeline, &rig->topology);
	commit_at(rig, AT(30));

	AUTO(json) never = rig_ask(rig, "Top", "{'cpu': '0'}");
	AUTO(json) partly = rig_ask(rig, "Top", "{'isolated': true}");
	AUTO(json) always = rig_ask(rig, "Top", "{'cpu': '2'}");
	AUTO(json) housekeeping = rig_ask(rig, "Top", "{'cpu': '1', 'isolated': true}");

	assert_incomplete(never, "did not watch CPU 0 for any");
	assert_incomplete(partly, "did not watch CPU 3 for part");
	assert_int_equal(covered(partly, "observed_usec"), 10 * USEC_PER_SEC);
	assert_complete(always);
	assert_incomplete(housekeeping, "None of these CPUs was isolated");
}

TEST(lost_events_concern_every_cpu_and_untraced_ipis_only_their_own)
{
	AUTO(rig) rig = rig_new(T0);

	for (int second = 10; second < 13; second++) {
		pipeline_add_loss(rig->pipeline, CLASS_SENT, 0, AT(second) * NSEC_PER_USEC,
				  AT(second + 1) * NSEC_PER_USEC, 50, 0);
		commit_at(rig, AT(second + 1));
	}
	pipeline_add_loss(rig->pipeline, CLASS_SENT, 3, AT(20) * NSEC_PER_USEC, AT(21) * NSEC_PER_USEC, 0, 7);
	commit_at(rig, AT(30));

	AUTO(json) all = rig_ask(rig, "Top", "{'cpu': '2'}");
	AUTO(json) before = rig_ask(rig, "Top", "{" WINDOW "}", AT(0), AT(10));
	AUTO(json) other = rig_ask(rig, "Top", "{'cpu': '2', " WINDOW "}", AT(13), AT(30));
	AUTO(json) own = rig_ask(rig, "Top", "{'cpu': '3', " WINDOW "}", AT(13), AT(30));

	assert_incomplete(all, "150 events were lost on CPU 0");
	assert_int_equal(covered(all, "lost_events"), 150);
	assert_complete(before);
	assert_complete(other);
	assert_incomplete(own, "7 IPIs on CPU 3");
	assert_int_equal(covered(own, "untraced_ipis"), 7);
}

TEST(cpus_sets_the_kernels_count_beside_its_own)
{
	AUTO(rig) rig = rig_new(T0);

	call_at(rig, AT(1), 2);
	scene_queue(rig->scene, 2, "ipi_mb", 2);
	pipeline_add_interrupts(rig->pipeline, CLASS_SENT, 2, AT(2) * NSEC_PER_USEC, 4);
	pipeline_add_interrupts(rig->pipeline, CLASS_SENT, 2, AT(3) * NSEC_PER_USEC, 100);
	commit_at(rig, AT(5));

	AUTO(json) answer = rig_ask(rig, "Cpus", "{" WINDOW "}", AT(0), AT(2));

	assert_int_equal(json_length(json_get(answer, "rows")), 4);
	assert_null(json_get(row_at(answer, 0), "hits"));
	assert_string_equal(
		json_serialize(row_at(answer, 2)),
		"{\"cpu\":2,\"online\":true,\"watched\":true,\"isolated\":true,"
		"\"isolated_by\":[\"isolcpus\"],\"hits\":2,\"ipis\":1,\"kernel_ipis\":4,\"interrupts\":1}");
}

TEST(pages_joined_equal_the_whole)
{
	const unsigned int senders = 4000;
	AUTO(rig) rig = rig_new(T0);
	size_t n_rows = 0, n_pages = 0;

	rig->scene->tid = 100;
	for (unsigned int i = 0; i < senders; i++) {
		AUTO(string) comm = xasprintf("job-%u", i);

		scene_rename(rig->scene, 0, comm);
		for (unsigned int n = 0; n <= i % 2; n++)
			scene_call(rig->scene, 2, "ipi_mb", 1);
	}
	commit_at(rig, AT(1));
	rig->live_usec = 0;

	AUTO(json) whole = rig_ask(rig, "Top", "{}");
	AUTO(json) cut = rig_ask(rig, "Top", "{'limit': 2, 'sort': '-comm'}");

	rig_commit(rig);
	for (char *request = xstrdup("{}"); request; n_pages++) {
		AUTO(string) text = TAKE(request);
		AUTO(json) page = rig_ask(rig, "Top", "%s", text);

		JSON_FOREACH (row, json_get(page, "rows"))
			assert_true(json_object_equal(row, row_at(whole, n_rows++)));
		assert_false(json_flag(page, "truncated"));
		if (json_text(page, "cursor"))
			request = xasprintf("{'cursor': '%s'}", json_text(page, "cursor"));
		/* Hits that come between two pages would change the order of the rows. */
		call_at(rig, rig->live_usec, 2);
		commit_at(rig, rig->live_usec + USEC_PER_SEC);
	}
	assert_true(n_pages > 2);
	assert_int_equal(n_rows, senders);
	assert_int_equal(sum(whole, "hits"), senders / 2 * 3);
	assert_int_equal(json_number(row_at(whole, 0), "hits"), 2);
	assert_true(json_flag(cut, "truncated"));
	assert_int_equal(json_length(json_get(cut, "rows")), 2);
	assert_string_equal(json_text(row_at(cut, 0), "comm"), "job-3999");
}

TEST(a_wrong_request_names_the_cause)
{
	static const char *const cases[][3] = {
		{ "Top", "{'isolate': true}", "unknown key 'isolate'" },
		{ "Top", "{'Comm': 'x'}", "did you mean comm" },
		{ "Top", "{'by': ['com']}", "'com' is not a field" },
		{ "Top", "{'by': 'comm'}", "by: expected array" },
		{ "Top", "{'comm': [1]}", "comm: expected string" },
		{ "Top", "{'limit': -1}", "negative" },
		{ "Top", "{'cpu': '4'}", "the last CPU is 3" },
		{ "Top", "{'sort': 'victim'}", "not a column" },
		{ "Top", "{'cursor': '1:2'}", "not one that an answer gave" },
		{ "Top", "{'cursor': '1:2:3:4'}", "not one that an answer gave" },
		{ "Top", "{'since_usec': 2, 'until_usec': 1}", "before it starts" },
		{ "Top", "{'since_usec': 18446744073709551615}", "after the present" },
		{ "Bottom", "{}", "no query named Bottom" },
	};
	AUTO(rig) rig = rig_new(T0);

	commit_at(rig, AT(1));
	FOREACH (c, cases) {
		AUTO(json) request = json_tokener_parse((*c)[1]);
		AUTO(json) answer = NULL;
		struct error error;

		assert_int_equal(query_run(rig->db, (*c)[0], request, rig->live_usec, &answer, &error),
				 -EINVAL);
		assert_contains(error.text, (*c)[2]);
	}
}

TEST(status_measures_the_database_even_without_its_name)
{
	AUTO(rig) rig = rig_new(T0);
	struct stat file, log;

	call_at(rig, AT(1), 2);
	commit_at(rig, AT(2));

	AUTO(json) linked = rig_ask(rig, "Status", "{}");

	assert_int_equal(stat(RIG_DATABASE, &file) | stat(RIG_DATABASE "-wal", &log), 0);
	assert_int_equal(unlink(RIG_DATABASE) | unlink(RIG_DATABASE "-wal"), 0);

	AUTO(json) unlinked = rig_ask(rig, "Status", "{}");

	assert_int_equal(json_number(linked, "database_bytes"), file.st_size + log.st_size);
	assert_int_equal(json_number(unlinked, "database_bytes"), file.st_size + log.st_size);
	assert_int_equal(json_number(linked, "events"), 2);
	assert_string_equal(json_text(linked, "watched_cpus"), "1-3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(any_window_equals_a_count_of_its_hits),
		scratch_test(any_window_equals_a_count_of_its_hits_where_fine_tiers_are_gone),
		scratch_test(marks_are_exact_edges_and_other_times_move_outwards),
		scratch_test(rounding_does_not_reach_out_of_the_records),
		scratch_test(the_default_window_is_the_last_hour_or_all_of_a_file),
		scratch_test(a_gap_makes_only_the_windows_that_touch_it_incomplete),
		scratch_test(a_cpu_that_was_not_watched_is_named),
		scratch_test(lost_events_concern_every_cpu_and_untraced_ipis_only_their_own),
		scratch_test(cpus_sets_the_kernels_count_beside_its_own),
		scratch_test(pages_joined_equal_the_whole),
		scratch_test(a_wrong_request_names_the_cause),
		scratch_test(status_measures_the_database_even_without_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
