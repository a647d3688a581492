// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/vcpus.h"

#include <sched.h>
#include <unistd.h>

#include "common/machine/proc_ids.h"

#define NUMBER_DIGITS_MAX 4
#define SMALL_FILE_MAX 256

int vcpu_number_in_name(const char *comm)
{
	/* QEMU, Firecracker, crosvm, kvmtool and Cloud Hypervisor. */
	static const struct {
		const char *before, *after;
	} forms[] = { { "CPU ", "/KVM" },
		      { "fc_vcpu ", "" },
		      { "crosvm_vcpu", "" },
		      { "kvm-vcpu-", "" },
		      { "vcpu", "" } };

	FOREACH (form, forms) {
		const char *number = after_prefix(comm, form->before);
		size_t digits = number ? strspn(number, "0123456789") : 0;

		if (digits && digits <= NUMBER_DIGITS_MAX && streq(number + digits, form->after))
			return (int)strtol(number, NULL, 10);
	}
	return -1;
}

/* Each virtual machine holds the vendor's module. Of a KVM that is built in, only a search can tell. */
static bool may_have_vms(void)
{
	static const char *const modules[] = { "kvm_intel", "kvm_amd" };

	if (access("/sys/class/misc/kvm", F_OK) < 0)
		return false;
	FOREACH (module, modules) {
		AUTO(string) path = xasprintf("/sys/module/%s/refcnt", *module);
		AUTO(string) users = read_file(path, SMALL_FILE_MAX);

		if (users)
			return *users != '0';
	}
	return true;
}

/* Far cheaper than reading a file of the thread's. */
static bool find_only_cpu(uint32_t tid, unsigned int *ret)
{
	cpu_set_t mask[CPUS_MAX / CPU_SETSIZE];

	if (sched_getaffinity((pid_t)tid, sizeof(mask), mask) < 0 || CPU_COUNT_S(sizeof(mask), mask) != 1)
		return false;
	for (*ret = 0; !CPU_ISSET_S(*ret, sizeof(mask), mask);)
		++*ret;
	return true;
}

static void add_if_pinned_vcpu(void *cpus, uint32_t tid)
{
	unsigned int cpu;

	if (!find_only_cpu(tid, &cpu) || cpuset_has(cpus, cpu))
		return;

	AUTO(string) path = xasprintf("/proc/%u/comm", tid);
	AUTO(string) comm = read_file(path, SMALL_FILE_MAX);

	if (!comm)
		return;
	comm[strcspn(comm, "\n")] = '\0';
	if (vcpu_number_in_name(comm) >= 0)
		cpuset_add(cpus, cpu);
}

struct cpuset vcpus_find_pinned(void)
{
	struct cpuset cpus = { 0 };

	if (may_have_vms())
		proc_visit_threads(add_if_pinned_vcpu, &cpus);
	return cpus;
}
