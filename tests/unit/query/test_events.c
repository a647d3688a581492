// SPDX-License-Identifier: GPL-2.0-or-later
/* What only the daemon's answers to Events and Why have: pages, following, and settings' values. */
#include <sys/stat.h>

#include "daemon/rollup/sampler.h"
#include "tests/unit/support/rig.h"

#define T0 (20000 * USEC_PER_DAY)
#define FIRST_TID 1000

/* The tid numbers the sends, and each sender's hits share their time. */
static void send_from(struct rig *rig, uint32_t first, uint32_t count)
{
	for (uint32_t tid = first; tid < first + count; tid++) {
		AUTO(string) comm = xasprintf("sender-%u", tid / 10);

		scene_describe(rig->scene, tid, tid, comm);
		scene_on(rig->scene, 0, tid, CONTEXT_TASK);
		scene_send_mask(rig->scene, "1-3", NULL);
	}
}

static void settle(struct rig *rig)
{
	rig->scene->now_ns += 2 * NSEC_PER_SEC;
	rig_commit(rig);
}

struct reader {
	/* More keys of the request, each followed by a comma. */
	const char *keys;
	char cursor[256];
	/* Three for each tid. */
	uint64_t next, n_pages;
	uint64_t dropped;
	bool truncated;
};

/* Reads every page, and checks that the rows go on where the last ones ended. */
static void read_on(struct rig *rig, struct reader *reader)
{
	for (bool more = true; more; reader->n_pages++) {
		AUTO(json) page = *reader->cursor ? rig_ask(rig, "Events", "{%s 'cursor': '%s'}",
							    reader->keys, reader->cursor)
						  : rig_ask(rig, "Events", "{%s}", reader->keys);

		JSON_FOREACH (row, json_get(page, "rows"))
			assert_int_equal(3 * json_number(row, "tid") + json_number(row, "cpu") - 1,
					 reader->next++);
		more = json_get(page, "cursor");
		(void)snprintf(reader->cursor, sizeof(reader->cursor), "%s",
			       json_text(page, more ? "cursor" : "follow_cursor") ?: "");
		reader->dropped = json_number(page, "dropped_hits");
		reader->truncated = json_flag(page, "truncated");
	}
}

#define AFTER(n_senders) (UINT64_C(3) * (FIRST_TID + (n_senders)))

TEST(pages_hold_every_row_once)
{
	AUTO(rig) rig = rig_new(T0);
	struct reader all = { "", .next = AFTER(0) }, latest = { "'limit': 2401,", .next = AFTER(200) - 1 },
		      sorted = { "'sort': 'tid',", .next = AFTER(0) };
	struct reader *readers[] = { &all, &latest, &sorted };

	send_from(rig, FIRST_TID, 1000);
	settle(rig);
	FOREACH (reader, readers) {
		read_on(rig, *reader);
		assert_int_equal((*reader)->next, AFTER(1000));
		assert_true((*reader)->n_pages > 1);
		assert_int_equal((*reader)->truncated, *reader == &latest);
	}
}

TEST(a_follower_goes_on_past_its_limit_and_a_restart)
{
	AUTO(rig) rig = rig_new(T0);
	struct reader reader = { "'limit': 3,", .next = AFTER(4) };

	send_from(rig, FIRST_TID, 5);
	settle(rig);
	read_on(rig, &reader);
	settle(rig);
	read_on(rig, &reader);
	assert_int_equal(reader.next, AFTER(5));

	send_from(rig, FIRST_TID + 5, 995);
	rig_restart(rig, rig->scene->now_ns / NSEC_PER_USEC + USEC_PER_SEC);
	send_from(rig, FIRST_TID + 1000, 1);
	settle(rig);
	read_on(rig, &reader);
	assert_int_equal(reader.next, AFTER(1001));
	assert_true(reader.n_pages > 3);
	assert_false(reader.truncated);
}

TEST(a_follower_is_not_upset_by_the_clock_going_back)
{
	AUTO(rig) rig = rig_new(T0);
	struct reader reader = { "", .next = AFTER(0) };
	const int64_t step_usec = -10 * (int64_t)USEC_PER_SEC;

	send_from(rig, FIRST_TID, 2);
	settle(rig);
	read_on(rig, &reader);
	pipeline_set_clock_offset(rig->pipeline, step_usec * (int64_t)NSEC_PER_USEC);
	for (uint32_t sent = 2; sent < 10; sent++) {
		send_from(rig, FIRST_TID + sent, 1);
		settle(rig);
		rig->live_usec += (uint64_t)step_usec;
		read_on(rig, &reader);
		assert_int_equal(reader.next, AFTER(sent + 1));
	}
}

static void write_db(const char *sql)
{
	AUTO(db) db = NULL;
	struct error error;

	assert_int_equal(db_open_writer(RIG_DATABASE, &db, &error), 0);
	assert_int_equal(db_exec(db, sql, &error), 0);
}

