// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/grace_period.h"

/*
 * From Linux 6.13 tracepoints are guarded by RCU Tasks Trace in place of SRCU, and up to 6.19 that sends
 * IPIs. Distributions backport, so this goes by the function that those IPIs run, and the one that SRCU
 * needed.
 */
bool grace_period_always_interrupts(const struct kallsyms *symbols)
{
	return kallsyms_address_of(symbols, "trc_read_check_handler") &&
	       !kallsyms_address_of(symbols, "srcu_free_old_probes");
}

static bool is_set(const char *path)
{
	AUTO(string) text = read_file(path, 64);

	return text && strtol(text, NULL, 10) != 0;
}

bool grace_period_is_expedited(void)
{
	return is_set("/sys/kernel/rcu_expedited") && !is_set("/sys/kernel/rcu_normal");
}
