// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/ini.h"
#include "common/base/times.h"
#include "daemon/config/config.h"
#include "tests/unit/support/support.h"

static struct config *load(const char *path)
{
	struct config *config = NULL;
	struct error error;

	assert_string_equal(config_load(path, false, 8, &config, &error) < 0 ? error.text : "", "");
	return must(config);
}

static void assert_refused(const char *path, const char *message)
{
	struct config *config = NULL;
	struct error error;

	assert_true(config_load(path, true, 8, &config, &error) < 0);
	assert_null(config);
	assert_contains(error.text, message);
}

TEST(no_file_gives_the_defaults)
{
	static const char *const paths[] = { NULL, "absent.conf" };

	FOREACH (path, paths) {
		AUTO(config) config = load(*path);

		assert_int_equal(config->cpus.mode, CPUS_ISOLATED);
		assert_cpus(&config->isolated, "");
		assert_true(config->stacks && config->cost);
		assert_int_equal(config->user_stacks.count, 0);
		assert_int_equal(config->user_stack_rate, 100);
		assert_int_equal(config->buffer_bytes, 0);
		assert_int_equal(config->max_database_bytes, 512 << 20);
		assert_int_equal(config->retention_ns, 31557600 * NSEC_PER_SEC);
		assert_int_equal(config->n_rules, 6);
	}
}

TEST(the_built_in_rule_spares_only_an_idle_cpu)
{
	AUTO(config) config = load(NULL);
	const struct rule *rule = &config->rules[0];
	struct sender sender = { 0 };

	assert_string_equal(rule->name, "isolated-ipi");
	assert_true(rule->built_in && rule->enabled && rule->ipis_only);
	assert_int_equal(rule->hits, 1);
	assert_true(filter_passes(&rule->filter, &sender));
	sender.field[FIELD_VICTIM] = "d";
	assert_true(filter_passes(&rule->filter, &sender));
	sender.field[FIELD_VICTIM] = "[idle]";
	assert_false(filter_passes(&rule->filter, &sender));
}

TEST(every_daemon_key_in_an_untidy_file)
{
	put_file("c", "\xef\xbb\xbf[DAEMON]\r\n cpus = \"2, 3\"\r\n  Isolated=4-N # "
		      "pods\r\nSTACKS=off\r\nCost=0\r\n"
		      "BufferSize=8M\r\nMaxDatabaseSize=2G\r\nRetention=30d\r\n"
		      "UserStacks=yes\r\nuserstacks = gw*, feed.service\r\nUserStackRate=20");

	AUTO(config) config = load("c");

	assert_int_equal(config->cpus.mode, CPUS_LISTED);
	assert_cpus(&config->cpus.list, "2-3");
	assert_cpus(&config->isolated, "4-7");
	assert_false(config->stacks || config->cost);
	assert_true(globs_match(&config->user_stacks, "gw@1.service"));
	assert_true(globs_match(&config->user_stacks, "feed.service"));
	assert_false(globs_match(&config->user_stacks, "cron.service"));
	assert_int_equal(config->user_stack_rate, 20);
	assert_int_equal(config->buffer_bytes, 8 << 20);
	assert_int_equal(config->max_database_bytes, UINT64_C(2) << 30);
	assert_int_equal(config->retention_ns, 30 * USEC_PER_DAY * NSEC_PER_USEC);
}

TEST(drop_ins_amend_in_the_order_of_their_names)
{
	put_file("c", "[Daemon]\nBufferSize=8M\n[Rule msr]\nFunction=__rdmsr*\n");
	put_file("c.d/20-b.conf", "[rule MSR]\nHits=20\nFunction=__wrmsr*\n[Daemon]\nBufferSize=auto\n");
	put_file("c.d/10-a.conf",
		 "[Rule msr]\nHits=10\n[Rule isolated-ipi]\nEnabled=no\n[Rule stuck-work]\nEnabled=no\n");
	put_file("c.d/30.conf.dpkg-old", "junk");
	put_file("c.d/.hidden.conf", "junk");

	AUTO(config) config = load("c");

	assert_int_equal(config->buffer_bytes, 0);
	assert_int_equal(config->n_rules, 7);
	assert_false(config->rules[0].enabled || config->rules[1].enabled || config->rules[6].built_in);
	assert_int_equal(config->rules[6].hits, 20);
	assert_int_equal(config->rules[6].filter.only[FIELD_FUNCTION].count, 2);
}

