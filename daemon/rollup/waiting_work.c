// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/waiting_work.h"

struct listing {
	const struct stored_clock *clock;
	json_object *items;
	uint64_t omitted;
	/* Which of them this round takes. */
	bool takes_hanging;
};

static void add_item(void *context, const struct hit *hit)
{
	struct listing *listing = context;

	if ((hit->waiter == WAITER_HANGS) != listing->takes_hanging)
		return;
	if (json_length(listing->items) == WAITING_LISTED_MAX) {
		listing->omitted++;
		return;
	}

	json_object *item = json_push(listing->items, json_new_object());

	json_set_number(item, "time_usec", stored_usec(listing->clock, hit->time_ns));
	json_set_number(item, "cpu", hit->cpu);
	json_set_bool(item, "isolated", hit->isolated);
	for (enum field field = 0; field < N_FIELDS; field++)
		if (hit->sender.field[field])
			json_set_text(item, fields[field].key, hit->sender.field[field]);
	if (hit->pid)
		json_set_number(item, "pid", hit->pid);
	if (hit->waiter != WAITER_UNKNOWN)
		json_set_bool(item, "sender_hangs", hit->waiter == WAITER_HANGS);
}

json_object *waiting_work_describe(const struct analysis *analysis, const struct stored_clock *clock,
				   uint64_t now_ns)
{
	AUTO(json) items = json_new_array();
	struct listing listing = { clock, items, .takes_hanging = true };

	analysis_list_waiting_work(analysis, add_item, &listing);
	listing.takes_hanging = false;
	analysis_list_waiting_work(analysis, add_item, &listing);
	if (!json_length(items))
		return NULL;

	json_object *fact = json_new_object();

	json_set_number(fact, "time_usec", stored_usec(clock, now_ns));
	json_set(fact, "items", TAKE(items));
	json_set_number(fact, "omitted", listing.omitted);
	return fact;
}
