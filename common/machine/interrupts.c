// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/interrupts.h"

#include <ctype.h>

static bool spells(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && memcmp(text, word, length) == 0;
}

/* By name, because arm64's labels (IPI0, IPI1...) are numbered anew whenever a kernel adds or drops one. */
static enum interrupt_kind kind_of(const struct interrupts_row *row)
{
	static const struct {
		const char *name;
		bool numbered;
		enum interrupt_kind kind;
	} known_rows[] = {
		{ "Function call interrupts", false, INTERRUPT_IPI },
		{ "Rescheduling interrupts", false, INTERRUPT_IPI },
		{ "IRQ work interrupts", false, INTERRUPT_IPI },
		{ "Local timer interrupts", false, INTERRUPT_TIMER },
		{ "Timer broadcast interrupts", false, INTERRUPT_TIMER },
		{ "arch_timer", true, INTERRUPT_TIMER },
	};

	FOREACH (known, known_rows)
		if (known->numbered == row->numbered && spells(row->name, row->name_length, known->name))
			return known->kind;
	return INTERRUPT_OTHER;
}

/* TLB is a part of CAL and MCP counts polls from a timer. The rest are totals for the whole machine. */
static bool is_left_out(const struct interrupts_row *row)
{
	static const char *const labels[] = { "TLB", "MCP", "ERR", "Err", "MIS" };

	FOREACH (label, labels)
		if (spells(row->label, row->label_length, *label))
			return true;
	return false;
}

/* In a numbered row the chip and the trigger come first, and two blanks stand before the handlers. */
static const char *find_handlers(const char *numbers, const char *end)
{
	const char *name = end;

	while (name - numbers >= 2 && !(name[-1] == ' ' && name[-2] == ' '))
		name--;
	return name - numbers >= 2 ? name : end;
}

static bool split_row(const char *line, const char *end, struct interrupts_row *row)
{
	const char *colon = memchr(line, ':', (size_t)(end - line));

	if (!colon)
		return false;
	row->label = line + strspn(line, " ");
	row->label_length = (size_t)(colon - row->label);
	row->numbered = isdigit((unsigned char)*row->label);
	row->numbers = colon + 1;
	while (end[-1] == ' ')
		end--;
	if (row->numbered)
		row->name = find_handlers(row->numbers, end);
	else
		row->name = row->numbers + strspn(row->numbers, " 0123456789");
	row->name_length = row->name < end ? (size_t)(end - row->name) : 0;
	row->kind = kind_of(row);
	return true;
}

char *interrupts_read_text(const char *root)
{
	static const char *const paths[] = { "/proc/interrupts", INTERRUPTS_IN_CONTAINER };

	FOREACH (each, paths) {
		AUTO(string) path = xasprintf("%s%s", root, *each);
		AUTO(string) text = read_file(path, INTERRUPTS_TEXT_MAX);

		if (text && *text)
			return TAKE(text);
	}
	return NULL;
}

void interrupts_begin(struct interrupts_reader *reader, const char *text)
{
	const char *end = strchrnul(text, '\n');

	*reader = (struct interrupts_reader){ .rest = end };
	for (const char *at = text; (at = memmem(at, (size_t)(end - at), "CPU", 3)); at += 3) {
		unsigned long cpu = strtoul(at + 3, NULL, 10);

		if (cpu < CPUS_MAX)
			cpuset_add(&reader->columns, (unsigned int)cpu);
	}
}

bool interrupts_next(struct interrupts_reader *reader, struct interrupts_row *row)
{
	while (*reader->rest) {
		const char *line = reader->rest + 1;

		reader->rest = strchrnul(line, '\n');
		if (split_row(line, reader->rest, row) && !is_left_out(row))
			return true;
	}
	return false;
}

void interrupts_add_row(const struct interrupts_reader *reader, const struct interrupts_row *row,
			unsigned int n_cpus, uint32_t *counts)
{
	const char *at = row->numbers;

	/* Not strtoul(), which would run on into the next line when a row is short. */
	for (unsigned int cpu = 0; cpu < n_cpus; cpu++) {
		uint32_t count = 0;

		if (!cpuset_has(&reader->columns, cpu))
			continue;
		while (*at == ' ')
			at++;
		for (; *at >= '0' && *at <= '9'; at++)
			count = count * 10 + (uint32_t)(*at - '0');
		counts[cpu] += count;
	}
}
