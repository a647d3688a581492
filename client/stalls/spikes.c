// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/stalls/spikes.h"

#include <ctype.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/stalls/spike_line.h"
#include "client/stalls/spike_words.h"
#include "common/base/text.h"
#include "common/base/text_file.h"

#define SPIKES_MAX 10000
#define SPIKES_FILE_BYTES (16 << 20)
#define TITLE_LINES_MAX 10

DEFINE_AUTO(text_file, text_file_free);

struct reader {
	const struct cli_options *options;
	const struct source_times *source;
	struct spikes *spikes;
	/* Its separator is 0 unless the file is CSV. */
	struct spike_columns columns;
	size_t n_titles;
	struct error *error;
};

void spikes_free(struct spikes *spikes)
{
	free(spikes ? spikes->stalls : NULL);
	free(spikes);
}

static int add(struct reader *reader, const struct spike *spike)
{
	struct spikes *spikes = reader->spikes;

	if (spikes->count == SPIKES_MAX)
		return fail(reader->error, -EINVAL,
			    "there are more than %d stalls; split the file, or keep the longest", SPIKES_MAX);
	spikes->stalls = grow(spikes->stalls, spikes->count, sizeof(*spikes->stalls));
	spikes->stalls[spikes->count++] =
		(struct stall){ spike->time.ns, spike->took_ns ?: reader->options->took_ns, spike->cpu };
	/* The finest, as a program may leave out the zeros at the end of some. */
	spikes->step_ns = MIN(spikes->step_ns, spike->time.step_ns);
	return 0;
}

/* cyclictest deals its threads to the CPUs of its -a in turn, and reads the monotonic clock by default. */
static int add_from_cyclictest(struct reader *reader, struct spike *spike)
{
	struct spikes *spikes = reader->spikes;
	struct cpuset cpus;

	if (!reader->options->cpu || cpuset_parse(reader->options->cpu, CPUS_MAX, &cpus, reader->error) < 0 ||
	    cpuset_has(&cpus, CPUS_MAX - 1))
		return fail(reader->error, -EINVAL,
			    "cyclictest numbers its threads, not their CPUs; give --cpu the numbers that its "
			    "-a had");

	unsigned int turn = spike->cpu % cpuset_count(&cpus);

	spikes->from_cyclictest = true;
	for (spike->cpu = cpuset_next(&cpus, 0); turn > 0; turn--)
		spike->cpu = cpuset_next(&cpus, spike->cpu + 1);
	if (!reader->options->clock && !spikes->count && stall_time_is_since_boot(spike->time.ns))
		(void)stall_clock_find("monotonic", reader->source, &spikes->clock, reader->error);
	return stall_time_check("TS", &spikes->clock, spike->time.ns, reader->error) ?: add(reader, spike);
}

/* Whether it has a count or a fraction that is long enough to be part of a stall's time. */
static bool may_hold_time(const char *line)
{
	for (const char *c = line; (c = strpbrk(c, DIGITS)); c += strspn(c, DIGITS))
		if (strspn(c, DIGITS) >= (c > line && strchr(".,", c[-1]) ? 3 : 6))
			return true;
	return isdigit((unsigned char)*line);
}

/* Under a header, that makes it a row, even if its time cannot be read. */
static bool has_number_field(const char *line, char separator)
{
	for (const char *c = line; separator && (c = strchr(c, separator)); c++)
		if (isdigit((unsigned char)c[1]))
			return true;
	return false;
}

/* Above the first stall there can be a title and a header. A title can look like a header too. */
static bool take_preamble(struct reader *reader, const char *line)
{
	if (reader->spikes->count || may_hold_time(line) || has_number_field(line, reader->columns.separator))
		return false;
	if (strpbrk(line, ",;\t|") || !strchr(line, ' ') || strchr(line, '('))
		(void)spike_columns_parse(line, &reader->columns);
	return reader->n_titles++ < TITLE_LINES_MAX;
}

/* A row of CSV that starts with a spreadsheet's #REF! or ##### is a stall without a time, and no comment. */
static bool is_comment(const struct reader *reader, const char *line)
{
	size_t length = strspn(line, "#ABCDEFGHIJKLMNOPQRSTUVWXYZ0/!?");

	return *line == '#' && !(reader->columns.separator && line[length] == reader->columns.separator);
}

