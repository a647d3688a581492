// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf/constants.h"

#ifdef __x86_64__
/* Of a per-CPU variable. Negative if there is none. */
static int64_t find_per_cpu_offset(const struct btf *btf, const char *name)
{
	int section_id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_VAR);

	if (section_id < 0 || id < 0)
		return -1;

	const struct btf_type *section = btf__type_by_id(btf, (uint32_t)section_id);

	for (int i = 0; i < btf_vlen(section); i++)
		if (btf_var_secinfos(section)[i].type == (uint32_t)id)
			return btf_var_secinfos(section)[i].offset;
	return -1;
}

/* Looks into unnamed members too. In bytes; negative if there is none. */
static int64_t find_member_offset(const struct btf *btf, int type_id,
				  const char *name) /* NOLINT(misc-no-recursion) */
{
	const struct btf_type *type = type_id > 0 ? btf__type_by_id(btf, (uint32_t)type_id) : NULL;

	for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		int64_t within = member->name_off
					 ? streq(btf__name_by_offset(btf, member->name_off), name) - 1
					 : find_member_offset(btf, (int)member->type, name);

		if (within >= 0)
			return btf_member_bit_offset(type, i) / 8 + within;
	}
	return -1;
}

/* The variable's name differs by kernel, and a program can name only one that every kernel has. */
static int place_preempt_count(const struct btf *btf, struct constants *constants, struct error *error)
{
	int64_t base = find_per_cpu_offset(btf, "runqueues"),
		count = find_per_cpu_offset(btf, "__preempt_count");
	int64_t hot = find_per_cpu_offset(btf, "pcpu_hot");
	int64_t member = find_member_offset(btf, btf__find_by_name_kind(btf, "pcpu_hot", BTF_KIND_STRUCT),
					    "preempt_count");

	if (count < 0 && hot >= 0 && member >= 0)
		count = hot + member;
	if (base < 0 || count < 0)
		return fail(error, -EOPNOTSUPP, "the kernel's BTF does not describe its per-CPU variables");
	constants->preempt_count_offset = count - base;
	return 0;
}

/* From `runqueues`. Returns whether there is such a variable. */
static bool place_per_cpu(const struct btf *btf, const char *name, int64_t *ret)
{
	int64_t offset = find_per_cpu_offset(btf, name);

	*ret = offset - find_per_cpu_offset(btf, "runqueues");
	return offset >= 0;
}

static bool place_member(const struct btf *btf, const char *type, const char *member, uint32_t *ret)
{
	int64_t offset = find_member_offset(btf, btf__find_by_name_kind(btf, type, BTF_KIND_STRUCT), member);

	*ret = (uint32_t)offset;
	return offset >= 0;
}

static void find_messengers(const struct btf *btf, const struct kallsyms *symbols,
			    struct constants *constants)
{
#define X(type, member) &&place_member(btf, #type, #member, &constants->offsets[OFFSET_##type##_##member])
	if (place_per_cpu(btf, "cpu_stopper", &constants->cpu_stopper_offset) STOPPER_MEMBERS(X))
		constants->task_mover = kallsyms_address_of(symbols, "migration_cpu_stop");
	if (place_per_cpu(btf, "raised_list", &constants->raised_list_offset) &&
	    place_per_cpu(btf, "lazy_list", &constants->lazy_list_offset) READER_MEMBERS(X))
		constants->reader_wakeup = kallsyms_address_of(symbols, "rb_wake_up_waiters");
#undef X
	constants->sleep_waker = kallsyms_address_of(symbols, "autoremove_wake_function");
	constants->poll_waker = kallsyms_address_of(symbols, "pollwake");
}
#else
/* Only on x86-64 do the programs depend on a per-CPU variable, by which they could find the others. */
static void find_messengers(UNUSED const struct btf *btf, UNUSED const struct kallsyms *symbols,
			    UNUSED struct constants *constants)
{
}

static int place_preempt_count(UNUSED const struct btf *btf, UNUSED struct constants *constants,
			       UNUSED struct error *error)
{
	return 0;
}
#endif

int constants_find(const struct btf *btf, const struct kallsyms *symbols, struct constants *constants,
		   struct error *error)
{
	/* The kernels that count how often interrupts are disabled have moved the bits above to make room. */
	bool counts_disabling = btf_has(btf, BTF_KIND_VAR, "local_interrupt_disable_state");

	constants->hardirq_bits = counts_disabling ? 0x0f000000 : 0x000f0000;
	constants->nmi_bits = counts_disabling ? 0x70000000 : 0x00f00000;
	constants->queue_handler = kallsyms_address_of(symbols, "generic_smp_call_function_single_interrupt");
	constants->delayed_work_timer = kallsyms_address_of(symbols, "delayed_work_timer_fn");
	constants->tick = kallsyms_address_of(symbols, "tick_nohz_highres_handler") ?: kallsyms_address_of(symbols, "tick_sched_timer") ?: kallsyms_address_of(symbols, "tick_nohz_handler");
	if (!constants->queue_handler || !constants->delayed_work_timer)
		return fail(error, -EOPNOTSUPP, "/proc/kallsyms gives no addresses");
	find_messengers(btf, symbols, constants);
	return place_preempt_count(btf, constants, error);
}
