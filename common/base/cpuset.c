// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/cpuset.h"

#include <ctype.h>
#include <strings.h>

#define WORDS (CPUS_MAX / 64)
#define BLANKS " \t\r\n"

unsigned int cpuset_next(const struct cpuset *set, unsigned int from)
{
	for (unsigned int word = from / 64; word < WORDS; word++) {
		uint64_t bits = set->words[word];

		if (word == from / 64)
			bits &= UINT64_MAX << from % 64;
		if (bits)
			return word * 64 + (unsigned int)__builtin_ctzll(bits);
	}
	return CPUS_MAX;
}

unsigned int cpuset_end(const struct cpuset *set)
{
	for (unsigned int word = WORDS; word > 0; word--)
		if (set->words[word - 1])
			return word * 64 - (unsigned int)__builtin_clzll(set->words[word - 1]);
	return 0;
}

unsigned int cpuset_count(const struct cpuset *set)
{
	unsigned int count = 0;

	FOREACH (word, set->words)
		count += (unsigned int)__builtin_popcountll(*word);
	return count;
}

bool cpuset_is_empty(const struct cpuset *set)
{
	return cpuset_next(set, 0) == CPUS_MAX;
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool cpuset_includes(const struct cpuset *whole, const struct cpuset *part)
{
	struct cpuset rest = *part;

	cpuset_subtract(&rest, whole);
	return cpuset_is_empty(&rest);
}

void cpuset_join(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] |= other->words[i];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] &= other->words[i];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] &= ~other->words[i];
}

/* Of the CPUs first to last, the first `used` of every `group`. */
struct range {
	unsigned long first, last, used, group;
};

static bool take_number(const char **cursor, unsigned int n_cpus, unsigned long *ret)
{
	char *end;

	if (toupper((unsigned char)**cursor) == 'N') {
		(*cursor)++;
		*ret = n_cpus - 1;
		return true;
	}
	if (!isdigit((unsigned char)**cursor))
		return false;
	*ret = strtoul(*cursor, &end, 10);
	*cursor = end;
	return true;
}

static bool take_sign(const char **cursor, const char *sign)
{
	const char *rest = after_prefix(*cursor + strspn(*cursor, BLANKS), sign);

	if (rest)
		*cursor = rest + strspn(rest, BLANKS);
	return rest;
}

static bool take_range(const char **cursor, unsigned int n_cpus, struct range *range)
{
	*range = (struct range){ .last = n_cpus - 1, .used = 1, .group = 1 };
	if (strncasecmp(*cursor, "all", 3) == 0) {
		*cursor += 3;
	} else {
		if (!take_number(cursor, n_cpus, &range->first))
			return false;
		range->last = range->first;
		/* Word processors and wikis turn the hyphen into an en dash. */
		if ((take_sign(cursor, "-") || take_sign(cursor, "\xe2\x80\x93")) &&
		    !take_number(cursor, n_cpus, &range->last))
			return false;
	}
	if (take_sign(cursor, ":") && !(take_number(cursor, n_cpus, &range->used) && take_sign(cursor, "/") &&
					take_number(cursor, n_cpus, &range->group)))
		return false;
	return range->group > 0 && range->used <= range->group && strchr(BLANKS ",", **cursor);
}

static bool take_word_for_nothing(const char **cursor)
{
	/* The flags that isolcpus= puts first, and what an unset nohz_full holds. */
	static const char *const words[] = { "nohz", "domain", "managed_irq", "(null)" };
	size_t length = strcspn(*cursor, BLANKS ",");

	FOREACH (word, words)
		if (strlen(*word) == length && after_prefix(*cursor, *word)) {
			*cursor += length;
			return true;
		}
	return false;
}

int cpuset_parse(const char *text, unsigned int n_cpus, struct cpuset *ret, struct error *error)
{
	struct cpuset set = { 0 };
	const char *cursor = text;

	n_cpus = MAX(1, MIN(n_cpus, CPUS_MAX));
	while (*(cursor += strspn(cursor, BLANKS ","))) {
		struct range range;

		if (take_word_for_nothing(&cursor))
			continue;
		if (!take_range(&cursor, n_cpus, &range))
			return fail(error, -EINVAL, "'%.100s' is not a CPU list such as 2-3, 2,5 or 0-15:2/4",
				    text);
		if (MAX(range.first, range.last) >= n_cpus)
			return fail(error, -EINVAL, NO_SUCH_CPU "%lu: the last CPU is %u",
				    MAX(range.first, range.last), n_cpus - 1);
		if (range.first > range.last)
			return fail(error, -EINVAL, "the CPU range %lu-%lu runs backwards; write %lu-%lu",
				    range.first, range.last, range.last, range.first);
		for (unsigned long cpu = range.first; cpu <= range.last; cpu++)
			if ((cpu - range.first) % range.group < range.used)
				cpuset_add(&set, (unsigned int)cpu);
	}
	*ret = set;
	return 0;
}

char *cpuset_format(const struct cpuset *set)
{
	char *text = xstrdup("");

	for (unsigned int first = cpuset_next(set, 0); first < CPUS_MAX;) {
		unsigned int last = first;

		while (cpuset_has(set, last + 1))
			last++;
		append(&text, "%s%u", *text ? "," : "", first);
		if (last > first)
			append(&text, "-%u", last);
		first = cpuset_next(set, last + 1);
	}
	return text;
}

bool cpuset_parse_mask(const char *text, struct cpuset *ret)
{
	static const char digits[] = "0123456789abcdef";
	struct cpuset set = { 0 };
	unsigned int cpu = 0;

	/* The kernel pads every group but the first, so the commas add nothing. */
	for (size_t i = strlen(text); i-- > 0;) {
		const char *digit = strchr(digits, tolower((unsigned char)text[i]));

		if (!digit && text[i] != ',')
			return false;
		for (unsigned int bit = 0; digit && bit < 4; bit++, cpu++)
			if ((digit - digits) >> bit & 1)
				cpuset_add(&set, cpu);
	}
	if (cpu > 0)
		*ret = set;
	return cpu > 0;
}

char *cpuset_format_mask(const struct cpuset *set)
{
	char *text = NULL;

	for (unsigned int group = (MAX(cpuset_end(set), 1) + 31) / 32; group-- > 0;)
		append(&text, text ? ",%08" PRIx32 : "%" PRIx32,
		       (uint32_t)(set->words[group / 2] >> group % 2 * 32));
	return text;
}

char *cpuset_describe(const struct cpuset *set)
{
	AUTO(string) list = cpuset_format(set);
	unsigned int count = cpuset_count(set);

	return count == 0 ? xstrdup("no CPU") : xasprintf("CPU%s %s", count > 1 ? "s" : "", list);
}
