// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/vcpu_places.h"

#include "common/base/table.h"
#include "common/base/times.h"
#include "common/query/scan.h"
#include "common/query/window.h"

#define VCPUS_MAX 8192

/* The hits that are nearest to the moment, on one side of it. */
struct nearest {
	bool is_found;
	uint64_t distance_usec;
	unsigned int cpu, tying_cpu;
};

struct vcpu {
	const char *vm, *number;
	struct nearest before, after;
};

struct search {
	uint64_t at_usec;
	struct table *vcpus;
};

bool request_names_vcpus(const struct request *request)
{
	return request->filter.only[FIELD_VM].count || request->filter.only[FIELD_VCPU].count;
}

static void offer(struct nearest *nearest, uint64_t distance_usec, unsigned int cpu)
{
	if (!nearest->is_found || distance_usec < nearest->distance_usec)
		*nearest = (struct nearest){ true, distance_usec, cpu, cpu };
	else if (distance_usec == nearest->distance_usec && cpu != nearest->cpu)
		nearest->tying_cpu = cpu;
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	const struct search *search = context;
	const struct totals *totals = &bucket->totals;
	const char *const *field = bucket->sender->field;
	struct vcpu *vcpu = table_put_evicting(
		search->vcpus, &(struct vcpu){ .vm = field[FIELD_VM], .number = field[FIELD_VCPU] });

	if (bucket->cpu >= CPUS_MAX)
		return 0;
	if (totals->first_usec <= search->at_usec)
		offer(&vcpu->before, search->at_usec - MIN(search->at_usec, totals->last_usec), bucket->cpu);
	if (totals->last_usec >= search->at_usec)
		offer(&vcpu->after, totals->first_usec - MIN(totals->first_usec, search->at_usec),
		      bucket->cpu);
	return 0;
}

static void add_places(const struct vcpu *vcpu, struct vcpu_places *places)
{
	const struct nearest sides[] = { vcpu->before, vcpu->after };
	struct cpuset cpus = { 0 };

	FOREACH (side, sides)
		if (side->is_found) {
			cpuset_add(&cpus, side->cpu);
			cpuset_add(&cpus, side->tying_cpu);
		}
	places->has_moved |= cpuset_count(&cpus) > 1;
	cpuset_join(&places->cpus, &cpus);
}

int vcpu_places_find(const struct query *query, uint64_t at_usec, struct vcpu_places *ret)
{
	static const uint64_t reaches_usec[] = { USEC_PER_MINUTE, USEC_PER_HOUR, 30 * USEC_PER_DAY };
	AUTO(table) vcpus = table_new(offsetof(struct vcpu, before), sizeof(struct vcpu), VCPUS_MAX);
	struct query part = *query;
	int r = 0;

	part.with_local = true;
	FOREACH (reach, reaches_usec)
		if (r == 0 && !table_count(vcpus))
			r = window_resolve_period(&part, (struct period){ at_usec - MIN(at_usec, *reach),
									  at_usec + *reach })
				    ?: scan_buckets(&part, add_bucket, &(struct search){ at_usec, vcpus });
	*ret = (struct vcpu_places){ 0 };
	TABLE_FOREACH (struct vcpu, vcpu, vcpus)
		add_places(vcpu, ret);
	if (r == 0 && cpuset_is_empty(&ret->cpus))
		return fail(query->error, -ENODATA,
			    "no hit within 30 days shows where that virtual CPU ran; `ipictl top --all --by "
			    "vm,vcpu,cpu` lists those that are known, and --cpu alone asks about a CPU");
	return r;
}
