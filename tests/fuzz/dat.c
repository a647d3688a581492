// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace.dat, from opening the file to its last event, and an event's format alone. */
#include "daemon/source/capture/capture.h"
#include "daemon/source/capture/dat/formats.h"
#include "tests/fuzz/harness.h"

/* A compressed chunk of a few bytes can hold a million events, which would only slow the search. */
#define READS_MAX 2

static void handle(void *context, const struct event *event)
{
	struct capture *capture = context;
	struct host host = capture_host(capture);
	struct task_facts facts = { 0 };
	const char *function = host.find_symbol(host.context, event->function);

	require(event->cpu < capture_cpus(capture));
	require(event->time_ns <= capture_last_ns(capture));
	require(!function || !strchr(function, '\n'));
	if (host.describe_task(host.context, event->tid, &facts))
		require(*facts.comm && memchr(facts.comm, '\0', sizeof(facts.comm)));
}

static void require_named(int code, const char *path, struct error *error)
{
	if (code < 0) {
		require(after_prefix(error->text, path));
		require_printable(error->text);
	}
}

static void read_dat(char *text, size_t size)
{
	AUTO(string) path = scratch_path("trace.dat");
	AUTO(capture) capture = NULL;
	AUTO(json) notes = json_new_array();
	struct error error = { "" };

	/* Anything else is read as text, which has a target of its own. */
	if (!after_prefix(text, "\x17\x08\x44tracing"))
		return;
	scratch_write("trace.dat", text, size);
	require_named(capture_open(path, &capture, &error), path, &error);
	if (!capture)
		return;
	capture_connect(capture, (struct event_sink){ handle, capture, NULL });
	for (int reads = 1; capture_read(capture) != UINT64_MAX; reads++)
		if (reads == READS_MAX)
			return;
	for (unsigned int cpu = 0; cpu < capture_cpus(capture); cpu++)
		require(capture_count_missing(capture, cpu) <= INT64_MAX);
	require_named(capture_conclude(capture, false, notes, &error), path, &error);
	require_printable_json(notes);
}

/* libtraceevent has to take all of what passes the checks, as its error paths are the unsafe ones. */
static void read_format(char *text, UNUSED size_t size)
{
	struct dat_formats formats = { .handle = must(tep_alloc()) };

	if (dat_formats_add(&formats, "ftrace", text) && tep_get_events_count(formats.handle) > 0) {
		const struct tep_event *event = tep_get_first_event(formats.handle);

		require(!((unsigned int)event->flags & TEP_EVENT_FL_FAILED));
		require(event->format.nr_common + event->format.nr_fields == (int)formats.n_fields);
	}
	tep_free(formats.handle);
}

const struct parser parsers[] = { { "file", read_dat }, { "format", read_format }, { 0 } };
