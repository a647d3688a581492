// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/fair_queue.h"
#include "tests/unit/support/support.h"

struct line {
	struct fair_queue queue;
	struct ticket tickets[2 * TICKETS_MAX];
	size_t used;
};

/* Returns the client that was turned away, or "". */
static const char *add(struct line *line, uint32_t uid, const char *client)
{
	struct ticket *ticket = &line->tickets[line->used++];

	*ticket = (struct ticket){ .uid = uid, .client = client, .ready = true };

	struct ticket *surplus = fair_queue_add(&line->queue, ticket);

	if (surplus)
		fair_queue_remove(&line->queue, surplus);
	return surplus ? surplus->client : "";
}

static void add_many(struct line *line, uint32_t uid, const char *client, size_t count)
{
	while (count-- > 0)
		assert_string_equal(add(line, uid, client), "");
}

static void assert_served(struct line *line, const char *clients)
{
	AUTO(string) order = NULL;

	for (struct ticket *ticket; (ticket = fair_queue_serve(&line->queue));) {
		append(&order, "%s", ticket->client);
		fair_queue_remove(&line->queue, ticket);
	}
	assert_string_equal(order, clients);
}

TEST(users_take_turns_however_many_connections_they_have)
{
	struct line line = { 0 };

	fair_queue_init(&line.queue);
	add_many(&line, 1, "a", 3);
	add_many(&line, 1, "b", 2);
	add_many(&line, 1, "c", 1);
	add_many(&line, 2, "X", 4);
	assert_served(&line, "aXbXcXaXba");
}

TEST(a_newcomer_goes_before_the_rest_of_a_flood)
{
	struct line line = { 0 };

	fair_queue_init(&line.queue);
	add_many(&line, 1, "a", 4);

	struct ticket *running = fair_queue_serve(&line.queue);

	add_many(&line, 1, "b", 1);
	add_many(&line, 2, "X", 1);
	fair_queue_remove(&line.queue, running);
	assert_served(&line, "Xbaaa");
}

TEST(a_ticket_that_is_not_ready_holds_no_one_up)
{
	struct line line = { 0 };

	fair_queue_init(&line.queue);
	add_many(&line, 1, "a", 1);
	add_many(&line, 1, "b", 1);
	line.tickets[0].ready = false;
	assert_served(&line, "b");
}

TEST(a_full_share_costs_the_greediest_connection)
{
	struct line line = { 0 };

	fair_queue_init(&line.queue);
	add_many(&line, 1, "a", TICKETS_PER_USER_MAX);
	assert_string_equal(add(&line, 1, "a"), "a");
	for (size_t i = 0; i < TICKETS_PER_USER_MAX / 2; i++)
		assert_string_equal(add(&line, 1, "b"), "a");
	assert_string_equal(add(&line, 1, "b"), "b");
	assert_string_equal(add(&line, 2, "X"), "");
}

TEST(a_full_queue_costs_the_greediest_user)
{
	struct line line = { 0 };

	fair_queue_init(&line.queue);
	add_many(&line, 0, "a", TICKETS_PER_USER_MAX);
	for (uint32_t uid = 1; line.used < TICKETS_MAX; uid++)
		add_many(&line, uid, "b", 1);
	assert_string_equal(add(&line, 1000, "X"), "a");
	assert_string_equal(add(&line, 0, "a"), "a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(users_take_turns_however_many_connections_they_have),
		cmocka_unit_test(a_newcomer_goes_before_the_rest_of_a_flood),
		cmocka_unit_test(a_ticket_that_is_not_ready_holds_no_one_up),
		cmocka_unit_test(a_full_share_costs_the_greediest_connection),
		cmocka_unit_test(a_full_queue_costs_the_greediest_user),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
