// SPDX-License-Identifier: GPL-2.0-or-later
/* CSV with a header, whose headings say which column is what. */
#include <ctype.h>

#include "client/stalls/spike_line.h"
#include "client/stalls/spike_words.h"
#include "common/base/text.h"

#define COLUMNS_MAX 256

/* Counting from 1, without its quotes and outer blanks. NULL if there is no such field. To be freed. */
static char *csv_field(const char *line, char separator, size_t place)
{
	AUTO(string) field = NEW(char, strlen(line) + 1);
	size_t at = 1, length = 0;
	bool is_quoted = false;

	for (; *line && at <= place; line++)
		if (*line == '"')
			is_quoted = !is_quoted;
		else if (*line == separator && !is_quoted)
			at++;
		else if (at == place)
			field[length++] = *line;
	return place && at >= place ? xstrdup(text_trim(field)) : NULL;
}

/* "Latency (us)" and latencyUs are both read as latency_us. To be freed. */
static char *heading_name(const char *heading)
{
	char *name = NEW(char, 2 * strlen(heading) + 1), *end = name;

	for (const char *c = heading; *c && !strchr(")]", *c); c++) {
		if (c > heading && islower((unsigned char)c[-1]) && isupper((unsigned char)*c))
			*end++ = '_';
		*end++ = (char)(strchr(" ([-/#.", *c) ? '_' : *c);
	}
	return name;
}

/* Of two headings for one part, the one with the higher rank counts. 0 is a heading of no interest. */
static int classify(const char *name, enum spike_part *ret)
{
	/* The first that fits decides, so stall_start is a start, and latency_time a length. */
	static const struct {
		const char *names;
		enum spike_part part;
		int rank;
	} meanings[] = {
		{ " max min avg limit budget threshold ", SPIKE_TOOK, 0 },
		{ " end ended stop finish ", SPIKE_END, 1 },
		{ " start started begin ", SPIKE_START, 3 },
		{ " timestamp ts datetime epoch when at ", SPIKE_START, 2 },
		{ TOOK_NAMES, SPIKE_TOOK, 3 },
		{ " time ", SPIKE_START, 2 },
		{ " date day ", SPIKE_DATE, 1 },
		{ STALL_NAMES, SPIKE_TOOK, 2 },
	};

	FOREACH (meaning, meanings) {
		if (!spike_name_has(name, meaning->names))
			continue;
		*ret = meaning->part;
		return spike_name_has(name, " id no number count ") ? 0 : meaning->rank;
	}
	*ret = spike_unit(name) ? SPIKE_TOOK : SPIKE_CPU;
	return spike_unit(name) || spike_names_cpu(name);
}

bool spike_columns_parse(const char *line, struct spike_columns *ret)
{
	struct spike_columns columns = { .separator = *(strpbrk(line, ";,\t|") ?: ",") };
	int ranks[N_SPIKE_PARTS] = { 0 };

	for (size_t place = 1; place <= COLUMNS_MAX; place++) {
		AUTO(string) heading = csv_field(line, columns.separator, place);

		if (!heading)
			break;
		if (isdigit((unsigned char)*heading))
			return false;

		AUTO(string) name = heading_name(heading);
		uint64_t unit_ns = spike_unit_at_end(name) ?: spike_unit(name);
		enum spike_part part;
		int rank = classify(name, &part);

		columns.count = place;
		/* As with time_usec and time_ns, the finer unit settles a tie. */
		if (rank > ranks[part] ||
		    (rank == ranks[part] && unit_ns && unit_ns < columns.of[part].unit_ns)) {
			columns.of[part] = (struct spike_column){ place, unit_ns };
			ranks[part] = rank;
		}
	}
	if (!columns.of[SPIKE_START].place && !columns.of[SPIKE_END].place) {
		columns.of[SPIKE_START] = columns.of[SPIKE_DATE];
		columns.of[SPIKE_DATE].place = 0;
	}
	if (!columns.of[SPIKE_START].place && !columns.of[SPIKE_END].place)
		return false;
	*ret = columns;
	return true;
}

