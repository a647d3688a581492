// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/interrupt_counts.h"

#include "common/base/table.h"
#include "common/machine/interrupts.h"

/* Pairs of a device's interrupt and a CPU that has taken it. Further ones are not counted. */
#define DEVICE_CELLS_MAX 262144

struct cell {
	uint32_t irq, cpu;
	uint32_t count;
};

struct cpu_counts {
	/* The rows that are always there. */
	uint32_t named[N_CLASSES];
	/* The numbered rows: as they are now, and with all that they ever gained. */
	uint32_t numbered, numbered_ever;
};

struct interrupt_counts {
	unsigned int n_cpus;
	struct cpuset listed;
	struct cpu_counts *cpus;
	struct table *cells;
	/* By CPU, for the row that is being read. */
	uint32_t *row;
};

struct interrupt_counts *interrupt_counts_new(unsigned int n_cpus)
{
	struct interrupt_counts *counts = NEW(struct interrupt_counts, 1);

	counts->n_cpus = n_cpus;
	counts->cpus = NEW(struct cpu_counts, n_cpus);
	counts->cells = table_new(offsetof(struct cell, count), sizeof(struct cell), DEVICE_CELLS_MAX);
	counts->row = NEW(uint32_t, n_cpus);
	return counts;
}

void interrupt_counts_free(struct interrupt_counts *counts)
{
	if (!counts)
		return;
	table_free(counts->cells);
	free(counts->cpus);
	free(counts->row);
	free(counts);
}

/* A counter's overflow is an NMI too, and a posted MSI a device's interrupt. A retry is no interrupt. */
static bool counts_interrupts_of_its_own(const struct interrupts_row *row)
{
	return !after_prefix(row->label, "PMI:") && !after_prefix(row->label, "PMN:") &&
	       !after_prefix(row->label, "RTR:");
}

static void add_cell(struct interrupt_counts *counts, uint32_t irq, unsigned int cpu, uint32_t count)
{
	struct cell *cell = table_put(counts->cells, &(struct cell){ .irq = irq, .cpu = cpu });

	if (!cell)
		return;
	/* It fell, and has not wrapped: another device has the number now. */
	bool is_new = count < cell->count && cell->count <= INT32_MAX;
	counts->cpus[cpu].numbered_ever += is_new ? count : count - cell->count;
	counts->cpus[cpu].numbered += cell->count = count;
}

static void add_row(struct interrupt_counts *counts, const struct interrupts_reader *reader,
		    const struct interrupts_row *row)
{
	uint32_t irq = (uint32_t)strtoul(row->label, NULL, 10);

	memset(counts->row, 0, counts->n_cpus * sizeof(*counts->row));
	interrupts_add_row(reader, row, counts->n_cpus, counts->row);
	for (unsigned int cpu = 0; cpu < counts->n_cpus; cpu++)
		if (!row->numbered)
			counts->cpus[cpu].named[row->kind == INTERRUPT_IPI ? CLASS_SENT : CLASS_LOCAL] +=
				counts->row[cpu];
		else if (counts->row[cpu])
			add_cell(counts, irq, cpu, counts->row[cpu]);
}

void interrupt_counts_update(struct interrupt_counts *counts, const char *text)
{
	struct interrupts_reader reader;
	struct interrupts_row row;

	interrupts_begin(&reader, text);
	counts->listed = reader.columns;
	for (struct cpu_counts *cpu = counts->cpus; cpu < counts->cpus + counts->n_cpus; cpu++)
		*cpu = (struct cpu_counts){ .numbered_ever = cpu->numbered_ever };
	while (interrupts_next(&reader, &row))
		if (counts_interrupts_of_its_own(&row))
			add_row(counts, &reader, &row);
}

bool interrupt_counts_have(const struct interrupt_counts *counts, unsigned int cpu)
{
	return cpuset_has(&counts->listed, cpu);
}

uint32_t interrupt_counts_of(const struct interrupt_counts *counts, enum hit_class class, unsigned int cpu)
{
	return counts->cpus[cpu].named[class] + (class == CLASS_LOCAL ? counts->cpus[cpu].numbered_ever : 0);
}

uint32_t interrupt_counts_of_gone_rows(const struct interrupt_counts *counts, enum hit_class class,
				       unsigned int cpu)
{
	return class == CLASS_LOCAL ? counts->cpus[cpu].numbered_ever - counts->cpus[cpu].numbered : 0;
}
