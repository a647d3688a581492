// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/grace_period.h"

/*
 * Up to Linux 6.12 tracepoints are guarded by plain SRCU, whose grace period is silent. Later kernels use RCU
 * Tasks Trace, and then fast SRCU with expedited RCU, and both send IPIs. Distributions backport, so this
 * goes by a function that only the first way has.
 */
bool grace_period_always_interrupts(const struct kallsyms *symbols)
{
	return !kallsyms_address_of(symbols, "srcu_free_old_probes");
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