struct record {
	const struct spike_columns *columns;
	const struct stall_clock *clock;
	/* NULL where the file has no such column. */
	char *fields[N_SPIKE_PARTS];
	struct error *error;
};

static bool has(const struct record *record, enum spike_part part)
{
	return record->fields[part] && *record->fields[part];
}

static int read_time(const struct record *record, enum spike_part part, struct stall_time *ret)
{
	const char *field = record->fields[part];
	/* A time of day has its first colon within three characters. */
	bool lacks_date = has(record, SPIKE_DATE) && memchr(field, ':', strnlen(field, 3));
	AUTO(string) text =
		lacks_date ? xasprintf("%s %s", record->fields[SPIKE_DATE], field) : xstrdup(field);

	if (!strchr(text, ':') && strchr(text, '-'))
		return fail(record->error, -EINVAL, "'%.60s' has no time of day", text);
	return stall_time_parse(text, record->clock, record->columns->of[part].unit_ns, ret, record->error)
		       ?: stall_time_check(text, record->clock, ret->ns, record->error);
}

/* Any two of the start, the end and the length give the third. */
static int read_period(const struct record *record, struct spike *spike)
{
	uint64_t unit_ns = record->columns->of[SPIKE_TOOK].unit_ns;
	struct stall_time end;

	if (has(record, SPIKE_TOOK) && !unit_ns && spike_is_number(record->fields[SPIKE_TOOK]))
		return fail(record->error, -EINVAL,
			    "'%.40s' is ambiguous without a unit; add one to the value, or to the heading as "
			    "in latency_us",
			    record->fields[SPIKE_TOOK]);
	if (has(record, SPIKE_TOOK) &&
	    spike_parse_took(record->fields[SPIKE_TOOK], unit_ns, &spike->took_ns, record->error) < 0)
		return -EINVAL;
	if (has(record, SPIKE_START) && read_time(record, SPIKE_START, &spike->time) < 0)
		return -EINVAL;
	if (has(record, SPIKE_START) && (spike->took_ns || !has(record, SPIKE_END)))
		return 0;
	if (!has(record, SPIKE_END))
		return fail(record->error, -EINVAL, "its time is empty");
	if (read_time(record, SPIKE_END, &end) < 0)
		return -EINVAL;
	if (!has(record, SPIKE_START))
		spike->time = (struct stall_time){ end.ns - MIN(end.ns, spike->took_ns), end.step_ns };
	if (end.ns < spike->time.ns)
		return fail(record->error, -EINVAL, "it ends before it starts");
	spike->took_ns = end.ns - spike->time.ns;
	return 0;
}

int spike_from_csv(const char *line, const struct spike_columns *columns, const struct stall_clock *clock,
		   struct spike *ret, struct error *error)
{
	struct record record = { .columns = columns, .clock = clock, .error = error };
	AUTO(string) surplus = csv_field(line, columns->separator, columns->count + 1);
	int r = 0;

	*ret = (struct spike){ .cpu = STALL_NO_CPU };
	/* Such as a decimal comma without quotes, which would shift the columns after it. */
	if (surplus && *surplus && columns->count < COLUMNS_MAX)
		return fail(error, -EINVAL,
			    "it has more fields than the header; quote a value that holds a '%c'",
			    columns->separator);
	for (enum spike_part part = 0; part < N_SPIKE_PARTS; part++)
		record.fields[part] = csv_field(line, columns->separator, columns->of[part].place);
	if (has(&record, SPIKE_CPU))
		r = spike_parse_cpu(record.fields[SPIKE_CPU], &ret->cpu, error);
	r = r ?: read_period(&record, ret);
	FOREACH (field, record.fields)
		free(*field);
	return r;
}
