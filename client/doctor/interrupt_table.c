// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/interrupt_table.h"

struct interrupts *interrupts_read(const char *root, const struct cpuset *cpus)
{
	AUTO(string) text = interrupts_read_text(root);

	if (!text)
		return NULL;

	struct interrupts *table = NEW(struct interrupts, 1);
	unsigned int n_cpus = cpuset_end(cpus);
	struct interrupts_reader reader;
	struct interrupts_row row;

	interrupts_begin(&reader, text);
	while (interrupts_next(&reader, &row)) {
		struct interrupt copy = {
			.label = must(strndup(row.label, row.label_length)),
			.name = must(strndup(row.name, row.name_length)),
			.numbered = row.numbered,
			.kind = row.kind,
			.counts = NEW(uint32_t, n_cpus),
		};

		interrupts_add_row(&reader, &row, n_cpus, copy.counts);
		table->rows = grow(table->rows, table->n_rows, sizeof(copy));
		table->rows[table->n_rows++] = copy;
	}
	table->cpus = reader.columns;
	cpuset_intersect(&table->cpus, cpus);
	return table;
}

/* Rows seldom come or go, so the search starts where the row most likely is. */
static const struct interrupt *find_row(const struct interrupts *table, const char *label, size_t likely)
{
	for (size_t i = 0; i < table->n_rows; i++) {
		const struct interrupt *row = &table->rows[(likely + i) % table->n_rows];

		if (streq(row->label, label))
			return row;
	}
	return NULL;
}

void interrupts_subtract(struct interrupts *now, const struct interrupts *before)
{
	cpuset_intersect(&now->cpus, &before->cpus);
	for (size_t i = 0; i < now->n_rows; i++) {
		const struct interrupt *earlier = find_row(before, now->rows[i].label, i);

		if (!earlier)
			continue;
		CPUSET_FOREACH (cpu, &now->cpus)
			now->rows[i].counts[cpu] -= earlier->counts[cpu];
	}
}

void interrupts_free(struct interrupts *interrupts)
{
	if (!interrupts)
		return;
	for (size_t i = 0; i < interrupts->n_rows; i++) {
		free(interrupts->rows[i].label);
		free(interrupts->rows[i].name);
		free(interrupts->rows[i].counts);
	}
	free(interrupts->rows);
	free(interrupts);
}
