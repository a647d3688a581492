// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/interrupts.h"

#include <ctype.h>

#include "common/base/text.h"

#define INTERRUPTS_MAX (256 << 20)

static enum interrupt_kind kind_of(const struct interrupt *row)
{
	const char *label = row->label;

	if (streq(label, "CAL") || streq(label, "RES") || streq(label, "IWI") || after_prefix(label, "IPI"))
		return INTERRUPT_IPI;
	return streq(label, "LOC") || streq(row->name, "arch_timer") ? INTERRUPT_TIMER : INTERRUPT_OTHER;
}

/* TLB is a part of CAL and MCP counts polls from a timer. The rest are totals for the whole machine. */
static bool is_left_out(const char *label)
{
	static const char *const labels[] = { "TLB", "MCP", "ERR", "Err", "MIS" };

	FOREACH (known, labels)
		if (streq(*known, label))
			return true;
	return false;
}

/* The chip and the trigger come first, and two blanks stand before the handlers. */
static const char *last_column(const char *text)
{
	for (const char *gap; (gap = strstr(text, "  "));)
		text = gap + strspn(gap, " ");
	return text;
}

static void add_row(struct interrupts *table, char *line, const struct cpuset *columns, unsigned int n_cpus)
{
	const char *label = text_trim(strsep(&line, ":"));

	if (!line || is_left_out(label))
		return;

	struct interrupt row = {
		.label = xstrdup(label),
		.numbered = isdigit((unsigned char)*label),
		.counts = NEW(uint32_t, n_cpus),
	};

	CPUSET_FOREACH (cpu, columns) {
		uint32_t count = (uint32_t)strtoull(line, &line, 10);

		if (cpu < n_cpus)
			row.counts[cpu] = count;
	}
	row.name = xstrdup(last_column(text_trim(line)));
	row.kind = kind_of(&row);
	table->rows = grow(table->rows, table->n_rows, sizeof(row));
	table->rows[table->n_rows++] = row;
}

struct interrupts *interrupts_read(const char *root, const struct cpuset *cpus)
{
	AUTO(string) path = xasprintf("%s/proc/interrupts", root);
	AUTO(string) text = read_file(path, INTERRUPTS_MAX);

	if (!text)
		return NULL;

	struct interrupts *table = NEW(struct interrupts, 1);
	struct cpuset columns = { 0 };
	unsigned int n_cpus = cpuset_end(cpus);
	char *rest = text;

	for (char *header = strsep(&rest, "\n"); (header = strstr(header, "CPU"));)
		cpuset_add(&columns, (unsigned int)strtoul(header + strlen("CPU"), &header, 10));
	while (rest)
		add_row(table, strsep(&rest, "\n"), &columns, n_cpus);
	table->cpus = columns;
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
