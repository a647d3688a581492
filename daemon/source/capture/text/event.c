// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/event.h"

#include <ctype.h>

#include "daemon/source/capture/text/scan.h"

/* 15 bytes, which another encoding may have made longer. */
#define COMM_MAX_BYTES 63
#define POINTER_DIGITS 16
#define EVENT_NAME_MAX 63

/* One for each row of the event table. */
struct grammar_row {
	const struct event_spec *next_use, *next_of_length;
};

struct grammar {
	struct grammar_row *rows;
	/* The first row that is read, by the length of its name. */
	const struct event_spec *of_length[EVENT_NAME_MAX + 1];
};

static bool can_be_read(const struct event_spec *spec)
{
	FOREACH (field, spec->field)
		if (*field)
			return spec->printed[0];
	return true;
}

struct grammar *grammar_new(void)
{
	struct grammar *grammar = NEW(struct grammar, 1);

	grammar->rows = NEW(struct grammar_row, n_event_specs);
	for (size_t row = n_event_specs; row-- > 0;) {
		const struct event_spec *spec = &event_specs[row];
		const struct event_spec *next = event_spec_next_use(spec);
		const struct event_spec **first =
			&grammar->of_length[MIN(strlen(spec->name), EVENT_NAME_MAX)];

		while (next && !can_be_read(next))
			next = event_spec_next_use(next);
		if (!can_be_read(spec))
			continue;
		grammar->rows[spec - event_specs] = (struct grammar_row){ next, *first };
		*first = spec;
	}
	return grammar;
}

const struct event_spec *grammar_next_use(const struct grammar *grammar, const struct event_spec *spec)
{
	return grammar->rows[spec - event_specs].next_use;
}

void grammar_free(struct grammar *grammar)
{
	if (grammar)
		free(grammar->rows);
	free(grammar);
}

const struct event_spec *grammar_find(const struct grammar *grammar, const struct line *line)
{
	const struct event_spec *spec =
		line->name.size < EVENT_NAME_MAX ? grammar->of_length[line->name.size] : NULL;

	while (spec &&
	       (*spec->name != *line->name.data || memcmp(spec->name, line->name.data, line->name.size) != 0))
		spec = grammar->rows[spec - event_specs].next_of_length;
	return spec;
}

static const char *scan_signed(const char *at, uint64_t *ret)
{
	const char *end = scan_decimal(at + (*at == '-'), ret);

	if (*at == '-')
		*ret = -*ret;
	return end;
}

/* The kernel hashes pointers, which keeps equal ones equal. Early in boot it hides them. */
static const char *scan_pointer(const char *at, struct event *event)
{
	if (*at != '(')
		return scan_hex(at, &event->token);
	/* A hidden one must join nothing, so it is the event's time. */
	event->token = after_prefix(at, "(nil)") || after_prefix(at, "(null)") ? 0 : event->time_ns;
	return (at = strchr(at, ')')) ? at + 1 : NULL;
}

static const char *scan_field(char conversion, const char *at, struct symbols *symbols, struct event *event)
{
	uint64_t ignored;

	switch (conversion) {
	case 'T':
		return scan_signed(at, &event->target);
	case 'P':
		return scan_decimal(at, &event->task);
	case 'D':
		return scan_decimal(at, &event->flags);
	case 'X':
		return scan_hex(at, &event->flags);
	case 'k':
		return scan_signed(at, &event->token);
	case 'V':
		return scan_signed(at, &event->detail) ?: at;
	case 'S':
		event->flags = *at == 'R' ? 0 : SWITCH_SLEEPS & ~SWITCH_BLOCKS;
		if (*at == 'D')
			event->flags = SWITCH_BLOCKS;
		return at + strcspn(at, " \t");
	case 'K':
		return scan_pointer(at, event);
	case 'd':
		return scan_signed(at, &ignored);
	case 'F':
		return symbols_scan(symbols, at, &event->function);
	case 'C':
		return symbols_scan(symbols, at, &event->callsite);
	case 'M':
		event->mask = (struct bytes){ at, strspn(at, "0123456789abcdef,-") };
		return event->mask.size ? at + event->mask.size : NULL;
	default:
		return at + strcspn(at, " \t");
	}
}

