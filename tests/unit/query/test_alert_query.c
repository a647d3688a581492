// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/rig.h"

#define T0 (20000 * USEC_PER_DAY)

static void copy_signal(void *context, struct alert *alert)
{
	json_push(context, alert_to_json(alert));
}

/* Every hit on a watched CPU is an alert. */
static struct rig *alerting_rig(void)
{
	struct rig *rig = rig_new(T0);

	rig_configure(rig, "[Rule isolated-ipi]\nEnabled=no\n[Rule each]\nCPUs=all\nHits=1\nCooldown=0\n");
	return rig;
}

static void send_from(struct rig *rig, const char *comm, unsigned int cpu)
{
	scene_on(rig->scene, 0, 100, CONTEXT_TASK);
	scene_rename(rig->scene, 0, comm);
	scene_call(rig->scene, cpu, "ipi_mb", 1);
}

static void settle(struct rig *rig)
{
	rig->scene->now_ns += NSEC_PER_SEC;
	rig_commit(rig);
}

static void assert_senders(json_object *answer, const char *expected)
{
	AUTO(string) found = xstrdup("");

	JSON_FOREACH (row, json_get(answer, "rows"))
		append(&found, "%s", json_text(row, "comm"));
	assert_string_equal(found, expected);
}

TEST(a_row_is_the_signal)
{
	AUTO(rig) rig = alerting_rig();
	AUTO(json) signals = json_new_array();

	rig->alerts = (struct alert_sink){ copy_signal, signals };
	rig_restart(rig, T0);
	send_from(rig, "a", 2);
	settle(rig);

	AUTO(json) answer = rig_ask(rig, "Alerts", "{}");

	assert_int_equal(json_length(signals), 1);
	assert_true(json_object_equal(json_get(answer, "rows"), signals));
}

TEST(filters_choose_and_a_limit_keeps_the_latest)
{
	static const struct {
		const char *request, *senders;
		bool truncated;
	} cases[] = {
		{ "{}", "abcd", false },
		{ "{'isolated': true}", "bcd", false },
		{ "{'cpu': '3'}", "c", false },
		{ "{'comm': 'a,d'}", "ad", false },
		{ "{'rule': 'e*'}", "abcd", false },
		{ "{'rule': ['x', 'y']}", "", false },
		{ "{'limit': 2}", "cd", true },
		{ "{'limit': 2, 'cpu': '2'}", "bd", false },
		{ "{'limit': 1, 'sort': '-cpu'}", "c", true },
	};
	AUTO(rig) rig = alerting_rig();

	send_from(rig, "a", 1);
	send_from(rig, "b", 2);
	send_from(rig, "c", 3);
	settle(rig);
	send_from(rig, "d", 2);
	settle(rig);
	FOREACH (c, cases) {
		AUTO(json) answer = rig_ask(rig, "Alerts", "%s", c->request);

		assert_senders(answer, c->senders);
		assert_int_equal(json_flag(answer, "truncated"), c->truncated);
	}

	AUTO(json) early = rig_ask(rig, "Alerts", "{'until_usec': %" PRIu64 "}", T0 + USEC_PER_SEC);
	AUTO(json) late = rig_ask(rig, "Alerts", "{'since_usec': %" PRIu64 "}", T0 + USEC_PER_SEC);

	assert_senders(early, "abc");
	assert_senders(late, "d");
}

TEST(pages_hold_each_alert_once)
{
	AUTO(rig) rig = alerting_rig();
	unsigned int next = 100, pages = 0;

	for (unsigned int i = 0; i < 3000; i++) {
		AUTO(string) comm = xasprintf("%u", i);

		send_from(rig, comm, 2);
		if (i % 100 == 99)
			settle(rig);
	}
	for (json_object *page = rig_ask(rig, "Alerts", "{'limit': 2900}"); page; pages++) {
		AUTO(json) answer = page;
		const char *cursor = json_text(answer, "cursor");

		JSON_FOREACH (row, json_get(answer, "rows"))
			assert_int_equal(strtoul(json_text(row, "comm"), NULL, 10), next++);
		assert_true(json_flag(answer, "truncated"));
		send_from(rig, "later", 2);
		settle(rig);
		page = cursor ? rig_ask(rig, "Alerts", "{'limit': 2900, 'cursor': '%s'}", cursor) : NULL;
	}
	assert_int_equal(next, 3000);
	assert_true(pages > 1);
}

static json_object *follow(struct rig *rig, json_object *answer)
{
	return rig_ask(rig, "Alerts", "{'limit': 1, 'cursor': '%s'}", json_text(answer, "follow_cursor"));
}

TEST(a_follower_gets_an_alert_that_is_dated_before_its_last_answer)
{
	AUTO(rig) rig = rig_new(T0);
	struct scene *s = rig->scene;

	rig_configure(rig, "[Rule slow]\nSingle=1us\n");
	/* A hit waits for its interrupt only in a trace that has interrupts. */
	scene_on(s, 1, 200, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_leave(s, VECTOR_CALL);
	send_from(rig, "a", 2);
	settle(rig);

	AUTO(json) first = rig_ask(rig, "Alerts", "{}");

	scene_on(s, 2, 200, CONTEXT_HARDIRQ);
	scene_enter(s, VECTOR_CALL);
	scene_leave(s, VECTOR_CALL);
	send_from(rig, "b", 3);
	settle(rig);

	AUTO(json) second = follow(rig, first);

	rig_restart(rig, T0 + USEC_PER_MINUTE);
	settle(rig);

	AUTO(json) third = follow(rig, second);

	assert_senders(first, "a");
	assert_senders(second, "ba");
	assert_senders(third, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_row_is_the_signal),
		scratch_test(filters_choose_and_a_limit_keeps_the_latest),
		scratch_test(pages_hold_each_alert_once),
		scratch_test(a_follower_gets_an_alert_that_is_dated_before_its_last_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
