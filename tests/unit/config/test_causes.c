// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/cause_match.h"
#include "daemon/config/causes.h"
#include "tests/unit/support/support.h"

#define TEXTS "Explanation=e\nRemedy=r\n"
#define MUNMAP_STACK "flush_tlb_mm_range;tlb_finish_mmu;vms_clear_ptes;do_vmi_align_munmap;__vm_munmap"

#define assert_cause(causes, id, ...)                                                                        \
	assert_string_equal(causes_match((causes), &(struct evidence){ __VA_ARGS__ }), (id))

static struct causes *load(const char *site_file)
{
	struct causes *causes = NULL;
	struct error error = { "" };

	if (site_file)
		put_file("d/site.conf", site_file);
	(void)causes_load(site_file ? "d" : NULL, &causes, &error);
	assert_string_equal(error.text, "");
	return causes;
}

static void assert_refused(const char *site_file, const char *message)
{
	AUTO(causes) causes = NULL;
	struct error error;

	put_file("d/site.conf", site_file);
	assert_int_equal(causes_load("d", &causes, &error), -EINVAL);
	assert_null(causes);
	assert_contains(error.text, message);
}

TEST(the_stack_tells_causes_of_one_function_apart)
{
	static const struct {
		const char *id, *function, *stack;
	} cases[] = {
		{ "tlb-munmap", "flush_tlb_func", MUNMAP_STACK },
		{ "tlb-munmap", "flush_tlb_func", "unmap_region;do_mas_align_munmap;__do_sys_brk" },
		{ "tlb-mremap", "flush_tlb_func", "do_vmi_align_munmap;__do_sys_mremap" },
		{ "compaction", "flush_tlb_func",
		  "arch_tlbbatch_flush;migrate_pages;compact_zone;kcompactd" },
		{ "page-migration", "flush_tlb_func", "arch_tlbbatch_flush;migrate_pages;do_mbind" },
		{ "numa-balancing", "flush_tlb_func", "migrate_pages;migrate_misplaced_folio;do_numa_page" },
		{ "thp-collapse", "flush_tlb_func", "collapse_huge_page;madvise_collapse;do_madvise" },
		{ "static-key", "do_sync_core", "text_poke_bp_batch;arch_jump_label_transform_apply" },
		{ "static-key", "do_nothing", "kick_all_cpus_sync;arch_jump_label_transform_apply" },
		{ "kfence-toggle", "do_sync_core", "arch_jump_label_transform_apply;toggle_allocation_gate" },
		{ "bpf-attach", "do_sync_core", "ftrace_replace_code;ftrace_startup;bpf_trampoline_update" },
		{ "tick-kick-irq", "nohz_full_kick_func", "add_timer_on;handle_irq_event" },
		{ "tick-kick-task", "nohz_full_kick_func", "enqueue_task;try_to_wake_up;handle_irq_event" },
		{ "tick-kick-timer", "nohz_full_kick_func", "wake_up_nohz_cpu;__mod_timer;sk_reset_timer" },
		{ "tick-kick-task", "nohz_full_kick_func", "enqueue_task_fair;ttwu_do_activate" },
		{ "tick-kick", "nohz_full_kick_func", "tick_nohz_dep_set_signal;update_rlimit_cpu" },
		{ "kernel-page-attr", "do_kernel_range_flush", "__purge_vmap_area_lazy;set_memory_ro" },
		{ "vmalloc-purge", "do_flush_tlb_all", "__purge_vmap_area_lazy;drain_vmap_area_work" },
	};
	AUTO(causes) causes = load(NULL);

	FOREACH (known, cases)
		assert_cause(causes, known->id, .function = known->function, .stack = known->stack);
}

TEST(without_a_telling_frame_a_hit_gets_the_general_cause)
{
	static const char *const cases[][2] = {
		{ "user-tlb-flush", "flush_tlb_func" },     { "text-patch", "do_sync_core" },
		{ "kernel-tlb-flush", "do_flush_tlb_all" }, { "kernel-page-attr", "__cpa_flush_tlb" },
		{ "msr-read", "__rdmsr_on_cpu" },           { "msr-write", "__wrmsr_safe_on_cpu" },
		{ "remote-wakeup", "sched_ttwu_pending" },  { "reschedule", "reschedule" },
		{ "tick-kick", "nohz_full_kick_func" },     { "run-on-cpu", "smp_call_on_cpu_callback" },
		{ CAUSE_UNKNOWN, "some_driver_function" },  { CAUSE_UNKNOWN, NULL },
	};
	static const char *const stacks[] = { NULL, "", ";;", "not__vm_munmap;__vm_munmap_not" };
	AUTO(causes) causes = load(NULL);

	FOREACH (known, cases)
		FOREACH (stack, stacks)
			assert_cause(causes, (*known)[0], .function = (*known)[1], .stack = *stack);
}

