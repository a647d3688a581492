// SPDX-License-Identifier: GPL-2.0-or-later
/* Single values: lists, numbers, times, names, globs and blobs; and ipictl's command line. */
#include "client/cli/command_line.h"
#include "client/stalls/spikes.h"
#include "client/verbs/verbs.h"
#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/machine/cmdline.h"
#include "common/model/histogram.h"
#include "daemon/analysis/owner.h"
#include "tests/fuzz/harness.h"

static struct error error;

static void require_round_trips(const struct cpuset *set)
{
	AUTO(string) list = cpuset_format(set);
	AUTO(string) mask = cpuset_format_mask(set);
	struct cpuset again;

	require(cpuset_parse(list, CPUS_MAX, &again, &error) == 0 && cpuset_equal(set, &again));
	require(cpuset_parse_mask(mask, &again) && cpuset_equal(set, &again));
}

static void cpu_list(char *text, UNUSED size_t size)
{
	static const unsigned int machines[] = { 1, 66, CPUS_MAX };
	struct cpuset set;

	FOREACH (n_cpus, machines)
		if (accepted(cpuset_parse(text, *n_cpus, &set, &error), &error)) {
			require(cpuset_end(&set) <= *n_cpus);
			require_round_trips(&set);
		}
}

static void cpu_mask(char *text, UNUSED size_t size)
{
	struct cpuset set;

	if (cpuset_parse_mask(text, &set))
		require_round_trips(&set);
}

static void kernel_command_line(char *text, size_t size)
{
	size_t count = 0;

	for (char *cursor = text, *name, *value; cmdline_next(&cursor, &name, &value);) {
		require(++count <= size);
		require(name >= text && name + strlen(name) <= text + size);
		require(!value || (value > name && value + strlen(value) <= text + size));
	}
}

static void duration(char *text, UNUSED size_t size)
{
	uint64_t ns, again;

	if (!accepted(parse_duration(text, &ns, &error), &error))
		return;
	require(ns / NSEC_PER_USEC <= USEC_PER_DAY * 366 * 101);
	/* What is shown is rounded, but can be typed in again. */
	if (ns / NSEC_PER_USEC < USEC_PER_DAY * 365 * 99) {
		require(parse_duration(format_duration(ns).text, &again, &error) == 0);
		require(MAX(ns, again) - MIN(ns, again) <= ns / 10);
	}
}

static void moment(char *text, UNUSED size_t size)
{
	/* A capture's clock, and a wall clock. */
	static const uint64_t nows[] = { 450 * USEC_PER_SEC, 1800000000 * USEC_PER_SEC };
	uint64_t usec;

	FOREACH (now, nows)
		if (accepted(parse_time(text, *now, &usec, &error), &error)) {
			require(usec <= INT64_MAX);
			require_printable(format_time(usec, true).text);
		}
}

static void number(char *text, UNUSED size_t size)
{
	uint64_t value;
	bool flag;

	if (accepted(parse_count(text, 1, UINT32_MAX, &value, &error), &error)) {
		AUTO(string) plain = xasprintf("%" PRIu64, value);

		require(value <= UINT32_MAX && streq(plain, text + strspn(text, "0")));
	}
	if (accepted(parse_bytes(text, &value, &error), &error))
		require(value <= INT64_MAX);
	if (accepted(parse_bool(text, &flag, &error), &error))
		require(strlen(text) <= strlen("false"));
}

static void escape(char *text, size_t size)
{
	size_t room = 4 * size + 1;
	AUTO(string) whole = NEW(char, room);
	AUTO(string) twice = NEW(char, room);
	AUTO(string) cut = NEW(char, size / 2 + 1);
	size_t length = text_escape(whole, room, text, size);

	require(length == strlen(whole) && length >= size);
	require_printable(whole);
	text_escape(twice, room, whole, length);
	require(streq(whole, twice));
	text_escape(cut, size / 2 + 1, text, size);
	require_printable(cut);
	require(after_prefix(whole, cut));
}

static void cgroup(char *text, UNUSED size_t size)
{
	AUTO(names) names = names_new(16);
	struct owner owner = owner_from_cgroup(names, text);
	const char *parts[] = { owner.cgroup, owner.unit, owner.pod, owner.container };

	FOREACH (part, parts)
		if (*part) {
			require_printable(*part);
			require(strlen(*part) <= NAME_MAX_BYTES);
		}
}

