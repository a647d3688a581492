// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>

#include "common/query/conditions.h"
#include "common/query/remedies.h"
#include "common/query/trace_instances.h"
#include "daemon/config/causes.h"
#include "tests/unit/support/support.h"

#define TRACEFS "sys/kernel/tracing"
#define MADVISE "madvise in libc.so.6;"
#define TWO_REMEDIES                                                                                         \
	"{ 'remedies': [ { 'name': 'first', 'text': 'One.', 'in_force': [ 'one is 1' ] },"                   \
	"{ 'name': 'second', 'text': 'Two.', 'if': [ 'two exists' ], 'in_force': [ 'two is 1' ] } ] }"

static struct sender sender;
static struct cpuset hit_cpus, housekeeping;
static struct culprit culprit = { .sender = &sender, .cpus = &hit_cpus, .housekeeping = &housekeeping };

static int set_up(UNUSED void **state)
{
	hit_cpus = cpus_of("2-3");
	housekeeping = cpus_of("0-1");
	return 0;
}

static enum truth holds(const char *condition)
{
	AUTO(json) conditions = json_new_array();

	json_push_text(conditions, "%s", condition);
	return conditions_hold(conditions, &culprit);
}

static void assert_chosen(const char *entry_text, bool is_live, const char *expected)
{
	AUTO(json) entry = json_tokener_parse(entry_text);
	AUTO(string) text = remedies_choose(entry, &culprit, is_live);

	assert_string_equal(text, expected);
}

TEST(each_verb_reads_its_kind_of_file)
{
	static const struct {
		const char *condition;
		enum truth truth;
	} cases[] = {
		{ "number is 0", TRUTH_NO },
		{ "number is 1?", TRUTH_YES },
		{ "choice is madvise", TRUTH_YES },
		{ "choice is always", TRUTH_NO },
		{ "words has tsc=*", TRUTH_YES },
		{ "words has tsc", TRUTH_NO },
		{ "list lists-any", TRUTH_YES },
		{ "list lists-all", TRUTH_NO },
		{ "unset lists-any", TRUTH_NO },
		{ "choice lists-any", TRUTH_UNKNOWN },
		{ "number masks-any", TRUTH_NO },
		{ "cpu*/mask masks-any", TRUTH_YES },
		{ "cpu{cpu}/mask is 8", TRUTH_YES },
		{ "cpu{cpu}/mask is 1", TRUTH_NO },
		{ "missing is *", TRUTH_NO },
		{ "not missing exists", TRUTH_YES },
		{ "not cpu2 is 1", TRUTH_UNKNOWN },
		{ "cpu2 is 1 or number exists", TRUTH_YES },
		{ "cpu2 is 1 or missing exists", TRUTH_UNKNOWN },
		{ "not irq/{irq} exists", TRUTH_UNKNOWN },
		{ "long has *", TRUTH_UNKNOWN },
		{ "number is", TRUTH_UNKNOWN },
	};
	AUTO(string) long_text = xasprintf("%09000d", 0);

	put_file("number", "12\n");
	put_file("choice", "always [madvise] never\n");
	put_file("words", "ro\ttsc=reliable\n");
	put_file("list", "0,3\n");
	put_file("unset", "(null)\n");
	put_file("cpu1/mask", "1\n");
	put_file("cpu2/mask", "0\n");
	put_file("cpu3/mask", "8\n");
	put_file("long", long_text);
	FOREACH (known, cases)
		assert_string_equal(holds(known->condition) == known->truth ? "" : known->condition, "");
}

TEST(what_is_in_force_or_does_not_apply_is_not_offered)
{
	put_file("one", "0\n");
	assert_chosen(TWO_REMEDIES, true, "One.");
	put_file("two", "0\n");
	assert_chosen(TWO_REMEDIES, true, "(1) One. (2) Two.");
	put_file("one", "1\n");
	assert_chosen(TWO_REMEDIES, true, "Two. Already in force: first.");
	put_file("two", "1\n");
	assert_chosen(TWO_REMEDIES, true,
		      "Already in force: first, second. These hits may be from before that. No other remedy "
		      "is known.");
	assert_chosen("{ 'remedies': [ { 'name': 'n', 'text': 'T.', 'if': [ 'one is 0' ] } ] }", true,
		      "None is known for this machine's set-up.");
}

TEST(what_cannot_be_known_is_said)
{
	assert_int_equal(mkdir("one", 0700), 0);
	assert_chosen(TWO_REMEDIES, true,
		      "One. Whether this applies, or is in force already, is unknown for: first.");
	put_file("two", "1\n");
	assert_chosen(
		TWO_REMEDIES, false,
		"(1) One. (2) Two. What is in force already is unknown, as this answer is from a file.");
}

