// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/own_ipis.h"

#include <unistd.h>

#include "common/machine/interrupts.h"
#include "daemon/host/proc_tasks.h"

/* Patching the kernel's code is a function call. Reschedules and the like are someone else's. */
#define CALL_ROW "Function call interrupts"

static uint32_t *read_calls(unsigned int n_cpus, struct cpuset *ret_listed)
{
	AUTO(string) text = interrupts_read_text("");
	uint32_t *counts = NEW(uint32_t, n_cpus);
	struct interrupts_reader reader;
	struct interrupts_row row;

	interrupts_begin(&reader, text ?: "");
	while (interrupts_next(&reader, &row))
		if (row.kind == INTERRUPT_IPI &&
		    memmem(row.name, row.name_length, CALL_ROW, strlen(CALL_ROW)))
			interrupts_add_row(&reader, &row, n_cpus, counts);
	*ret_listed = reader.columns;
	return counts;
}

void own_ipis_begin(struct own_ipis *ipis, unsigned int n_cpus)
{
	own_ipis_clear(ipis);
	ipis->n_cpus = n_cpus;
	ipis->counts = read_calls(n_cpus, &ipis->listed);
}

void own_ipis_end(struct own_ipis *ipis)
{
	struct cpuset listed;
	uint32_t *now = read_calls(ipis->n_cpus, &listed);

	cpuset_intersect(&ipis->listed, &listed);
	for (unsigned int cpu = 0; cpu < ipis->n_cpus; cpu++)
		ipis->counts[cpu] = now[cpu] - ipis->counts[cpu];
	free(now);
	(void)proc_describe_task((uint32_t)getpid(), &ipis->sender);
}

void own_ipis_record(const struct own_ipis *ipis, struct pipeline *pipeline, uint64_t time_ns)
{
	if (ipis->sender.pid)
		analysis_add_task(pipeline_analysis(pipeline), ipis->sender.pid, &ipis->sender);
	for (unsigned int cpu = 0; cpu < ipis->n_cpus; cpu++)
		if (cpuset_has(&ipis->listed, cpu) && ipis->counts[cpu])
			pipeline_add_own_ipis(pipeline, cpu, time_ns, ipis->counts[cpu]);
}

void own_ipis_clear(struct own_ipis *ipis)
{
	free(ipis->counts);
	*ipis = (struct own_ipis){ 0 };
}
