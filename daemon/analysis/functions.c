// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/functions.h"

#include "common/base/table.h"
#include "daemon/core/hit.h"

#define ADDRESSES_MAX 32768
#define RECENT_BITS 9

struct known_address {
	uint64_t address;
	struct function function;
};

struct functions {
	struct names *names;
	const struct host *host;
	uint64_t unread_module_ns;
	struct table *known;
	/* A direct-mapped cache before the table: a storm repeats a few addresses. */
	struct known_address recent[1 << RECENT_BITS];
};

enum role function_role(const char *name)
{
	static const struct {
		const char *name;
		enum role role;
	} roles[] = {
		{ "generic_smp_call_function_single_interrupt", ROLE_QUEUE_HANDLER },
		{ FUNCTION_WAKEUP, ROLE_WAKEUP_HANDLER },
		{ "irq_work_queue_on", ROLE_IRQ_WORK_SENDER },
		{ "delayed_work_timer_fn", ROLE_DELAYED_WORK_TIMER },
		{ "tick_nohz_handler", ROLE_TICK },
		{ "tick_nohz_highres_handler", ROLE_TICK },
		{ "tick_sched_timer", ROLE_TICK },
		{ "rb_wake_up_waiters", ROLE_READER_WAKEUP },
		{ "tick_receive_broadcast", ROLE_OTHER_HANDLER },
		{ "sysvec_apic_timer_interrupt", ROLE_OTHER_HANDLER },
		{ "sysvec_reboot", ROLE_OTHER_HANDLER },
		{ "local_cpu_stop", ROLE_OTHER_HANDLER },
		{ "ipi_cpu_stop", ROLE_OTHER_HANDLER },
		{ "ipi_stop", ROLE_OTHER_HANDLER },
		{ "crash_nmi_callback", ROLE_OTHER_HANDLER },
		{ "ipi_cpu_crash_stop", ROLE_OTHER_HANDLER },
		{ "ipi_cpu_wakeup", ROLE_OTHER_HANDLER },
	};

	FOREACH (known, roles)
		if (name && *known->name == *name && streq(known->name, name))
			return known->role;
	return ROLE_NONE;
}

static struct function look_up(struct functions *functions, uint64_t address)
{
	const struct host *host = functions->host;

	if (functions->unread_module_ns && host->may_be_in_module(host->context, address))
		return (struct function){ 0 };

	const char *symbol = host->find_symbol(host->context, address);
	/* Without "+0x0/0x30", " [kvm]", or the compiler's ".isra.0" and ".cold". */
	size_t length = symbol ? strcspn(symbol, "+. \t") : 0;

	if (length == 0)
		return (struct function){ 0 };

	AUTO(string) name = must(strndup(symbol, length));

	return (struct function){ names_pin(functions->names, name), function_role(name) };
}

struct functions *functions_new(struct names *names, const struct host *host)
{
	struct functions *functions = NEW(struct functions, 1);

	functions->names = names;
	functions->host = host;
	functions->known = table_new(sizeof(uint64_t), sizeof(struct known_address), ADDRESSES_MAX);
	return functions;
}

void functions_free(struct functions *functions)
{
	if (functions)
		table_free(functions->known);
	free(functions);
}

uint64_t functions_unread_module_ns(const struct functions *functions)
{
	return functions->unread_module_ns;
}

void functions_start_afresh(struct functions *functions, uint64_t unread_module_ns)
{
	functions->unread_module_ns = unread_module_ns;
	table_clear(functions->known);
	memset(functions->recent, 0, sizeof(functions->recent));
}

/* Apart, so that functions_find() saves no registers. */
__attribute__((noinline)) static struct function find_in_table(struct functions *functions, uint64_t address,
							       struct known_address *recent)
{
	if (address == 0)
		return (struct function){ 0 };

	struct known_address *known = table_find(functions->known, &address);

	if (!known) {
		known = table_put_evicting(functions->known, &address);
		known->function = look_up(functions, address);
	}
	*recent = *known;
	return known->function;
}

struct function functions_find(struct functions *functions, uint64_t address)
{
	struct known_address *recent =
		&functions->recent[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];

	return recent->address == address ? recent->function : find_in_table(functions, address, recent);
}

struct function functions_find_caller(struct functions *functions, uint64_t return_address)
{
	return functions_find(functions, return_address ? return_address - 1 : 0);
}