/* `ret_end` is the text after the pattern. It goes one level deeper for each text in the pattern. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool match(const char *pattern, const char *at, struct symbols *symbols, struct event *event,
		  const char **ret_end)
{
	for (; *pattern; pattern++) {
		/* Most of a pattern is plain text, and all but a blank and a conversion is above these. */
		for (; *pattern > '%' && *pattern == *at; at++)
			pattern++;
		if (!*pattern)
			break;
		if (*pattern == ' ' && is_blank(*at)) {
			at = skip_blanks(at);
			continue;
		}
		if (*pattern != '%') {
			if (*pattern != *at++)
				return false;
			continue;
		}

		char conversion = *++pattern;

		if (conversion != 'N' && conversion != 'O' && conversion != 'G' && conversion != '_') {
			if (!(at = scan_field(conversion, at, symbols, event)))
				return false;
			continue;
		}

		size_t limit = conversion == 'G' ? TEXT_NAME_MAX : COMM_MAX_BYTES, size = 0;

		while (at[size] != pattern[1] || !match(pattern + 1, at + size, symbols, event, ret_end))
			if (!at[size] || ++size > limit)
				return false;
		if (conversion != '_')
			*(conversion == 'O' ? &event->old_name : &event->name) = (struct bytes){ at, size };
		return true;
	}
	*ret_end = at;
	return true;
}

bool ends_with_offset(const char *fields)
{
	return strchr(strrchr(fields, '=') ?: fields, '+');
}

/* A part of a queue entry's address would keep its call from its arrival, and that can do without it. */
static enum reading judge_last_pointer(const char *fields, const char *end, struct event *event)
{
	const char *start = end;

	while (start > fields && isxdigit((unsigned char)start[-1]))
		start--;
	if (end - start >= POINTER_DIGITS || start == end)
		return READ_WHOLE;
	if (event->type != EVENT_QUEUE &&
	    (!event->token || (event->type != EVENT_FUNCTION_ENTRY && event->type != EVENT_FUNCTION_EXIT)))
		return READ_TO_THE_END;
	event->token = TOKEN_UNKNOWN;
	return READ_WHOLE;
}

static enum reading judge_end(const char *pattern, const char *fields, const char *end, struct event *event)
{
	/* Nothing follows a send's fields, so that is the prose of the next line. */
	size_t length = *skip_blanks(end) && event->type != EVENT_SEND ? 0 : strlen(pattern);

	if (length < 2 || pattern[length - 2] != '%')
		return READ_WHOLE;
	if (pattern[length - 1] == 'K')
		return judge_last_pointer(fields, end, event);
	return pattern[length - 1] == 'F' && ends_with_offset(fields) ? READ_WHOLE : READ_TO_THE_END;
}

enum reading grammar_read(const struct event_spec *spec, const char *fields, struct symbols *symbols,
			  struct event *event)
{
	const char *end;

	if (!spec->printed[0])
		return READ_WHOLE;
	FOREACH (pattern, spec->printed)
		if (*pattern && match(*pattern, fields, symbols, event, &end))
			return judge_end(*pattern, fields, end, event);
	return READ_NOTHING;
}

bool grammar_is_cut_name(const struct line *line)
{
	if (line->kind == LINE_EVENT && *line->body)
		return false;

	/* perf's "csd:" is the start of "csd:csd_queue_cpu:". */
	bool is_system = line->kind == LINE_EVENT;
	const char *name = strrchr(line->body, ':') ? strrchr(line->body, ':') + 1 : line->body;
	size_t length = strcspn(name, " \t");

	if (!is_system && (line->kind != LINE_NAMELESS || *skip_blanks(name + length)))
		return false;
	/* That is the difference of times. */
	if (*name == '(')
		return true;
	EVENT_SPEC_FOREACH (spec)
		if (is_system ? strlen(spec->system) == line->name.size &&
					memcmp(spec->system, line->name.data, line->name.size) == 0
			      : strncmp(spec->name, name, length) == 0 ||
					strncmp(spec->system, name, length) == 0)
			return true;
	return false;
}

bool looks_like_event(const char *text)
{
	if (line_has_columns(text))
		return true;
	if (!strchr(text, '='))
		return false;
	EVENT_SPEC_FOREACH (spec) {
		const char *name = spec->probe ? NULL : strstr(text, spec->name);

		if (name && name[strlen(spec->name)] == ':')
			return true;
	}
	return strstr(text, "callsite=");
}
