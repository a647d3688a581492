// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/neighbours.h"

#include <string.h>

#include "common/base/table.h"

/* Compared as bytes. */
struct wanted {
	uint64_t cpu, from_ns, to_ns;
};

struct neighbours {
	struct flight_recorder *recorder;
	struct names *names;
	struct table *waiting;
	uint64_t minute, stored_in_minute;
};

struct neighbours *neighbours_new(struct flight_recorder *recorder, struct names *names)
{
	struct neighbours *neighbours = NEW(struct neighbours, 1);

	neighbours->recorder = recorder;
	neighbours->names = names;
	neighbours->waiting =
		table_new(sizeof(struct wanted), sizeof(struct wanted), NEIGHBOURHOODS_WAITING_MAX);
	return neighbours;
}

void neighbours_free(struct neighbours *neighbours)
{
	table_free(neighbours->waiting);
	free(neighbours);
}

void neighbours_want(struct neighbours *neighbours, const struct cpu_period *period)
{
	(void)table_put(neighbours->waiting, &(struct wanted){ period->cpu, period->from_ns, period->to_ns });
}

static struct single to_single(struct names *names, const struct recorded_hit *recorded)
{
	const struct single_hit *from = &recorded->hit;
	struct hit hit = {
		.time_ns = from->place.time_ns,
		.cpu = from->cpu,
		.sender_cpu = from->sender_cpu,
		.pid = from->pid,
		.tid = from->tid,
		.stack = names_intern(names, from->stack.text),
		.user_stack = names_intern(names, from->user_stack.text),
		.kind = kind_find(from->sender.field[FIELD_KIND]),
		.isolated = recorded->pattern->isolated,
		.ipi = from->ipi,
		.interrupt = from->interrupt,
		.measured = from->measured,
	};

	for (size_t i = 0; i < N_FIELDS; i++)
		hit.sender.field[i] = names_intern(names, from->sender.field[i]);
	memcpy(hit.ns, from->ns, sizeof(hit.ns));
	return (struct single){ hit, NEWS_HIT };
}

/* False if there are more than `room`. */
static bool collect(struct neighbours *neighbours, const struct recording *recording, uint64_t room,
		    struct neighbourhood *hood)
{
	AUTO(recording_reader) reader =
		recording_reader_new(recording, &(struct recording_range){ .until_ns = hood->to_ns,
									   .reaching_ns = hood->from_ns });
	const struct recorded_hit *group;

	for (size_t count; (count = recording_read(reader, &group));)
		for (size_t i = 0; i < count; i++) {
			if (hood->n_hits == room)
				return false;
			hood->hits = grow(hood->hits, hood->n_hits, sizeof(*hood->hits));
			hood->hits[hood->n_hits++] = to_single(neighbours->names, &group[i]);
		}
	return true;
}

static bool store_with_margin(struct neighbours *neighbours, struct batch *batch,
			      const struct recording *recording, struct neighbourhood hood)
{
	uint64_t room = MIN(NEIGHBOURS_MAX, NEIGHBOURS_PER_MINUTE - neighbours->stored_in_minute);

	if (!room || !recording_is_whole(recording, hood.cpu, hood.from_ns) ||
	    !collect(neighbours, recording, room, &hood)) {
		free(hood.hits);
		return false;
	}
	/* An empty one takes a row too. */
	neighbours->stored_in_minute += MAX(hood.n_hits, 1);
	batch_add_neighbourhood(batch, &hood);
	return true;
}

/* In a storm the neighbours are too many, and then the period itself is still worth having. */
static void store(struct neighbours *neighbours, struct batch *batch, const struct wanted *wanted,
		  uint64_t settled_ns)
{
	struct cpuset cpus = { 0 };
	struct neighbourhood bare = { (unsigned int)wanted->cpu, wanted->from_ns,
				      MIN(wanted->to_ns, settled_ns), NULL, 0 };
	struct neighbourhood wide = bare;

	wide.from_ns -= MIN(wide.from_ns, NEIGHBOURHOOD_NS);
	wide.to_ns = MIN(wanted->to_ns + NEIGHBOURHOOD_NS, settled_ns);
	if (neighbours->minute != settled_ns / NSEC_PER_USEC / USEC_PER_MINUTE)
		neighbours->stored_in_minute = 0;
	neighbours->minute = settled_ns / NSEC_PER_USEC / USEC_PER_MINUTE;
	cpuset_add(&cpus, bare.cpu);

	struct recording *recording = flight_recorder_take(neighbours->recorder, &cpus);

	if (bare.from_ns < bare.to_ns && !store_with_margin(neighbours, batch, recording, wide))
		(void)store_with_margin(neighbours, batch, recording, bare);
	recording_release(recording);
}

void neighbours_store(struct neighbours *neighbours, struct batch *batch, uint64_t settled_ns, size_t most)
{
	TABLE_FOREACH (struct wanted, wanted, neighbours->waiting) {
		if (wanted->to_ns + NEIGHBOURHOOD_NS > settled_ns)
			continue;
		if (most-- == 0)
			return;
		store(neighbours, batch, wanted, settled_ns);
		table_remove(neighbours->waiting, wanted);
	}
}

void neighbours_store_rest(struct neighbours *neighbours, struct batch *batch, uint64_t end_ns)
{
	TABLE_FOREACH (struct wanted, wanted, neighbours->waiting)
		store(neighbours, batch, wanted, end_ns);
	table_clear(neighbours->waiting);
}