TEST(the_callsite_and_via_count_as_frames)
{
	AUTO(causes) causes = load(NULL);

	assert_cause(causes, "net-timestamp-key", .function = "do_sync_core", .via = "netstamp_clear");
	assert_cause(causes, "kvm-kick", .function = "reschedule", .callsite = "kvm_vcpu_kick");
	assert_cause(causes, CAUSE_UNKNOWN, .function = "other", .via = "netstamp_clear");
}

TEST(the_callsite_stands_in_for_an_unknown_function)
{
	AUTO(causes) causes = load(NULL);

	assert_cause(causes, "msr-read", .callsite = "rdmsr_safe_on_cpu");
	assert_cause(causes, "timer-wakeup", .callsite = "ttwu_queue_wakelist", .stack = "hrtimer_wakeup");
	assert_cause(causes, "tlb-munmap", .callsite = "on_each_cpu_cond_mask", .stack = MUNMAP_STACK);
	assert_cause(causes, "tick-kick-task", .callsite = "irq_work_queue",
		     .stack = "arch_irq_work_raise;irq_work_queue;tick_nohz_dep_set_cpu;ttwu_do_activate");
	assert_cause(causes, "printk", .callsite = "irq_work_queue",
		     .stack = "arch_irq_work_raise;irq_work_queue;__wake_up_klogd;vprintk_emit");
	assert_cause(causes, CAUSE_UNKNOWN, .callsite = "irq_work_queue");
	assert_cause(causes, CAUSE_UNKNOWN, .callsite = "on_each_cpu_cond_mask");
	assert_cause(causes, CAUSE_UNKNOWN, .stack = "a;b;c;d;an_interrupt;" MUNMAP_STACK);
	assert_cause(causes, CAUSE_UNKNOWN, .function = "other", .callsite = "rdmsr_safe_on_cpu");
}

TEST(a_site_adds_replaces_and_drops_remedies)
{
	AUTO(causes) causes = load("[Remedy tlb-munmap glibc]\nText=Ask\nText=Ann.\nIf=not /sys/a is 1\n"
				   "[Remedy tlb-munmap jemalloc]\nEnabled=no\n"
				   "[Remedy ksm our way]\nText=t\n[Cause ksm]\nRemedy=r\n"
				   "[Cause new]\nFunctions=f\nExplanation=e\n[Remedy new only]\nText=t\n");
	AUTO(json) all = causes_describe(causes);
	json_object *munmap = json_get(json_get(all, "tlb-munmap"), "remedies");
	json_object *ksm = json_get(json_get(all, "ksm"), "remedies");

	assert_string_equal(json_text(json_object_array_get_idx(munmap, 0), "text"), "Ask Ann.");
	assert_string_equal(json_text(json_object_array_get_idx(munmap, 1), "name"), "tcmalloc");
	assert_int_equal(json_length(ksm), 1);
	assert_string_equal(json_text(json_object_array_get_idx(ksm, 0), "name"), "our way");
}

TEST(only_the_switching_of_events_is_put_down_to_the_start)
{
	AUTO(causes) causes = load(NULL);

	assert_cause(causes, "ipid-start", .function = "do_sync_core", .own = true);
	assert_cause(causes, "ipid-start", .function = "do_sync_core", .stack = "jump_label_update",
		     .own = true);
	assert_cause(causes, "remote-wakeup", .function = "sched_ttwu_pending", .own = true);
	assert_cause(causes, "tlb-munmap", .function = "flush_tlb_func", .stack = MUNMAP_STACK, .own = true);
}

TEST(every_shipped_remedy_states_its_price)
{
	AUTO(causes) causes = load(NULL);
	AUTO(json) all = causes_describe(causes);

	assert_true(json_object_object_length(all) >= 40);
	json_object_object_foreach (all, id, entry) {
		assert_string_equal(strstr(json_text(entry, "remedy") ?: "price", "price") ? "" : id, "");
		JSON_FOREACH (remedy, json_get(entry, "remedies"))
			assert_string_equal(strstr(json_text(remedy, "text"), "price") ? "" : id, "");
		/* Reading it would itself queue work on every CPU. */
		assert_null(strstr(json_serialize(json_get(entry, "settings")), "stat_refresh"));
	}
}

