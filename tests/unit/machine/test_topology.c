// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/watched_cpus.h"
#include "tests/unit/support/support.h"

#define CPU "sys/devices/system/cpu/"
#define CGROUP "sys/fs/cgroup/"
#define KUBELET "var/lib/kubelet/cpu_manager_state"

static struct topology read_machine(const struct topology *previous, const char *expected_warning)
{
	struct topology topology;
	struct error warning, error;

	put_file(CPU "possible", "0-15\n");
	put_file(CPU "online", "0-5,8-11\n");
	assert_int_equal(topology_read(".", previous, &topology, &warning, &error), 0);
	if (expected_warning)
		assert_contains(warning.text, expected_warning);
	else
		assert_string_equal(warning.text, "");
	return topology;
}

static void assert_source(enum isolation_source source, const char *list)
{
	struct topology topology = read_machine(NULL, NULL);

	for (enum isolation_source each = 0; each < N_ISOLATION_SOURCES; each++)
		assert_cpus(&topology.isolated_by[each], each == source ? list : "");
}

static void put_cpuset(const char *name, const char *type, const char *cpus, const char *controllers)
{
	const char *files[][2] = { { "cpuset.cpus.partition", type },
				   { "cpuset.cpus.effective", cpus },
				   { "cgroup.subtree_control", controllers } };

	FOREACH (file, files) {
		AUTO(string) path = xasprintf(CGROUP "%s/%s", name, (*file)[0]);

		put_file(path, (*file)[1]);
	}
}

TEST(a_machine_without_sysfs_is_an_error)
{
	struct topology topology;
	struct error warning, error;

	assert_int_equal(topology_read(".", NULL, &topology, &warning, &error), -ENOENT);
	assert_contains(error.text, "cpu/possible");
}

TEST(sysfs)
{
	put_file(CPU "isolated", "2-3\n");
	put_file(CPU "nohz_full", "          (null)\n");
	assert_source(ISOLATED_BY_ISOLCPUS, "2-3");
	put_file(CPU "isolated", "\n");
	put_file(CPU "nohz_full", "4,6\n");
	assert_source(ISOLATED_BY_NOHZ_FULL, "4,6");
}

TEST(the_kernel_command_line)
{
	static const char *const cases[][2] = {
		{ "ro isolcpus=2-3 quiet\n", "2-3" },
		{ "isolcpus=nohz,domain,managed_irq,2-3\n", "2-3" },
		{ "isolcpus=new_flag,2,5", "2,5" },
		{ "isolcpus=4-N", "4-15" },
		{ "isolcpus=N", "15" },
		{ "isolcpus=0-255:2/8", "0-1,8-9" },
		{ "isolcpus=2,14-63", "2,14-15" },
		{ "isolcpus=2,32-N", "2" },
		{ "isolcpus=\"2,3\"", "2-3" },
		{ "isolcpus=2  isolcpus=5", "2,5" },
		{ "isolcpus isolcpus=", "" },
		{ "tuned.isolcpus=2 x=\"a isolcpus=3\" -- isolcpus=4", "" },
	};

	FOREACH (c, cases) {
		put_file("proc/cmdline", (*c)[0]);
		assert_source(ISOLATED_BY_ISOLCPUS, (*c)[1]);
	}
}

TEST(only_valid_isolated_partitions_count)
{
	put_file(CGROUP "cgroup.subtree_control", "cpuset cpu memory\n");
	put_cpuset("rt", "isolated\n", "2\n", "\n");
	put_cpuset("broken", "isolated invalid (Cpu list in cpuset.cpus not exclusive)\n", "3\n", "\n");
	put_cpuset("balanced", "root\n", "4\n", "\n");
	put_cpuset("pods", "member\n", "0-15\n", "cpuset\n");
	put_cpuset("pods/dpdk", "isolated\n", "8-9\n", "\n");
	put_cpuset("plain", "member\n", "0-15\n", "cpu memory\n");
	put_cpuset("plain/never-visited", "isolated\n", "10\n", "\n");
	assert_source(ISOLATED_BY_CPUSET, "2,8-9");
}

