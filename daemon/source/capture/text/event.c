// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/event.h"

#include "daemon/source/capture/text/scan.h"

/* 15 bytes, which another encoding may have made longer. */
#define COMM_MAX_BYTES 63

/* One for each row of the event table. */
struct grammar_row {
	/* Of its name; 0 for a row that is not read. */
	size_t length;
	const struct event_spec *next_use;
};

struct grammar {
	struct grammar_row *rows;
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
	EVENT_SPEC_FOREACH (spec) {
		const struct event_spec *next = event_spec_next_use(spec);

		while (next && !can_be_read(next))
			next = event_spec_next_use(next);
		if (can_be_read(spec))
			grammar->rows[spec - event_specs] = (struct grammar_row){ strlen(spec->name), next };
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
	for (size_t i = 0; line->name.size && i < n_event_specs; i++)
		if (grammar->rows[i].length == line->name.size &&
		    memcmp(event_specs[i].name, line->name.data, line->name.size) == 0)
			return &event_specs[i];
	return NULL;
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

/* It goes one level deeper for each text in the pattern. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool match(const char *pattern, const char *at, struct symbols *symbols, struct event *event)
{
	for (; *pattern; pattern++) {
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

		while (at[size] != pattern[1] || !match(pattern + 1, at + size, symbols, event))
			if (!at[size] || ++size > limit)
				return false;
		if (conversion != '_')
			*(conversion == 'O' ? &event->old_name : &event->name) = (struct bytes){ at, size };
		break;
	}
	return true;
}

bool grammar_read(const struct event_spec *spec, const char *fields, struct symbols *symbols,
		  struct event *event)
{
	if (!spec->printed[0])
		return true;
	FOREACH (pattern, spec->printed)
		if (*pattern && match(*pattern, fields, symbols, event))
			return true;
	return false;
}

bool looks_like_event(const char *text)
{
	if (!strchr(text, '='))
		return false;
	EVENT_SPEC_FOREACH (spec) {
		const char *name = spec->probe || event_spec_class(spec) == CLASS_LOCAL
					   ? NULL
					   : strstr(text, spec->name);

		if (name && name[strlen(spec->name)] == ':')
			return true;
	}
	return strstr(text, "callsite=");
}