TEST(a_site_comes_first_among_equally_specific_causes)
{
	AUTO(causes) causes = load("[Cause any-flush]\nFunctions=flush_tlb_*\n" TEXTS
				   "[Cause driver]\nFunctions=*\nFrames=acme_*\n" TEXTS);

	assert_cause(causes, "any-flush", .function = "flush_tlb_func");
	assert_cause(causes, "tlb-munmap", .function = "flush_tlb_func", .stack = MUNMAP_STACK);
	assert_cause(causes, "driver", .function = "flush_tlb_func", .stack = MUNMAP_STACK ";acme_ioctl");
}

TEST(files_are_read_in_order_and_others_are_left_alone)
{
	put_file("d/10-a.conf", "[Cause first]\nFunctions=f\n" TEXTS);
	put_file("d/site.conf.bak", "nonsense");
	put_file("d/.hidden.conf", "nonsense");

	AUTO(causes) causes = load("[Cause second]\nFunctions=f g\n" TEXTS "[Cause first]\nFunctions=h\n");
	AUTO(causes) without = NULL;
	struct error error;

	assert_cause(causes, "first", .function = "f");
	assert_cause(causes, "second", .function = "g");
	assert_cause(causes, "first", .function = "h");
	assert_int_equal(causes_load("missing", &without, &error), 0);
	assert_cause(without, "membarrier", .function = "ipi_mb");
}

TEST(a_site_amends_a_shipped_cause)
{
	AUTO(causes) causes = load("[Cause ksm]\nFrames=\nFrames=mine\nRemedy=Ask\nRemedy=Ann.\n"
				   "Settings=\nSettings=/proc/a, /sys/b\n"
				   "[Cause tlb-munmap]\nEnabled=no\n"
				   "[Cause new]\nFunctions=f\nExplanation=\x1b[2J\nRemedy=r\n");
	AUTO(json) all = causes_describe(causes);
	json_object *ksm = json_get(all, "ksm"), *settings = json_get(ksm, "settings");

	assert_cause(causes, "ksm", .function = "flush_tlb_func", .stack = "mine");
	assert_cause(causes, "user-tlb-flush", .function = "flush_tlb_func", .stack = "ksm_scan_thread");
	assert_cause(causes, "user-tlb-flush", .function = "flush_tlb_func", .stack = MUNMAP_STACK);
	assert_non_null(json_get(all, "tlb-munmap"));
	assert_string_equal(json_text(ksm, "remedy"), "Ask Ann.");
	assert_int_equal(json_length(json_get(ksm, "remedies")), 0);
	assert_contains(json_text(ksm, "explanation"), "ksmd");
	assert_int_equal(json_length(settings), 2);
	assert_string_equal(json_object_get_string(json_object_array_get_idx(settings, 1)), "/sys/b");
	assert_string_equal(json_text(json_get(all, "new"), "step"), "new");
	assert_string_equal(json_text(json_get(all, "new"), "explanation"), "\\x1b[2J");
}

TEST(errors_name_the_file_the_line_and_the_fault)
{
	static const char *const cases[][2] = {
		{ "[Rule a]\n", "d/site.conf:1: there is no section [Rule]" },
		{ "\n[Cause]\n", "d/site.conf:2: '' is not an id" },
		{ "[Cause Two words]\n", ":1: 'Two words' is not an id" },
		{ "[Cause -]\n", ":1: '-' is not an id" },
		{ "[Cause unknown]\n", ":1: the id unknown is for" },
		{ "[Cause ksm]\n[Cause ksm]\n", ":2: the cause ksm is already on line 1" },
		{ "[Cause a]\nFunction=f\n", ":2: a cause has no key 'Function'; did you mean Functions?" },
		{ "[Cause a]\nOwn=perhaps\n", ":2: Own: " },
		{ "[Cause a]\nRemedy=\n", ":2: Remedy: the text is empty" },
		{ "[Cause a]\nSettings=/etc/fstab\n", ":2: Settings: '/etc/fstab' is not a plain path" },
		{ "[Cause a]\nSettings=/proc/../etc\n", ":2: Settings: '/proc/../etc' is not a plain path" },
		{ "[Cause a]\nFunctions=f\nRemedy=r\n", "d/site.conf:1: the cause a needs Explanation=" },
		{ "[Cause a]\nFunctions=f\nExplanation=e\n", ":1: the cause a needs Remedy=" },
		{ "[Cause msr-raed]\nRemedy=r\n", "needs Functions=; did you mean the cause msr-read?" },
		{ "[Remedy kms a]\n",
		  ":1: no cause 'kms' comes before this [Remedy CAUSE NAME]; did you mean ksm?" },
		{ "[Remedy ksm]\n", ":1: write [Remedy CAUSE NAME]" },
		{ "[Remedy ksm a]\n", "d/site.conf:1: the remedy 'a' needs Text=" },
		{ "[Remedy ksm a]\n[Remedy ksm a]\n", ":2: the remedy 'a' is already on line 1" },
		{ "[Remedy ksm a]\nRemedy=r\n", ":2: a remedy has no key 'Remedy'" },
		{ "[Remedy ksm a]\nIf=/sys/a = 1\n", ":2: If: write a file and then exists, is," },
		{ "[Remedy ksm a]\nIf=/sys/a is\n", ":2: If: a value must follow 'is'" },
		{ "[Remedy ksm a]\nIf=/sys/a is 1 and\n", ":2: If: only 'or' can follow a test" },
		{ "[Remedy ksm a]\nInForce=/sys/a is 1 or /etc/b exists\n",
		  ":2: InForce: '/etc/b' is not a plain path" },
		{ "[Cause ksm]\nFunctions=\n", "d/site.conf:1: the cause ksm needs Functions=" },
	};

	FOREACH (bad, cases)
		assert_refused((*bad)[0], (*bad)[1]);
}

