// SPDX-License-Identifier: GPL-2.0-or-later
/* The order in which the two instances' events come, when the sink takes some of them early. */
#include <event-parse.h>

#include "daemon/source/decode/merge.h"
#include "tests/unit/support/support.h"

#define N_STREAMS 6
#define RECORDS 2000
#define STEP_NS 1000

/* The first two streams are the first instance's. Each stream has its number for a CPU. */
static struct feed {
	struct stream stream;
	uint64_t times_ns[RECORDS];
	size_t read, handled;
} feeds[N_STREAMS];

static uint64_t taken_early, latest_ns;

static bool advance(struct stream *stream)
{
	struct feed *feed = (struct feed *)stream;

	if (feed->read == RECORDS)
		return false;
	stream->time_ns = feed->times_ns[feed->read++];
	return true;
}

static void assert_handled_before(uint64_t time_ns, bool local_too)
{
	FOREACH (feed, feeds)
		if (feed->handled < RECORDS && (local_too || feed->stream.class == CLASS_SENT))
			assert_true(feed->times_ns[feed->handled] >= time_ns);
}

static void note(const struct event *event)
{
	struct feed *feed = &feeds[event->cpu];

	assert_int_equal(event->time_ns, feed->times_ns[feed->handled++]);
	latest_ns = MAX(latest_ns, event->time_ns);
}

static void handle(UNUSED void *context, const struct event *event)
{
	assert_handled_before(event->time_ns, true);
	note(event);
	if (!event_type_is_local(event->type))
		assert_int_equal(event->time_ns, latest_ns);
}

static bool handle_early(UNUSED void *context, const struct event *event)
{
	assert_true(event_type_is_local(event->type));
	assert_handled_before(event->time_ns, false);
	if (random_below(10) == 0)
		return false;
	taken_early++;
	note(event);
	return true;
}

static void add_format(struct tep_handle *formats, const char *system, const char *name, int id)
{
	AUTO(string) text = xasprintf("name: %s\nID: %d\nformat:\n"
				      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
				      "\tfield:unsigned short vec;\toffset:2;\tsize:2;\tsigned:0;\n\n"
				      "print fmt: \"\"\n",
				      name, id);

	assert_int_equal(tep_parse_event(formats, text, strlen(text), system), 0);
}

TEST(an_early_event_passes_only_local_events_of_other_cpus)
{
	static const uint16_t records[N_CLASSES][4] = { [CLASS_SENT] = { 7, 0 }, [CLASS_LOCAL] = { 8, 0 } };
	struct tep_handle *formats = must(tep_alloc());

	add_format(formats, "sched", "sched_process_exit", 7);
	add_format(formats, "irq", "softirq_raise", 8);

	AUTO(decoder) decoder = decoder_new(formats, NULL);
	AUTO(merge) merge = merge_new(decoder);
	uint64_t end_ns = 0;

	merge_keep_noise_apart(merge);
	for (unsigned int cpu = 0; cpu < N_STREAMS; cpu++) {
		enum hit_class class = cpu < 2 ? CLASS_SENT : CLASS_LOCAL;
		uint64_t time_ns = 0;

		FOREACH (time, feeds[cpu].times_ns)
			*time = time_ns += random_below(class == CLASS_SENT ? 200 : 20);
		end_ns = MAX(end_ns, time_ns + 1);
		feeds[cpu].stream =
			(struct stream){ .advance = advance,
					 .cpu = cpu,
					 .buffer = class,
					 .class = class,
					 .record = { (const char *)records[class], sizeof(records[class]) } };
		merge_add(merge, &feeds[cpu].stream);
	}
	for (uint64_t reached_ns = 0, watermark_ns = 0; reached_ns < end_ns;) {
		watermark_ns += random_below(STEP_NS);
		reached_ns = merge_run(merge, watermark_ns, random_below(500),
				       (struct event_sink){ handle, NULL, handle_early });
		assert_handled_before(reached_ns, true);
		assert_true(latest_ns < MAX(watermark_ns, 1));
	}
	FOREACH (feed, feeds)
		assert_int_equal(feed->handled, RECORDS);
	assert_int_in_range(taken_early, RECORDS, (N_STREAMS - 2) * RECORDS);
	tep_unref(formats);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_early_event_passes_only_local_events_of_other_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
