// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/vcpus.h"
#include "common/model/series.h"
#include "common/model/workload.h"
#include "daemon/analysis/vcpus.h"
#include "daemon/host/pod_names.h"
#include "daemon/host/vm_names.h"
#include "tests/unit/support/support.h"

#define UID "0f3a5c1e-7b2d-4e8f-9a6b-1c2d3e4f5a6b"
#define ID "5d41402abc4b2a76b9719d911017c5925d41402abc4b2a76b9719d911017c592"

/* A blank stands for the NUL after an argument. */
static void check_command(const char *command, const char *expected)
{
	AUTO(string) arguments = xstrdup(command);
	char name[VM_NAME_BYTES];

	for (char *blank = arguments; (blank = strchr(blank, ' '));)
		*blank++ = '\0';
	assert_int_equal(vm_name_in_arguments(arguments, strlen(command), name), *expected != '\0');
	assert_string_equal(name, expected);
}

TEST(a_command_line_names_its_machine)
{
	check_command("qemu -name web1 -m 1G", "web1");
	check_command("qemu --name web1,process=qemu:web1", "web1");
	check_command("qemu -name guest=web_1,debug-threads=on -S", "web_1");
	check_command("qemu -name debug-threads=on,guest=a,,b", "a,b");
	check_command("qemu -name first -name second", "second");
	check_command("qemu -name debug-threads=on", "");
	check_command("qemu -m 1G -name", "");
}

TEST(a_cgroup_names_its_machine)
{
	static const char *const cases[][2] = {
		{ "/machine.slice/machine-qemu\\x2d12\\x2dweb\\x2d1.scope/libvirt/vcpu0", "web-1" },
		{ "/machine.slice/machine-build.example.scope", "build.example" },
		{ "/machine/qemu-3-db.libvirt-qemu/vcpu1", "db" },
		{ "/machine.slice/libpod-" ID ".scope", "-" },
		{ "/machine.slice/machine-.scope", "-" },
		{ "/system.slice/qemu.service", "-" },
	};
	AUTO(names) names = names_new(16);

	FOREACH (each, cases)
		assert_string_equal(vm_name_in_cgroup(names, (*each)[0]) ?: "-", (*each)[1]);
}

TEST(a_thread_names_its_virtual_cpu)
{
	assert_int_equal(vcpu_number_in_name("CPU 12/KVM"), 12);
	assert_int_equal(vcpu_number_in_name("fc_vcpu 0"), 0);
	assert_int_equal(vcpu_number_in_name("CPU 0/TCG"), -1);
	assert_int_equal(vcpu_number_in_name("vcpu"), -1);
	assert_int_equal(vcpu_number_in_name("vcpu99999999999"), -1);
}

TEST(the_kubelets_entries_name_pods_and_containers)
{
	AUTO(pod_names) names = pod_names_new();

	pod_names_learn(names, "lost+found");
	pod_names_learn(names, "a_b_c_" UID);
	assert_null(pod_names_find(names, UID, ID).pod_name);

	pod_names_learn(names, "kube-system_dns.v2-0_" UID);
	/* As the kubelet cuts a long one. */
	pod_names_learn(names, "dns.v2-0_kube-system_side-car-5d41402abc4b2a76b9.log");

	struct pod_facts facts = pod_names_find(names, UID, ID);

	assert_string_equal(facts.namespace_name, "kube-system");
	assert_string_equal(facts.pod_name, "dns.v2-0");
	assert_string_equal(facts.container_name, "side-car");
	assert_null(pod_names_find(names, UID, "0" ID).container_name);
	assert_null(pod_names_find(names, UID, NULL).container_name);
}

TEST(a_workload_is_its_pods_name_less_what_a_controller_adds)
{
	static const char *const cases[][2] = {
		{ "node-agent-7d9c5b6f48-x2k4p", "node-agent" },
		{ "node-agent-x2k4p", "node-agent" },
		{ "du-0", "du" },
		{ "backup-29471040-b7xqz", "backup" },
		{ "etcd-node1", "etcd-node1" },
		{ "nginx", "nginx" },
	};

	FOREACH (each, cases) {
		AUTO(string) workload = workload_of_pod((*each)[0]);

		assert_string_equal(workload, (*each)[1]);
	}
}

TEST(workloads_past_the_limit_are_folded)
{
	AUTO(series_set) set = series_set_new();

	for (int i = 0; i < 1000; i++) {
		AUTO(string) name = xasprintf("a%dx", i);
		struct sender sender = { .field = { [FIELD_NAMESPACE] = name, [FIELD_POD_NAME] = name } };
		size_t index = series_place_workload(set, 2, &sender);

		assert_string_equal(series_all(set)[index].workload,
				    i < WORKLOADS_PER_CPU_MAX ? name : NAME_OTHER);
	}
	assert_int_equal(series_count(set), 2 * WORKLOADS_PER_CPU_MAX + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_command_line_names_its_machine),
		cmocka_unit_test(a_cgroup_names_its_machine),
		cmocka_unit_test(a_thread_names_its_virtual_cpu),
		cmocka_unit_test(the_kubelets_entries_name_pods_and_containers),
		cmocka_unit_test(a_workload_is_its_pods_name_less_what_a_controller_adds),
		cmocka_unit_test(workloads_past_the_limit_are_folded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
