// SPDX-License-Identifier: GPL-2.0-or-later
/* Features that change a process's page tables behind its back, and so flush the TLB of its CPUs. */
#include "client/doctor/boot_line.h"
#include "client/doctor/checks.h"
#include "client/doctor/history.h"

#define THP_FOLDER "/sys/kernel/mm/transparent_hugepage"
#define NUMA_BALANCING "/proc/sys/kernel/numa_balancing"
#define KSM_RUN "/sys/kernel/mm/ksm/run"

void check_numa_balancing(const struct host_state *host, struct finding *finding)
{
	long long mode;

	if (host_state_read_number(host, finding, NUMA_BALANCING, &mode) && mode) {
		found_problem(finding, "NUMA balancing unmaps pages to see who uses them, which costs page "
				       "faults and TLB flushes.");
		advise(finding, "Run `sysctl kernel.numa_balancing=0`. Memory then stays on its first node.");
		add_fix(finding, FIX_FILE, NUMA_BALANCING, "0");
		fix_also_by_boot(finding, "numa_balancing=disable");
		history_credit(host, finding, "numa-balancing", &host->cpus, NULL);
	}
	found_ok(finding, "NUMA balancing is off.");
}

/* A boot line that says never is stricter than the fix, and stays. */
static const char *thp_at_boot(const struct host_state *host, struct finding *finding)
{
	AUTO(json) line = boot_line_read(host, finding);

	return streq(json_text(line, "transparent_hugepage"), "never") ? "never" : "madvise";
}

void check_thp(const struct host_state *host, struct finding *finding)
{
	AUTO(json) paths = host_state_glob(host, THP_FOLDER "/hugepages-*kB/enabled");
	AUTO(string) commands = NULL;
	bool on_request = false;

	/* A size with a setting of its own ignores the general one. */
	json_push_text(paths, THP_FOLDER "/enabled");
	JSON_FOREACH (item, paths) {
		const char *path = json_object_get_string(item);
		AUTO(string) choices = host_state_read(host, finding, path);

		on_request |= choices && strstr(choices, "[madvise]");
		if (!choices || !strstr(choices, "[always]"))
			continue;
		append(&commands, "%secho madvise > %s", commands ? "; " : "", path);
		add_fix(finding, FIX_FILE, path, "madvise");
		if (streq(path, THP_FOLDER "/enabled"))
			fix_also_by_boot(finding, "transparent_hugepage=%s", thp_at_boot(host, finding));
	}
	if (commands) {
		found_problem(finding,
			      "Transparent huge pages are on for every process: merging and compacting "
			      "them sends TLB flushes and work items.");
		advise(finding, "Run `%s`. Programs that do not ask for huge pages then miss the TLB more.",
		       commands);
		history_credit(host, finding, "thp-collapse", &host->cpus, NULL);
	}
	found_ok(finding, "Transparent huge pages are %s.",
		 on_request ? "only for programs that ask" : "off");
}

void check_ksm(const struct host_state *host, struct finding *finding)
{
	long long run;

	/* 2 is stopped too, after undoing every merge. */
	if (host_state_read_number(host, finding, KSM_RUN, &run) && run == 1) {
		found_problem(finding, "KSM merges pages, which sends TLB flushes and work items.");
		advise(finding, "Run `echo 0 > " KSM_RUN "`. Equal pages then take more memory.");
		add_fix(finding, FIX_FILE, KSM_RUN, "0");
		history_credit(host, finding, "ksm", &host->cpus, NULL);
	}
	found_ok(finding, "KSM is off.");
}