static int read_line(struct reader *reader, const char *line)
{
	const struct stall_clock *clock = &reader->spikes->clock;
	struct spike spike;
	int r;

	/* A spreadsheet saves an empty row as its separators. */
	if (!line[strspn(line, ",;\" \t")] || is_comment(reader, line) || spike_is_cyclictest_status(line))
		return 0;
	if (spike_from_cyclictest(line, &spike))
		return add_from_cyclictest(reader, &spike);
	if (reader->columns.separator)
		r = spike_from_csv(line, &reader->columns, clock, &spike, reader->error);
	else
		r = spike_from_text(line, clock, &spike, reader->error);
	if (r == 0)
		return add(reader, &spike);
	return take_preamble(reader, line) ? 0 : r;
}

/* A log that was saved from a terminal has them. */
static void strip_colours(char *line)
{
	char *to = line;

	for (const char *from = line; *from;) {
		const char *code = after_prefix(from, "\033[");
		const char *end = code ? code + strspn(code, DIGITS ";") : NULL;

		if (end && *end == 'm')
			from = end + 1;
		else
			*to++ = *from++;
	}
	*to = '\0';
}

static int read_lines(struct reader *reader, struct text_file *file, const char *name)
{
	char *line;

	for (size_t number = 1; (line = text_file_next(file)); number++) {
		/* Excel and older editors write the micro sign as this one byte. */
		for (char *micro = line; (micro = strstr(micro, "\xb5s")); micro++)
			if (micro == line || micro[-1] != '\xc2')
				*micro = 'u';
		strip_colours(line);
		if (read_line(reader, text_trim(line)) < 0)
			return fail_within(reader->error, -EINVAL, "%s: line %zu", name, number);
	}
	if (text_file_failure(file))
		return fail(reader->error, -EIO, "cannot read %s: %s", name,
			    strerror(text_file_failure(file)));
	if (!reader->spikes->count)
		return fail(reader->error, -EINVAL,
			    "%s has no stall in it; a line is TIME [DURATION] [CPU], such as "
			    "'@1798271396.467859 40us'",
			    name);
	return 0;
}

/* A copy, as a pipe cannot be read by position. */
static int copy_text(FILE *from, const char *name, struct text_file **ret, struct error *error)
{
	AUTO(memory) bytes = NEW(char, SPIKES_FILE_BYTES + 1);
	size_t size = from ? fread(bytes, 1, SPIKES_FILE_BYTES + 1, from) : 0;

	if (!from || ferror(from))
		return fail(error, -EIO, "cannot read %s: %m", name);
	if (size > SPIKES_FILE_BYTES)
		return fail(error, -EINVAL,
			    "%s is larger than %d MiB; pick the stalls out of it, as with grep", name,
			    SPIKES_FILE_BYTES >> 20);

	int fd = memfd_create("spikes", MFD_CLOEXEC);

	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size) {
		error_format(error, "cannot keep a copy of %s: %m", name);
		close_fd(&fd);
		return -EIO;
	}
	*ret = text_file_new(fd, size);
	return 0;
}

static int read_spikes_file(struct reader *reader, const char *path)
{
	bool is_input = streq(path, "-");
	const char *name = is_input ? "standard input" : path;
	AUTO(file) file = is_input ? NULL : fopen(path, "re");
	AUTO(text_file) text = NULL;

	return copy_text(is_input ? stdin : file, name, &text, reader->error)
		       ?: read_lines(reader, text, name);
}

static int read_one(struct reader *reader, const char *at)
{
	const struct stall_clock *clock = &reader->spikes->clock;
	struct spike spike = { .cpu = STALL_NO_CPU };

	if (stall_time_parse(at, clock, 0, &spike.time, reader->error) < 0 ||
	    stall_time_check(at, clock, spike.time.ns, reader->error) < 0)
		return fail_within(reader->error, -EINVAL, "--at");
	return add(reader, &spike);
}

int spikes_read(const struct cli_options *options, const struct source_times *source, struct spikes **ret,
		struct error *error)
{
	AUTO(spikes) spikes = NEW(struct spikes, 1);
	struct reader reader = { .options = options, .source = source, .spikes = spikes, .error = error };
	int r = stall_clock_find(options->clock, source, &spikes->clock, error);

	if (r < 0)
		return r;
	spikes->step_ns = UINT64_MAX;
	r = options->at ? read_one(&reader, options->at) : read_spikes_file(&reader, options->spikes);
	if (r < 0)
		return r;
	*ret = TAKE(spikes);
	return 0;
}
