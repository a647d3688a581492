// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/buffer_sizes.h"

#include "daemon/core/log.h"

#define AUTO_BUFFER_MAX_KB 8192U
#define AUTO_BUFFER_TOTAL_KB 65536U
#define KERNEL_DEFAULT_BUFFER_KB 1410U

/* Resizing a buffer waits for its CPU, which a real-time task may never give up. Senders need the room. */
struct buffer_sizes buffer_sizes_plan(const struct config *config, const struct topology *topology)
{
	struct cpuset senders = topology->online;

	cpuset_subtract(&senders, &topology->isolated);
	if (!cpuset_equal(&topology->watched, &topology->possible))
		cpuset_subtract(&senders, &topology->watched);

	uint64_t share_kb = AUTO_BUFFER_TOTAL_KB / MAX(cpuset_count(&senders), 1);
	uint64_t kb = config->buffer_bytes / 1024 ?: MIN(share_kb, AUTO_BUFFER_MAX_KB);

	/* Where all CPUs are watched and none is isolated, any of them may run a real-time task. */
	if (!config->buffer_bytes &&
	    (kb <= KERNEL_DEFAULT_BUFFER_KB || cpuset_equal(&senders, &topology->online)))
		return (struct buffer_sizes){ 0 };
	return (struct buffer_sizes){ senders, kb };
}

void buffer_sizes_apply(const struct buffer_sizes *sizes, struct instance *instance)
{
	AUTO(string) kb = xasprintf("%" PRIu64, sizes->kb);
	struct error error;

	CPUSET_FOREACH (cpu, &sizes->cpus) {
		AUTO(string) file = xasprintf("per_cpu/cpu%u/buffer_size_kb", cpu);

		if (instance_write(instance, file, kb, &error) < 0)
			log_line(LOG_WARNING, "cannot give CPU %u a trace buffer of %s KiB: %s", cpu, kb,
				 error.text);
	}
}