TEST(a_follower_is_not_upset_by_ids_that_start_again)
{
	AUTO(rig) rig = rig_new(T0);
	struct reader reader = { "", .next = AFTER(0) };

	send_from(rig, FIRST_TID, 2);
	settle(rig);
	read_on(rig, &reader);
	write_db("DELETE FROM events");
	send_from(rig, FIRST_TID + 2, 3);
	settle(rig);
	read_on(rig, &reader);
	assert_int_equal(reader.next, AFTER(5));
}

TEST(a_storm_is_cut_for_its_own_sender_only)
{
	static const char *const cgroups[] = { "/kubepods/storm", "/kubepods/rare" };
	AUTO(rig) rig = rig_new(T0);

	scene_describe(rig->scene, FIRST_TID, FIRST_TID, "app");
	scene_on(rig->scene, 0, FIRST_TID, CONTEXT_TASK);
	FOREACH (path, cgroups) {
		scene_emit(rig->scene, (struct event){ .type = EVENT_CGROUP_MOVE,
						       .task = FIRST_TID,
						       .name = { *path, strlen(*path) } });
		for (int left = path == cgroups ? KEPT_PER_SENDER + 50 : 1; left > 0; left--)
			scene_send(rig->scene, 2, NULL);
	}
	settle(rig);

	AUTO(json) all = rig_ask(rig, "Events", "{}");
	AUTO(json) rare = rig_ask(rig, "Events", "{'cgroup': '*rare'}");

	assert_int_equal(json_number(all, "dropped_hits"), 50);
	assert_true(json_flag(all, "truncated"));
	assert_int_equal(json_length(json_get(rare, "rows")), 1);
	assert_false(json_flag(rare, "truncated"));
}

TEST(a_cursor_that_was_not_given_is_refused)
{
	static const char *const requests[][2] = {
		{ "Events", "{'cursor': '1:2:3'}" },
		{ "Events", "{'cursor': '1::0'}" },
		{ "Events", "{'cursor': '1:2:0:1:2'}" },
		{ "Events", "{'cursor': '1:2:0:1:2:3:4:5:6'}" },
		{ "Top", "{'cursor': '1::0:1:0:0:0:0'}" },
		{ "Events", "{'by': ['cpu']}" },
		{ "Why", "{'by': ['cpu']}" },
	};
	AUTO(rig) rig = rig_new(T0);
	json_object *answer;
	struct error error;

	settle(rig);
	FOREACH (pair, requests) {
		AUTO(json) request = json_tokener_parse((*pair)[1]);

		assert_int_equal(query_run(rig->db, (*pair)[0], request, rig->live_usec, &answer, &error),
				 -EINVAL);
	}
}

TEST(why_reads_each_setting_now_and_never_waits_for_one)
{
	AUTO(rig) rig = rig_new(T0);

	send_from(rig, FIRST_TID, 1);
	settle(rig);
	write_db("INSERT INTO names VALUES (9999, 'ours'); UPDATE senders SET cause = 9999;"
		 "REPLACE INTO facts VALUES ('causes', '{\"ours\": {\"settings\": [\"rx-*/cpus\", \"gone\", "
		 "\"fifo\"]}}')");
	put_file("rx-0/cpus", "0c\n");
	put_file("rx-1/cpus", "1\t2\n\x1b\n");
	assert_int_equal(mkfifo("fifo", 0600), 0);

	AUTO(json) answer = rig_ask(rig, "Why", "{}");
	json_object *row = json_object_array_get_idx(json_get(answer, "rows"), 0);

	assert_string_equal(json_serialize(json_get(row, "settings")),
			    "[{\"file\":\"rx-0/cpus\",\"value\":\"0c\"},{\"file\":\"rx-1/"
			    "cpus\",\"value\":\"1 2 \\\\x1b\"},"
			    "{\"file\":\"gone\",\"value\":null},{\"file\":\"fifo\",\"value\":\"\"}]");
}

TEST(a_setting_never_shows_a_kernel_address)
{
	AUTO(rig) rig = rig_new(T0);

	send_from(rig, FIRST_TID, 1);
	settle(rig);
	write_db("INSERT INTO names VALUES (9999, 'ours'); UPDATE senders SET cause = 9999;"
		 "REPLACE INTO facts VALUES ('causes', '{\"ours\": {\"settings\": [\"file\"]}}')");
	put_file("file", "ffffffff81000000 T _stext\nmsr 0xffffffffc0a01000 ffffffff,ffffffff 1000000000");

	AUTO(json) answer = rig_ask(rig, "Why", "{}");
	json_object *settings = json_get(json_object_array_get_idx(json_get(answer, "rows"), 0), "settings");

	assert_string_equal(json_text(json_object_array_get_idx(settings, 0), "value"),
			    "???????????????? T _stext msr 0x???????????????? ffffffff,ffffffff 1000000000");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(pages_hold_every_row_once),
		scratch_test(a_follower_goes_on_past_its_limit_and_a_restart),
		scratch_test(a_follower_is_not_upset_by_the_clock_going_back),
		scratch_test(a_follower_is_not_upset_by_ids_that_start_again),
		scratch_test(a_storm_is_cut_for_its_own_sender_only),
		scratch_test(a_cursor_that_was_not_given_is_refused),
		scratch_test(why_reads_each_setting_now_and_never_waits_for_one),
		scratch_test(a_setting_never_shows_a_kernel_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
