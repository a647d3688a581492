// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/vcpu_places.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/scan.h"
#include "common/query/window.h"

#define VCPUS_MAX 8192

enum side {
	BEFORE,
	AFTER,
	N_SIDES,
};

/* The hits that are nearest to the moment, on one side of it. */
struct nearest {
	bool is_found;
	uint64_t distance_usec;
	unsigned int cpu, tying_cpu;
};

struct vcpu {
	const char *vm, *number;
	struct nearest hits[N_SIDES];
};

struct cpu {
	uint64_t number;
	/* The hits that show one of the virtual CPUs there, and those that show that it may not be. */
	struct nearest present[N_SIDES], absent[N_SIDES];
};

struct search {
	uint64_t at_usec;
	const struct filter *filter;
	struct table *vcpus, *cpus;
};

static void offer(struct nearest *nearest, uint64_t distance_usec, unsigned int cpu)
{
	if (!nearest->is_found || distance_usec < nearest->distance_usec)
		*nearest = (struct nearest){ true, distance_usec, cpu, cpu };
	else if (distance_usec == nearest->distance_usec && cpu != nearest->cpu)
		nearest->tying_cpu = cpu;
}

/* Of a bucket around the moment only its first and last hit are known. `is_strict` counts only on those. */
static void offer_bucket(struct nearest sides[N_SIDES], const struct bucket *bucket, uint64_t at_usec,
			 bool is_strict)
{
	uint64_t first = bucket->totals.first_usec, last = bucket->totals.last_usec;

	if (last < at_usec) {
		offer(&sides[BEFORE], at_usec - last, bucket->cpu);
	} else if (first > at_usec) {
		offer(&sides[AFTER], first - at_usec, bucket->cpu);
	} else {
		offer(&sides[BEFORE], is_strict ? at_usec - first : 0, bucket->cpu);
		offer(&sides[AFTER], is_strict ? last - at_usec : 0, bucket->cpu);
	}
}

/* A move or a kill is the last hit that a task takes on its CPU. */
static bool may_send_victim_away(const char *const *field)
{
	return streq(field[FIELD_CAUSE], "task-migration") || streq(field[FIELD_CAUSE], "signal") ||
	       after_prefix(field[FIELD_COMM] ?: "", "migration/");
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	const struct search *search = context;
	const char *const *field = bucket->sender->field;
	bool is_wanted = filter_passes(search->filter, bucket->sender);

	if (bucket->cpu >= CPUS_MAX || !field[FIELD_VICTIM])
		return 0;

	struct cpu *cpu = table_put(search->cpus, &(uint64_t){ bucket->cpu });
	bool is_present = is_wanted && !may_send_victim_away(field);

	offer_bucket(is_present ? cpu->present : cpu->absent, bucket, search->at_usec, is_present);
	if (is_wanted) {
		struct vcpu *vcpu = table_put_evicting(
			search->vcpus, &(struct vcpu){ .vm = field[FIELD_VM], .number = field[FIELD_VCPU] });

		offer_bucket(vcpu->hits, bucket, search->at_usec, false);
	}
	return 0;
}

static bool is_certain(const struct cpu *cpu)
{
	for (enum side side = 0; side < N_SIDES; side++)
		if (cpu->absent[side].is_found &&
		    (!cpu->present[side].is_found ||
		     cpu->absent[side].distance_usec <= cpu->present[side].distance_usec))
			return false;
	return cpu->present[BEFORE].is_found;
}

static void conclude(const struct search *search, struct vcpu_places *places)
{
	bool has_moved = false;

	TABLE_FOREACH (struct vcpu, vcpu, search->vcpus) {
		struct cpuset cpus = { 0 };

		FOREACH (side, vcpu->hits)
			if (side->is_found) {
				cpuset_add(&cpus, side->cpu);
				cpuset_add(&cpus, side->tying_cpu);
			}
		has_moved |= cpuset_count(&cpus) > 1;
		cpuset_join(&places->cpus, &cpus);
	}
	TABLE_FOREACH (struct cpu, cpu, search->cpus)
		if (!has_moved && is_certain(cpu))
			cpuset_add(&places->certain, (unsigned int)cpu->number);
}

/* A period's edges are read from the finest buckets, so the moment is made an edge. */
static int scan_period(struct query *part, uint64_t from_usec, uint64_t to_usec, struct search *search)
{
	return window_resolve_period(part, (struct period){ from_usec, to_usec })
		       ?: scan_buckets(part, add_bucket, search);
}

int vcpu_places_find(const struct query *query, uint64_t at_usec, struct vcpu_places *ret)
{
	static const uint64_t reaches_usec[] = { USEC_PER_MINUTE, USEC_PER_HOUR, 30 * USEC_PER_DAY };
	AUTO(table) vcpus = table_new(offsetof(struct vcpu, hits), sizeof(struct vcpu), VCPUS_MAX);
	AUTO(table) cpus = table_new(sizeof(uint64_t), sizeof(struct cpu), CPUS_MAX);
	struct search search = { at_usec, &query->request->filter, vcpus, cpus };
	struct request any_hit = *query->request;
	struct query part = *query;
	int r = 0;

	any_hit.filter = (struct filter){ 0 };
	part.request = &any_hit;
	part.with_local = true;
	FOREACH (reach, reaches_usec)
		if (r == 0 && !table_count(vcpus))
			r = scan_period(&part, at_usec - MIN(at_usec, *reach), at_usec, &search)
				    ?: scan_period(&part, at_usec, at_usec + *reach, &search);
	*ret = (struct vcpu_places){ 0 };
	conclude(&search, ret);
	if (r == 0 && cpuset_is_empty(&ret->cpus))
		return fail(query->error, -EINVAL,
			    "no hit within 30 days shows where that virtual CPU ran; `ipictl top --all --by "
			    "vm,vcpu,cpu` lists those that are known, and --cpu alone asks about a CPU");
	return r;
}
