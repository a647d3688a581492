// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/owner.h"
#include "tests/unit/support/support.h"

#define UID "0f3a5c1e-7b2d-4e8f-9a6b-1c2d3e4f5a6b"
#define SLICE_UID "0f3a5c1e_7b2d_4e8f_9a6b_1c2d3e4f5a6b"
#define STATIC_UID "9b1f0c2d3e4f5a6b7c8d9e0f1a2b3c4d"
#define ID "5d41402abc4b2a76b9719d911017c5925d41402abc4b2a76b9719d911017c592"
#define BURSTABLE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" SLICE_UID ".slice"

/* "-" is none. */
static void check(const char *path, const char *unit, const char *pod, const char *container)
{
	AUTO(names) names = names_new(16);
	struct owner owner = owner_from_cgroup(names, path);
	AUTO(string) expected = xasprintf("%s: %s %s %s", path, unit, pod, container);
	AUTO(string) found = xasprintf("%s: %s %s %s", owner.cgroup, owner.unit ?: "-", owner.pod ?: "-",
				       owner.container ?: "-");

	assert_string_equal(found, expected);
}

TEST(systemd_units)
{
	check("/system.slice/foo.service", "foo.service", "-", "-");
	check("/system.slice/foo.service/workers/inner.scope", "foo.service", "-", "-");
	check("/system.slice/system-foo.slice/foo@bar.service", "foo@bar.service", "-", "-");
	check("/user.slice/user-1000.slice/session-3.scope", "session-3.scope", "-", "-");
	check("/user.slice/user-1000.slice/user@1000.service/app.slice/a.service", "user@1000.service", "-",
	      "-");
	check("/init.scope", "init.scope", "-", "-");
	check("/machine.slice/machine-qemu\\x2d1\\x2dname.scope/libvirt/vcpu0",
	      "machine-qemu\\x2d1\\x2dname.scope", "-", "-");
	/* systemd shields a name that could be taken for a controller's file. */
	check("/system.slice/_cpu.service", "cpu.service", "-", "-");
}

TEST(paths_without_a_unit)
{
	check("/", "-", "-", "-");
	check("/system.slice", "-", "-", "-");
	check("/mine/foo.service", "-", "-", "-");
	check("/system.slice/.service", "-", "-", "-");
}

TEST(pods_with_the_systemd_driver)
{
	check(BURSTABLE "/crio-" ID ".scope", "crio-" ID ".scope", UID, ID);
	check(BURSTABLE "/crio-" ID ".scope/container", "crio-" ID ".scope", UID, ID);
	check(BURSTABLE "/cri-containerd-" ID ".scope", "cri-containerd-" ID ".scope", UID, ID);
	check(BURSTABLE "/crio-conmon-" ID ".scope", "crio-conmon-" ID ".scope", UID, "-");
	check(BURSTABLE, "-", UID, "-");
	check("/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" ID ".scope", "crio-" ID ".scope", UID,
	      ID);
	check("/kubepods.slice/kubepods-pod" STATIC_UID ".slice/docker-" ID ".scope", "docker-" ID ".scope",
	      STATIC_UID, ID);
	check("/kubepods.slice/kubepods-burstable.slice", "-", "-", "-");
}

TEST(pods_with_the_cgroupfs_driver)
{
	check("/kubepods/burstable/pod" UID "/" ID, "-", UID, ID);
	check("/kubepods/pod" UID "/" ID, "-", UID, ID);
	check("/kubepods/besteffort/pod" UID "/crio-" ID, "-", UID, ID);
	check("/system.slice/containerd.service/kubepods-burstable-pod" SLICE_UID ".slice:cri-containerd:" ID,
	      "containerd.service", UID, ID);
	check("/kubepods-pod" SLICE_UID ".slice:cri-containerd:" ID, "-", UID, ID);
}

TEST(containers_outside_pods)
{
	check("/docker/" ID, "-", "-", ID);
	check("/system.slice/docker-" ID ".scope", "docker-" ID ".scope", "-", ID);
	check("/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", "-", ID);
	check("/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "-", "-");
}

TEST(lookalikes_are_no_pod_or_container)
{
	check("/system.slice/docker.service", "docker.service", "-", "-");
	check("/system.slice/docker-cafe.scope", "docker-cafe.scope", "-", "-");
	check("/system.slice/podman.service", "podman.service", "-", "-");
	check("/jobs/" ID, "-", "-", "-");
	check("/jobs/pod" UID, "-", "-", "-");
	check("/kubepods/podcast", "-", "-", "-");
}

TEST(a_path_is_escaped)
{
	AUTO(names) names = names_new(16);
	struct owner owner = owner_from_cgroup(names, "/a\x1b\xff.service");

	assert_string_equal(owner.cgroup, "/a\\x1b\\xff.service");
	assert_string_equal(owner.unit, "a\\x1b\\xff.service");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(systemd_units),
		cmocka_unit_test(paths_without_a_unit),
		cmocka_unit_test(pods_with_the_systemd_driver),
		cmocka_unit_test(pods_with_the_cgroupfs_driver),
		cmocka_unit_test(containers_outside_pods),
		cmocka_unit_test(lookalikes_are_no_pod_or_container),
		cmocka_unit_test(a_path_is_escaped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