TEST(drop_ins_need_no_main_file)
{
	put_file("c.d/a.conf", "[Daemon]\nCPUs=all\n");

	AUTO(config) config = load("c");

	assert_int_equal(config->cpus.mode, CPUS_ALL);
}

TEST(errors_name_the_file_the_line_and_the_cause)
{
	static const char *const cases[][2] = {
		{ "[Daemon]\nStakcs=yes\n", "c:2: [Daemon] has no key 'Stakcs'; the nearest is Stacks" },
		{ "[Daemon]\nUserStacks=yse\n",
		  "c:2: UserStacks: 'yse' is not yes, no or a unit's whole name" },
		{ "[Daemon]\nUserStackRate=0\n", "c:2: UserStackRate: " },
		{ "\n[Deamon]\n", "c:2: there is no section [Deamon]; the nearest is [Daemon]" },
		{ "[Rules a]\n", "c:1: there is no section [Rules]; the nearest is [Rule NAME]" },
		{ "[Daemon a]\n", "c:1: [Daemon] takes no name" },
		{ "[Rule]\n", "c:1: a rule needs a name" },
		{ "[Daemon]\nCPUs=3-2\n", "c:2: CPUs: the CPU range 3-2 runs backwards" },
		{ "[Daemon]\nIsolated=8\n", "c:2: Isolated: there is no CPU 8" },
		{ "[Daemon]\nBufferSize=2G\n", "c:2: BufferSize: '2G' is not from 4K to 1G" },
		{ "[Daemon]\nMaxDatabaseSize=512\n", "c:2: MaxDatabaseSize: '512' is ambiguous" },
		{ "[Daemon]\nRetention=0\n", "c:2: Retention: '0' is shorter" },
		{ "[Daemon]\n[Rule empty]\n", "c:2: the rule empty has no condition" },
		{ "[Rule isolated-ipi]\nHits=\n", "c:1: the rule isolated-ipi has no condition" },
		{ "[Rule isolated_ipi]\nEnabled=no\n", "did you mean the rule isolated-ipi?" },
		{ "[Rule r]\nStolen=50\n", "c:2: Stolen: '50' is ambiguous" },
		{ "[Rule stuck-work]\nEnabled=never\n", "c:2: Enabled: 'never'" },
	};

	FOREACH (c, cases) {
		put_file("c", (*c)[0]);
		assert_refused("c", (*c)[1]);
	}
	/* A section ends with its file. */
	put_file("c", "[Daemon]\n");
	put_file("c.d/a.conf", "Cost=no\n");
	assert_refused("c", "c.d/a.conf:1: Cost= needs a [Section]");
}

TEST(files_that_cannot_be_read)
{
	AUTO(string) large = xasprintf("%*s", INI_FILE_MAX + 1, "");

	put_file("folder/large", large);
	assert_refused("absent", "absent: cannot read it: No such file");
	assert_refused("folder", "folder: cannot read it: Is a directory");
	assert_refused("folder/large", "larger than 1 MiB");
}

TEST(the_limit_on_rules)
{
	AUTO(string) text = NULL;

	for (int i = 6; i < RULES_MAX; i++)
		append(&text, "[Rule r%d]\nHits=1\n", i);
	put_file("c", text);

	AUTO(config) config = load("c");

	assert_int_equal(config->n_rules, RULES_MAX);
	put_file("c.d/a.conf", "[Rule r6]\n[Rule extra]\nHits=1\n");
	assert_refused("c", "c.d/a.conf:2: more than 260 rules");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(no_file_gives_the_defaults),
		scratch_test(the_built_in_rule_spares_only_an_idle_cpu),
		scratch_test(every_daemon_key_in_an_untidy_file),
		scratch_test(drop_ins_amend_in_the_order_of_their_names),
		scratch_test(drop_ins_need_no_main_file),
		scratch_test(errors_name_the_file_the_line_and_the_cause),
		scratch_test(files_that_cannot_be_read),
		scratch_test(the_limit_on_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
