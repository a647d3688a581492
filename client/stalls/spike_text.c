// SPDX-License-Identifier: GPL-2.0-or-later
/* A line that starts with a time: `TIME [DURATION] [CPU]`, or a sentence from a log. */
#include <ctype.h>

#include "client/stalls/spike_line.h"
#include "client/stalls/spike_words.h"

/* With a weekday, a date, nanoseconds and a zone. */
#define TIME_BYTES 64
#define EPOCH_SECONDS_DIGITS 10
#define WORD_SEPARATORS " \t;=:|#+()[]{}\"'"

/* A date alone would be what is left of a wrong time, and "5 min" the start of a sentence. */
static bool can_be_time(const char *text)
{
	const char *digits = text + (*text == '@');
	const char *comma = strchr(digits, ',');

	if (strchr(text, ':'))
		return true;
	if (!isdigit((unsigned char)*digits) || strpbrk(text, "-/ "))
		return false;
	/* Only seconds have a decimal comma. In 1798271396467859,40us it ends a field. */
	return !comma || (spike_is_number(digits) && comma - digits <= EPOCH_SECONDS_DIGITS);
}

/* The longest start of the line that is a time, as a date, a time and a zone are three words. */
static int take_time(const char **line, const struct stall_clock *clock, struct stall_time *ret,
		     struct error *error)
{
	const char *start = *line + strspn(*line, "[\" ");

	for (size_t length = strnlen(start, TIME_BYTES); length > 0; length--) {
		const char *rest = start + length;

		if (!strchr(" \t,;]|\"", *rest) && !after_prefix(rest, ": "))
			continue;

		AUTO(string) text = xasprintf("%.*s", (int)length, start);

		if (!can_be_time(text) || stall_time_parse(text, clock, 0, ret, error) < 0)
			continue;
		*line = rest;
		return stall_time_check(text, clock, ret->ns, error);
	}
	if (isdigit((unsigned char)*start) && start[strspn(start, DIGITS)] == '/')
		return fail(error, -EINVAL, "'%.30s' is ambiguous: day or month first? Write YYYY-MM-DD",
			    start);
	return fail(error, -ENOMSG,
		    "'%.60s' does not start with a time, such as 03:10:07.123004 or @1798271396.467859",
		    *line);
}

struct words {
	char **list;
	size_t count;
};

/* A comma separates too, unless it is inside a duration such as 40,5us. */
static struct words split_words(char *text)
{
	struct words words = { 0 };

	for (char *comma = text; (comma = strchr(comma, ',')); comma++)
		if (comma == text || !isdigit((unsigned char)comma[-1]) || !isdigit((unsigned char)comma[1]))
			*comma = ' ';
	for (char *word; (word = strsep(&text, WORD_SEPARATORS));) {
		size_t length = strlen(word);

		while (length && strchr(".!-", word[length - 1]))
			word[--length] = '\0';
		if (!length)
			continue;
		words.list = grow(words.list, words.count, sizeof(*words.list));
		words.list[words.count++] = word;
	}
	return words;
}

/* The unit that makes this word a duration: its own, the next word, or the end of its key. Else 0. */
static uint64_t unit_of_word(const struct words *words, size_t index)
{
	const char *word = words->list[index];
	uint64_t unit_ns = 0;

	if (!isdigit((unsigned char)*word))
		return 0;
	if (!spike_is_number(word))
		return spike_unit(word + strspn(word, DIGITS ".,"));
	if (index + 1 < words->count)
		unit_ns = spike_unit(words->list[index + 1]);
	if (!unit_ns && index > 0)
		unit_ns = spike_unit_at_end(words->list[index - 1]);
	return unit_ns;
}

/* "took" and "latency", but not "max_latency". */
static bool follows(const struct words *words, size_t index, const char *names)
{
	return index > 0 && spike_name_has(words->list[index - 1], names) &&
	       !spike_name_has(words->list[index - 1], " max min avg limit budget threshold ");
}

/* The first duration that follows a word such as "took"; without one, the first of all. */
static int find_took(const struct words *words, uint64_t *ret_ns, struct error *error)
{
	size_t found = words->count;

	for (size_t i = 0; i < words->count; i++) {
		bool has_unit = unit_of_word(words, i);

		if ((has_unit && follows(words, i, TOOK_NAMES STALL_NAMES)) ||
		    (spike_is_number(words->list[i]) && follows(words, i, TOOK_NAMES))) {
			found = i;
			break;
		}
		if (has_unit)
			found = MIN(found, i);
	}
	if (found == words->count)
		return 0;
	return spike_parse_took(words->list[found], unit_of_word(words, found), ret_ns, error);
}

static bool is_count(const char *word)
{
	return *word && !word[strspn(word, DIGITS)];
}

static int find_cpu(const struct words *words, unsigned int *ret, struct error *error)
{
	bool is_prose = false;

	for (size_t i = 0; i < words->count; i++) {
		const char *word = words->list[i];
		AUTO(string) name = xasprintf("%.*s", (int)strcspn(word, DIGITS), word);
		const char *number = word + strlen(name);

		if (!*number && i + 1 < words->count)
			number = words->list[i + 1];
		if (is_count(number) && spike_names_cpu(name))
			return spike_parse_cpu(number, ret, error);
		is_prose |= name[strspn(name, "-.")] && !spike_unit(word);
	}
	/* Only in TIME [DURATION] [CPU] is a bare number a CPU. */
	for (size_t i = 0; !is_prose && i < words->count; i++) {
		if (unit_of_word(words, i) || spike_unit(words->list[i]))
			continue;
		if (i + 1 == words->count && is_count(words->list[i]))
			return spike_parse_cpu(words->list[i], ret, error);
		return fail(error, -EINVAL,
			    "'%.60s' is not a duration with its unit, such as 40us; a line is TIME "
			    "[DURATION] [CPU]",
			    words->list[i]);
	}
	return 0;
}

int spike_from_text(const char *line, const struct stall_clock *clock, struct spike *ret, struct error *error)
{
	*ret = (struct spike){ .cpu = STALL_NO_CPU };

	int r = take_time(&line, clock, &ret->time, error);

	if (r < 0)
		return r;

	AUTO(string) rest = xstrdup(line);
	struct words words = split_words(rest);

	r = find_took(&words, &ret->took_ns, error) ?: find_cpu(&words, &ret->cpu, error);
	free(words.list);
	return r;
}