TEST(the_cgroup_walk_is_bounded)
{
	AUTO(string) name = xstrdup(".");

	for (int depth = 0; depth < 40; depth++) {
		put_cpuset(name, "member\n", "0\n", "cpuset\n");
		append(&name, "/a");
	}
	read_machine(NULL, "more than 32 levels");
}

TEST(both_kubelet_checkpoints)
{
	static const char *const cases[][2] = {
		{ "{\"defaultCpuSet\":\"0-1\",\"entries\":{\"c1\":\"2-3\",\"c2\":\"8\"},\"checksum\":1}",
		  "2-3,8" },
		{ "{\"defaultCpuSet\":\"0-1\",\"entries\":{\"p1\":{\"a\":\"2\",\"b\":\"4\"},\"p2\":{\"a\":"
		  "\"9\"}}}",
		  "2,4,9" },
		{ "{\"policyName\":\"none\",\"defaultCpuSet\":\"\"}", "" },
		{ "{\"entries\":null}", "" },
	};

	FOREACH (c, cases) {
		put_file(KUBELET, (*c)[0]);
		assert_source(ISOLATED_BY_KUBELET, (*c)[1]);
	}
}

TEST(a_damaged_source_keeps_its_cpus_and_a_removed_one_does_not)
{
	static const char *const damaged[] = { "{\"entries\":{\"p", "[]", "{\"entries\":[1]}",
					       "{\"entries\":{\"c\":\"x\"}}" };

	put_file(KUBELET, "{\"entries\":{\"c\":\"2-3\"}}");

	struct topology before = read_machine(NULL, NULL), after;

	put_file(CPU "nohz_full", "5\n");
	FOREACH (text, damaged) {
		put_file(KUBELET, *text);
		after = read_machine(&before, "cpu_manager_state");
		assert_cpus(&after.isolated_by[ISOLATED_BY_KUBELET], "2-3");
		assert_cpus(&after.isolated_by[ISOLATED_BY_NOHZ_FULL], "5");
	}

	AUTO(string) huge = xasprintf("{}%*s", 4 << 20, "");

	put_file(KUBELET, huge);
	after = read_machine(&before, "cpu_manager_state: File too large");
	assert_cpus(&after.isolated_by[ISOLATED_BY_KUBELET], "2-3");
	assert_int_equal(remove(KUBELET), 0);
	after = read_machine(&before, NULL);
	assert_cpus(&after.isolated_by[ISOLATED_BY_KUBELET], "");
}

TEST(the_config_decides_what_is_watched)
{
	struct topology topology = read_machine(NULL, NULL);
	struct config config = { .cpus.mode = CPUS_ISOLATED };

	assert_cpus(&topology.online, "0-5,8-11");
	topology_apply_config(&topology, &config);
	assert_cpus(&topology.watched, "0-15");

	topology.isolated_by[ISOLATED_BY_NOHZ_FULL] = cpus_of("2");
	config.isolated = cpus_of("6");
	topology_apply_config(&topology, &config);
	assert_cpus(&topology.isolated, "2,6");
	assert_cpus(&topology.watched, "2,6");

	config = (struct config){ .cpus = { CPUS_LISTED, cpus_of("1,99") } };
	topology_apply_config(&topology, &config);
	assert_cpus(&topology.isolated, "2");
	assert_cpus(&topology.watched, "1");

	config.cpus.mode = CPUS_ALL;
	topology_apply_config(&topology, &config);
	assert_cpus(&topology.watched, "0-15");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_machine_without_sysfs_is_an_error),
		scratch_test(sysfs),
		scratch_test(the_kernel_command_line),
		scratch_test(only_valid_isolated_partitions_count),
		scratch_test(the_cgroup_walk_is_bounded),
		scratch_test(both_kubelet_checkpoints),
		scratch_test(a_damaged_source_keeps_its_cpus_and_a_removed_one_does_not),
		scratch_test(the_config_decides_what_is_watched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
