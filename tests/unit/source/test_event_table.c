// SPDX-License-Identifier: GPL-2.0-or-later
/* The code that reads the event table, given one with over 64 rows and two uses of an event. */
#include "daemon/source/capture/capture.h"
#include "daemon/source/decode/merge.h"
#include "daemon/source/tracefs/filters.h"
#include "tests/unit/support/support.h"

#define FILLERS 100

/* The linker takes these in place of the daemon's. */
const struct event_spec event_specs[] = {
	[0 ... FILLERS - 1] = { "filler", "filler", EVENT_EXIT, .optional = true },
	{ "ipi", "ipi_send_cpu", EVENT_SEND, FEATURE_SENDS, SCOPE_TARGET, .field = { [SLOT_TARGET] = "cpu" },
	  .printed = { "cpu=%T" } },
	{ "ipi", "ipi_send_cpu", EVENT_WORK_END, FEATURE_WORK, SCOPE_RUNNING_CPU,
	  .field = { [SLOT_TOKEN] = "cpu" }, .printed = { "cpu=%k" } },
};
const size_t n_event_specs = ARRAY_SIZE(event_specs);

static void describe(void *text, const struct event *event)
{
	append(text, "%s target %" PRIu64 " token %" PRIu64 ";", event->type == EVENT_SEND ? "send" : "end",
	       event->target, event->token);
}

#define BOTH_USES "send target 3 token 0;end target 0 token 3;"

static bool has_no_more(UNUSED struct stream *stream)
{
	return false;
}

TEST(a_record_gives_an_event_for_each_use)
{
	static const char format[] = "name: ipi_send_cpu\nID: 7\nformat:\n"
				     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
				     "\tfield:unsigned short cpu;\toffset:2;\tsize:2;\tsigned:0;\n\n"
				     "print fmt: \"\"\n";
	/* No record is shorter than the kernel's common fields. */
	static const uint16_t record[4] = { 7, 3 };
	struct tep_handle *formats = must(tep_alloc());
	struct dialect dialect = { 0 };
	AUTO(string) events = NULL;

	assert_int_equal(tep_parse_event(formats, format, strlen(format), "ipi"), 0);
	assert_true(dialect_choose(formats, &dialect));
	assert_true(dialect_has_event(&dialect, &event_specs[FILLERS + 1]));
	assert_false(dialect_has_event(&dialect, &event_specs[FILLERS + 1 - 64]));

	AUTO(decoder) decoder = decoder_new(formats, NULL);
	AUTO(merge) merge = merge_new(decoder);
	struct stream stream = { .advance = has_no_more,
				 .has_record = true,
				 .record = { (const char *)record, sizeof(record) } };

	merge_add(merge, &stream);
	(void)merge_run(merge, UINT64_MAX, SIZE_MAX, (struct event_sink){ describe, &events, NULL });
	assert_string_equal(events, BOTH_USES);
	dialect_clear(&dialect);
	tep_unref(formats);
}

TEST(so_does_a_line_of_text)
{
	AUTO(capture) capture = NULL;
	AUTO(string) events = NULL;
	struct error error;

	put_file("trace", "agent-10 [000] d..1. 5.000000: ipi_send_cpu: cpu=3\n");
	assert_int_equal(capture_open("trace", &capture, &error), 0);
	capture_connect(capture, (struct event_sink){ describe, &events, NULL });
	assert_int_equal(capture_read(capture), UINT64_MAX);
	assert_string_equal(events, BOTH_USES);
}

TEST(the_filter_passes_what_any_use_needs)
{
	struct cpuset watched = cpus_of("2-3");
	struct filter_cpus cpus = { .watched = &watched };
	struct event_use uses[] = { { &event_specs[FILLERS], 0 },
				    { &event_specs[FILLERS + 1], 0 },
				    { event_specs, 0 } };
	AUTO(string) filter = filter_for(uses, 2, &cpus, FILTER_CPU_LIST);
	AUTO(string) trigger = stack_trigger_for(uses, 2, &watched, FILTER_CPU_LIST, 0);

	assert_string_equal(filter, "(cpu & CPUS{2-3}) || (CPU & CPUS{2-3})");
	assert_string_equal(trigger, "stacktrace if (cpu & CPUS{2-3})");
	assert_true(filter_is_needed(uses, 2, &cpus));
	assert_false(filter_is_needed(uses, 3, &cpus));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_record_gives_an_event_for_each_use),
		scratch_test(so_does_a_line_of_text),
		cmocka_unit_test(the_filter_passes_what_any_use_needs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