/* The labels of the remedies that the shipped catalogue offers. */
static void assert_offers(const char *cause, const char *user_stack, const char *expected)
{
	AUTO(causes) causes = NULL;
	struct culprit with_stack = culprit;
	struct error error;

	assert_int_equal(causes_load(NULL, &causes, &error), 0);
	with_stack.user_stack = user_stack;

	AUTO(json) catalogue = causes_describe(causes);
	AUTO(string) text = remedies_choose(json_get(catalogue, cause), &with_stack, false);
	AUTO(string) labels = xstrdup("");

	for (const char *at = text; (at = strstr(at, "For "));) {
		at += strlen("For ");
		append(&labels, "%.*s;", (int)strcspn(at, ":"), at);
	}
	assert_string_equal(labels, expected);
}

TEST(the_user_stack_chooses_the_allocator)
{
	static const char all[] = "glibc;jemalloc;tcmalloc;a JVM;the program's own calls;";
	static const char *const cases[][2] = {
		{ MADVISE "0x95a3c in libc.so.6;__libc_free in libc.so.6;rotate in gw at gw.c:7", "glibc;" },
		{ MADVISE "heap_trim in libc-2.28.so at arena.c:650;0x11 in gw", "glibc;" },
		{ MADVISE "cfree in libc.so.6;os::free(void*) in libjvm.so", "glibc;" },
		{ MADVISE "0x7a1 in libjemalloc.so.2;free in libjemalloc.so.2;main in gw", "jemalloc;" },
		{ MADVISE "_rjem_je_pages_purge_forced in gw at pages.c:1", "jemalloc;" },
		{ MADVISE "TCMalloc_SystemRelease(void*, unsigned long) in libtcmalloc_minimal.so.4",
		  "tcmalloc;" },
		{ "mmap in libc.so.6;os::pd_uncommit_memory(char*) in libjvm.so at os.cpp:9", "a JVM;" },
		{ MADVISE "pool_free in gw;main in gw;0x2724a in libc.so.6", "the program's own calls;" },
		{ "runtime.madvise in server", "the program's own calls;" },
		{ MADVISE "0x95a3c in libc.so.6;rotate in gw", all },
		{ "madvise in libc.so.6", all },
		{ "munmap in gw;free in gw;rotate in gw", all },
		{ MADVISE "on_alarm in gw;[signal];free in libc.so.6;main in gw",
		  "the program's own calls;" },
		{ "", all },
		{ NULL, all },
	};

	FOREACH (known, cases) {
		assert_offers("tlb-madvise", (*known)[0], (*known)[1]);
		assert_offers("tlb-munmap", (*known)[0], (*known)[1]);
	}
	assert_offers("membarrier", "syscall in libc.so.6;synchronize_rcu in liburcu.so.8", "");
}

static void put_instance(const char *folder, const char *on, const char *mask, const char *events)
{
	const char *const files[][2] = { { "tracing_on", on },
					 { "tracing_cpumask", mask },
					 { "set_event", events },
					 { "current_tracer", "nop\n" } };

	FOREACH (file, files) {
		AUTO(string) path = xasprintf("%s/%s", folder, (*file)[0]);

		put_file(path, (*file)[1]);
	}
}

static void assert_tracing_is(const char *expected)
{
	AUTO(json) tracers = trace_instances_on(".", &hit_cpus);
	struct culprit reader = culprit;

	reader.tracers = tracers;

	AUTO(string) text = placeholders_fill("{housekeeping_mask} {tracing}", &reader);

	assert_string_equal(text, expected);
}

TEST(the_trace_instance_is_named_if_only_one_records_there)
{
	put_instance(TRACEFS, "1\n", "f\n", "");
	put_instance(TRACEFS "/instances/ipid", "1\n", "f\n", "ipi:ipi_send_cpu\n");
	put_instance(TRACEFS "/instances/off", "0\n", "f\n", "sched:sched_switch\n");
	put_instance(TRACEFS "/instances/elsewhere", "1\n", "3\n", "sched:sched_switch\n");
	assert_tracing_is("3 INSTANCE");
	put_instance(TRACEFS "/instances/a $(b)", "1\n", "4\n", "sched:sched_switch\n");
	assert_tracing_is("3 './" TRACEFS "/instances/a $(b)'");
	put_file(TRACEFS "/current_tracer", "function\n");
	assert_tracing_is("3 INSTANCE");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_verb_reads_its_kind_of_file),
		scratch_test(what_is_in_force_or_does_not_apply_is_not_offered),
		scratch_test(what_cannot_be_known_is_said),
		cmocka_unit_test(the_user_stack_chooses_the_allocator),
		scratch_test(the_trace_instance_is_named_if_only_one_records_there),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
