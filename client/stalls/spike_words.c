// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/stalls/spike_words.h"

#include <ctype.h>

#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/base/times.h"

bool spike_name_has(const char *name, const char *names)
{
	while (*(name += strspn(name, "_"))) {
		size_t length = strcspn(name, "_");
		AUTO(string) padded = xasprintf(" %.*s ", (int)length, name);

		if (strcasestr(names, padded))
			return true;
		name += length;
	}
	return false;
}

bool spike_names_cpu(const char *name)
{
	AUTO(string) padded = xasprintf(" %s ", name);

	return strcasestr(" cpu cpu_ cpuid cpu_id cpu_no cpu_number core core_id processor ", padded);
}

bool spike_is_number(const char *word)
{
	const char *rest = word + strspn(word, DIGITS ".,");

	/* Python prints 40 us in seconds as 4e-05. */
	if (tolower((unsigned char)*rest) == 'e') {
		const char *exponent = rest + 1 + (rest[1] == '-' || rest[1] == '+');

		if (isdigit((unsigned char)*exponent))
			rest = exponent + strspn(exponent, DIGITS);
	}
	return isdigit((unsigned char)*word) && !*rest;
}

uint64_t spike_unit(const char *word)
{
	AUTO(string) one = xasprintf("1%s", word);
	struct error ignored;
	uint64_t ns;

	if (strcasecmp(word, "micros") == 0)
		return NSEC_PER_USEC;
	if (strcasecmp(word, "nanos") == 0)
		return 1;
	if (strpbrk(word, DIGITS ".") || parse_duration(one, &ns, &ignored) < 0)
		return 0;
	return ns <= NSEC_PER_SEC ? ns : 0;
}

uint64_t spike_unit_at_end(const char *name)
{
	const char *last = strrchr(name, '_');

	return last ? spike_unit(last + 1) : 0;
}

int spike_parse_took(const char *text, uint64_t unit_ns, uint64_t *ret_ns, struct error *error)
{
	AUTO(string) duration = xstrdup(text);
	char *comma = strchr(duration, ','), *rest;

	if (comma && *duration != '0' && strspn(comma + 1, DIGITS) == 3)
		return fail(error, -EINVAL,
			    "'%.100s' is ambiguous: a fraction, or thousands? Use a point or no mark", text);
	if (comma)
		*comma = '.';
	if (!unit_ns || !spike_is_number(text))
		return parse_duration(duration, ret_ns, error) < 0 ? -EINVAL : 0;

	double ns = strtod(duration, &rest) * (double)unit_ns + 0.5;

	if (*rest)
		return fail(error, -EINVAL, "'%.100s' is not a number; leave out the marks for thousands",
			    text);
	if (ns >= (double)INT64_MAX)
		return fail(error, -EINVAL, "'%.100s' is too long for a stall", text);
	*ret_ns = (uint64_t)ns;
	return 0;
}

int spike_parse_cpu(const char *text, unsigned int *ret, struct error *error)
{
	/* pandas writes 2.0 in a column that has an empty cell. */
	const char *point = strchr(text, '.');
	AUTO(string) whole =
		xasprintf("%.*s", (int)(streq(point, ".0") ? (size_t)(point - text) : strlen(text)), text);
	uint64_t cpu;

	if (parse_count(whole, 0, CPUS_MAX - 1, &cpu, error) < 0)
		return fail_within(error, -EINVAL, "the CPU");
	*ret = (unsigned int)cpu;
	return 0;
}