/* A list of globs, and on the next line a value. */
static void globs(char *text, UNUSED size_t size)
{
	static const enum field tried[] = { FIELD_COMM, FIELD_FUNCTION, FIELD_KIND, FIELD_CGROUP };
	const char *list = strsep(&text, "\n");

	FOREACH (field, tried) {
		struct filter only = { 0 }, ignore = { 0 };
		struct sender sender = { 0 };

		sender.field[*field] = text;
		if (accepted(globs_add(&only.only[*field], *field, list, &error), &error) &&
		    only.only[*field].count) {
			require(only.only[*field].count <= FILTER_GLOBS_MAX);
			require(globs_add(&ignore.ignore[*field], *field, list, &error) == 0);
			require(filter_passes(&only, &sender) != filter_passes(&ignore, &sender));
		}
		filter_clear(&only);
		filter_clear(&ignore);
	}
}

static void histogram_blob(char *text, UNUSED size_t size)
{
	size_t length = from_hex(text);
	AUTO(memory) blob = memcpy(NEW(char, length), text, length);
	struct histograms first = { 0 }, second = { 0 };
	uint8_t encoded[HISTOGRAMS_BLOB_MAX];

	if (histograms_merge(&first, blob, length) == 0) {
		require(histograms_merge(&second, encoded, histograms_encode(&first, encoded)) == 0);
		for (enum measure measure = 0; measure < N_MEASURES; measure++) {
			const struct histogram *a = &first.of[measure], *b = &second.of[measure];
			uint64_t total = 0;

			for (unsigned int bin = 0; bin < HISTOGRAM_BINS; bin++) {
				require(histogram_count(a, bin) == histogram_count(b, bin));
				total += histogram_count(a, bin);
			}
			require(total == a->total && a->max_ns == b->max_ns);
			require(histogram_percentile(a, 500) <= histogram_percentile(a, 999));
			require(a->max_ns < histogram_percentile(a, 1000));
		}
	}
	histograms_clear(&first);
	histograms_clear(&second);
}

/* An argument on each line. They are parsed, never acted on. */
static void ipictl_arguments(char *text, UNUSED size_t size)
{
	char name[] = "ipictl";
	char *argv[32] = { name };
	AUTO(cli_options) options = NULL;
	size_t argc = 1;

	while (text && argc + 1 < ARRAY_SIZE(argv))
		argv[argc++] = strsep(&text, "\n");
	if (accepted(command_line_parse(verb_table, (int)argc, argv, &options, &error), &error))
		require(options->verb || options->help || options->version);
}

/* A file for `ipictl explain --spikes`, on a capture's clock and on the wall clock. */
static void spikes_file(char *text, size_t size)
{
	static const struct source_times sources[] = {
		{ 450 * USEC_PER_SEC, 0 }, { 1800000000 * USEC_PER_SEC, 1799999550 * USEC_PER_SEC }
	};
	char cpus[] = "2-3";
	AUTO(string) path = scratch_path("spikes");
	const struct cli_options options = { .cpu = cpus, .spikes = path };

	scratch_write("spikes", text, size);
	FOREACH (source, sources) {
		AUTO(spikes) spikes = NULL;
		int r = spikes_read(&options, source, &spikes, &error);

		require(r >= 0 || after_prefix(error.text, path));
		if (!accepted(r, &error))
			continue;
		require(spikes->count > 0 && spikes->step_ns > 0 && spikes->step_ns <= NSEC_PER_SEC);
		for (const struct stall *stall = spikes->stalls; stall < spikes->stalls + spikes->count;
		     stall++)
			require(stall->at_ns <= INT64_MAX && stall->took_ns <= INT64_MAX &&
				stall->cpu <= STALL_NO_CPU);
	}
}

const struct parser parsers[] = {
	{ "cpus", cpu_list },
	{ "mask", cpu_mask },
	{ "cmdline", kernel_command_line },
	{ "duration", duration },
	{ "time", moment },
	{ "number", number },
	{ "escape", escape },
	{ "cgroup", cgroup },
	{ "globs", globs },
	{ "histogram", histogram_blob },
	{ "ipictl", ipictl_arguments },
	{ "spikes", spikes_file },
	{ 0 },
};
