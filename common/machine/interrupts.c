// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/interrupts.h"

/* By description, which x86 (CAL, RES, IWI) and arm64 (IPI0...) share. TLB shootdowns are among the calls. */
static bool is_ipi_row(const char *line, const char *end)
{
	static const char *const descriptions[] = { " Function call interrupts", " Rescheduling interrupts",
						    " IRQ work interrupts" };

	FOREACH (description, descriptions) {
		size_t length = strlen(*description);

		if ((size_t)(end - line) > length && memcmp(end - length, *description, length) == 0)
			return true;
	}
	return false;
}

void interrupts_parse(const char *text, unsigned int n_cpus, uint32_t *counts, struct cpuset *listed)
{
	const char *end = strchrnul(text, '\n');
	char *cursor;

	memset(counts, 0, n_cpus * sizeof(*counts));
	*listed = (struct cpuset){ 0 };
	for (const char *at = text; (at = memmem(at, (size_t)(end - at), "CPU", 3)); at += 3) {
		unsigned long cpu = strtoul(at + 3, NULL, 10);

		if (cpu < n_cpus)
			cpuset_add(listed, (unsigned int)cpu);
	}
	while (*end) {
		const char *line = end + 1;

		end = strchrnul(line, '\n');
		if (!is_ipi_row(line, end) || !(cursor = memchr(line, ':', (size_t)(end - line))))
			continue;
		cursor++;
		CPUSET_FOREACH (cpu, listed)
			counts[cpu] += (uint32_t)strtoull(cursor, &cursor, 10);
	}
}