TEST(limits_are_exact)
{
	static const struct {
		const char *format, *message;
		int limit;
	} lengths[] = {
		{ "[Cause %0*d]\nFunctions=f\n" TEXTS, "1 to 48", 48 },
		{ "[Cause ksm]\nStep=%0*d\n", "longer than 60", 60 },
		{ "[Cause ksm]\nRemedy=a\nRemedy=%0*d\n", "longer than 2000", 2000 - 2 },
		{ "[Cause ksm]\nSettings=/sys/%0*d\n", "at most 255", 255 - 5 },
		{ "[Remedy ksm %0*d]\nText=t\n", "1 to 60", 60 },
		{ "[Remedy ksm a]\nText=%0*d\n", "longer than 600", 600 },
		{ "[Remedy ksm a]\nText=t\nIf=/sys/a is %0*d\n", "longer than 1024", 1024 - 10 },
	};

	FOREACH (length, lengths) {
		AUTO(string) fits = xasprintf(length->format, length->limit, 0);
		AUTO(string) too_long = xasprintf(length->format, length->limit + 1, 0);

		causes_free(load(fits));
		assert_refused(too_long, length->message);
	}

	AUTO(causes) shipped = load(NULL);
	AUTO(json) described = causes_describe(shipped);
	AUTO(string) many = NULL;
	AUTO(string) files = xstrdup("[Cause ksm]\nSettings=\n");

	for (int i = json_object_object_length(described); i < 1024; i++)
		append(&many, "[Cause c%d]\nFunctions=f\n" TEXTS, i);
	causes_free(load(many));
	append(&many, "[Cause last]\n");
	assert_refused(many, "more than 1024 causes");

	for (int i = 0; i < 16; i++)
		append(&files, "Settings=/sys/%d\n", i);
	causes_free(load(files));
	append(&files, "Settings=/sys/last\n");
	assert_refused(files, ":19: Settings: more than 16 files");

	AUTO(string) remedies = NULL;

	for (int i = 0; i < 8; i++)
		append(&remedies, "[Remedy printk %d]\nText=t\n", i);
	for (int i = 0; i < 8; i++)
		append(&remedies, "If=/sys/%d exists\n", i);
	causes_free(load(remedies));

	AUTO(string) ninth_remedy = xasprintf("%s[Remedy printk last]\n", remedies);
	AUTO(string) ninth_condition = xasprintf("%sIf=/sys/last exists\n", remedies);

	assert_refused(ninth_remedy, "8 remedies at most");
	assert_refused(ninth_condition, "more than 8 conditions");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_stack_tells_causes_of_one_function_apart),
		cmocka_unit_test(without_a_telling_frame_a_hit_gets_the_general_cause),
		cmocka_unit_test(the_callsite_and_via_count_as_frames),
		cmocka_unit_test(the_callsite_stands_in_for_an_unknown_function),
		scratch_test(a_site_adds_replaces_and_drops_remedies),
		cmocka_unit_test(only_the_switching_of_events_is_put_down_to_the_start),
		cmocka_unit_test(every_shipped_remedy_states_its_price),
		scratch_test(a_site_comes_first_among_equally_specific_causes),
		scratch_test(files_are_read_in_order_and_others_are_left_alone),
		scratch_test(a_site_amends_a_shipped_cause),
		scratch_test(errors_name_the_file_the_line_and_the_fault),
		scratch_test(limits_are_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
