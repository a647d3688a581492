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
	/* With equal sizes, an isolated CPU that comes online gets a buffer of that size, and needs no
	 * resizing. */
	if (!config->buffer_bytes && !cpuset_includes(&topology->online, &topology->isolated))
		return (struct buffer_sizes){ 0 };
	return (struct buffer_sizes){ .cpus = senders, .kb = kb };
}

static char *size_file(unsigned int cpu)
{
	return xasprintf("per_cpu/cpu%u/buffer_size_kb", cpu);
}

static void resize(struct instance *instance, unsigned int cpu, uint64_t kb)
{
	AUTO(string) file = size_file(cpu);
	AUTO(string) text = xasprintf("%" PRIu64, kb);
	struct error error;

	/* Linux 6.18 makes it read-only. */
	instance_make_writable(instance, file);
	if (instance_write(instance, file, text, &error) < 0)
		log_line(LOG_WARNING, "cannot give CPU %u a trace buffer of %s KiB: %s", cpu, text,
			 error.text);
}

void buffer_sizes_apply(const struct buffer_sizes *sizes, struct instance *instance)
{
	CPUSET_FOREACH (cpu, &sizes->cpus)
		resize(instance, cpu, sizes->kb);
}

void buffer_sizes_follow(struct buffer_sizes *sizes, struct instance *instance,
			 const struct topology *topology)
{
	struct cpuset added = topology->online;

	cpuset_subtract(&added, &sizes->seen);
	cpuset_join(&sizes->seen, &added);
	CPUSET_FOREACH (cpu, &added) {
		if (!sizes->kb)
			continue;
		if (cpuset_has(&topology->isolated, cpu))
			log_line(
				LOG_WARNING,
				"CPU %u came online with a tiny trace buffer, and resizing it could wait for "
				"ever. If events are lost there, stop and start ipid.",
				cpu);
		else
			resize(instance, cpu, sizes->kb);
	}
}
