// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/container.h"
#include "common/machine/interrupts.h"
#include "tests/unit/support/support.h"

#define CGROUP "sys/fs/cgroup/"

static void assert_resolves(const char *cgroup_root, const char *path, const char *expected)
{
	AUTO(string) resolved = container_resolve_cgroup(cgroup_root, path);

	assert_string_equal(resolved, expected);
}

TEST(a_cgroup_is_resolved_from_the_root_of_the_namespace)
{
	assert_resolves("/pods/a/c1", "/", "/pods/a/c1");
	assert_resolves("/pods/a/c1", "/inner", "/pods/a/c1/inner");
	assert_resolves("/pods/a/c1", "/..", "/pods/a");
	assert_resolves("/pods/a/c1", "/../../b/c2", "/pods/b/c2");
	assert_resolves("/pods/a/c1", "/../../..", "/");
	assert_resolves("/pods/a/c1", "/../../../system.slice/x.service", "/system.slice/x.service");
	assert_resolves("/pods/a/c1", "/../..dots", "/pods/a/..dots");
	assert_resolves("", "/", "/");
	assert_resolves("", "/init.scope", "/init.scope");
}

TEST(a_cgroup_that_cannot_be_placed_is_unknown)
{
	assert_resolves("/pods", "/../../x.service", "");
	assert_resolves("/pods", "", "");
}

static void assert_cgroup_root(const char *expected)
{
	AUTO(string) found = NULL;
	struct error error;

	assert_int_equal(container_find_cgroup_root(".", 70, &found, &error), 0);
	assert_string_equal(found, expected);
}

static void assert_no_cgroup_root(const char *advice)
{
	AUTO(string) found = NULL;
	struct error error;

	assert_int_equal(container_find_cgroup_root(".", 70, &found, &error), -EXDEV);
	assert_contains(error.text, advice);
}

TEST(the_root_is_the_cgroup_at_its_depth_that_has_the_process)
{
	put_file("proc/2/cgroup", "0::/\n");
	put_file("proc/70/cgroup", "0::/system.slice/ipid.service\n");
	assert_cgroup_root("");

	put_file("proc/2/cgroup", "0::/../..\n");
	put_file("proc/70/cgroup", "0::/\n");
	put_file(CGROUP "pods/a/cgroup.procs", "7\n700\n");
	put_file(CGROUP "pods/b/cgroup.procs", "69\n70\n");
	assert_cgroup_root("/pods/b");

	put_file("proc/70/cgroup", "0::/inner\n");
	put_file(CGROUP "pods/c/inner/cgroup.procs", "70\n");
	assert_cgroup_root("/pods/c");
}

TEST(a_root_that_cannot_be_found_is_refused)
{
	put_file("proc/2/cgroup", "0::/../..\n");
	put_file("proc/70/cgroup", "0::/\n");
	put_file(CGROUP "cgroup.procs", "70\n");
	assert_no_cgroup_root("mount the host's /sys/fs/cgroup");

	put_file("proc/2/cgroup", "1:name=systemd:/../..\n0::/../..\n");
	put_file(CGROUP "cpu/docker/cgroup.procs", "70\n");
	assert_no_cgroup_root("pods; give it the host's with --cgroupns=host");
}

TEST(masked_interrupts_are_read_where_the_host_s_are_mounted)
{
	put_file("proc/interrupts", "");
	assert_null(interrupts_read_text("."));
	put_file("." INTERRUPTS_IN_CONTAINER, "CPU0\n");

	AUTO(string) text = interrupts_read_text(".");

	assert_string_equal(text, "CPU0\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_cgroup_is_resolved_from_the_root_of_the_namespace),
		scratch_test(a_cgroup_that_cannot_be_placed_is_unknown),
		scratch_test(the_root_is_the_cgroup_at_its_depth_that_has_the_process),
		scratch_test(a_root_that_cannot_be_found_is_refused),
		scratch_test(masked_interrupts_are_read_where_the_host_s_are_mounted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
