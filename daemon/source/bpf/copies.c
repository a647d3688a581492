// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/copies.h"

#include "common/base/times.h"
#include "daemon/source/bpf/records.h"

void copies_set_rate(struct shared *shared, uint64_t per_second)
{
	memset(shared->copying.refused_cgroups, 0, sizeof(shared->copying.refused_cgroups));
	__atomic_store_n(&shared->copying.cost_ns, per_second ? NSEC_PER_SEC / per_second : 0,
			 __ATOMIC_RELEASE);
}

const struct user_copy *copies_find(const struct shared *shared, uint64_t ticket, struct bytes *ret_cgroup)
{
	const struct copy_slot *slot = &shared->copying.slots[ticket % COPY_SLOTS];

	if (slot->ticket != ticket)
		return NULL;
	*ret_cgroup = record_cgroup_path(shared, slot->cgroup);
	return &slot->copy;
}

static void free_slot(struct copy_slot *slot)
{
	explicit_bzero(&slot->copy, sizeof(slot->copy));
	__atomic_store_n(&slot->ticket, 0, __ATOMIC_RELEASE);
}

void copies_release(struct shared *shared, uint64_t ticket, bool refuses_cgroup)
{
	struct copy_slot *slot = &shared->copying.slots[ticket % COPY_SLOTS];

	if (slot->ticket != ticket)
		return;
	if (refuses_cgroup)
		shared->copying.refused_cgroups[slot_of(slot->cgroup, CGROUP_SLOT_BITS)] = slot->cgroup;
	free_slot(slot);
}

void copies_sweep(struct shared *shared, uint64_t now_ns)
{
	/* A slot with no time is free, or has only just been taken. */
	FOREACH (slot, shared->copying.slots)
		if (slot->copy.time_ns && slot->copy.time_ns + COPY_LIFE_NS < now_ns)
			free_slot(slot);
}
