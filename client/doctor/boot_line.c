// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/boot_line.h"

#include <ctype.h>

#include "common/machine/cmdline.h"

/* A line is pasted into a shell's or tuned's file, where any other character could mean something. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_,.:/-"

static bool is_isolation_list(const char *name)
{
	return streq(name, "isolcpus") || streq(name, "nohz_full") || streq(name, "rcu_nocbs");
}

/* Those that a fix can set. */
static bool is_of_interest(const char *name)
{
	static const char *const others[] = { "irqaffinity",
					      "workqueue.unbound_cpus",
					      "transparent_hugepage",
					      "numa_balancing",
					      "rcupdate.rcu_normal",
					      "psi",
					      "sysctl.kernel.watchdog_cpumask",
					      "sysctl.kernel.sched_rt_runtime_us",
					      "sysctl.net.core.rps_default_mask" };

	FOREACH (other, others)
		if (streq(*other, name))
			return true;
	return is_isolation_list(name);
}

json_object *boot_line_read(const struct host_state *host, struct finding *finding)
{
	AUTO(string) text = host_state_read(host, finding, "/proc/cmdline");
	json_object *line = json_new_object();

	for (char *cursor = text, *name, *value; text && cmdline_next(&cursor, &name, &value);) {
		/* The kernel takes - for _ in a name. */
		for (char *dash; (dash = strchr(name, '-'));)
			*dash = '_';
		if (!is_of_interest(name) || (value && value[strspn(value, PLAIN_CHARACTERS)]))
			continue;

		/* isolcpus= can be given once for each flag. */
		const char *earlier = is_isolation_list(name) ? json_text(line, name) : NULL;
		AUTO(string) both = earlier ? xasprintf("%s,%s", earlier, value ?: "") : NULL;

		json_set_text(line, name, both ?: value);
	}
	return line;
}

struct isolation_list {
	/* An object with a key for each flag. */
	json_object *flags;
	struct cpuset cpus;
};

static void add_items(const struct host_state *host, const char *value, struct isolation_list *list)
{
	AUTO(string) copy = xstrdup(value ?: "");

	for (char *rest = copy; rest;) {
		const char *item = strsep(&rest, ",");
		struct cpuset cpus = { 0 };
		struct error error;

		/* A list may have been written for a larger machine. */
		if (cpuset_parse(item, cpuset_end(&host->topology.possible), &cpus, &error) < 0)
			(void)cpuset_parse(item, CPUS_MAX, &cpus, &error);
		cpuset_join(&list->cpus, &cpus);
		if (list->flags && cpuset_is_empty(&cpus) && isalpha((unsigned char)*item))
			json_set_bool(list->flags, item, true);
	}
	cpuset_intersect(&list->cpus, &host->topology.possible);
}

struct cpuset boot_line_cpus(const struct host_state *host, json_object *line, const char *name)
{
	struct isolation_list list = { 0 };

	add_items(host, json_text(line, name), &list);
	return list.cpus;
}

static void extend_list(const struct host_state *host, json_object *line, const char *name, const char *value)
{
	AUTO(json) flags = json_new_object();
	struct isolation_list list = { .flags = flags };
	AUTO(string) merged = NULL;

	add_items(host, json_text(line, name), &list);
	/* That is what isolcpus= means until it has a flag. */
	if (streq(name, "isolcpus") && json_text(line, name) && json_object_object_length(flags) == 0)
		json_set_bool(flags, "domain", true);
	add_items(host, value, &list);
	if (!streq(name, "rcu_nocbs"))
		cpuset_subtract(&list.cpus, &host->housekeeping);

	AUTO(string) cpus = cpuset_format(&list.cpus);

	json_object_object_foreach (flags, flag, is_set)
		if (is_set)
			append(&merged, "%s,", flag);
	append(&merged, "%s", cpus);
	json_set_text(line, name, merged);
}

/* The kernel ignores the later of the two if isolcpus= has the flag nohz and their lists differ. */
static void match_lists(const struct host_state *host, json_object *line)
{
	struct cpuset cpus = boot_line_cpus(host, line, "isolcpus");
	struct cpuset tickless = boot_line_cpus(host, line, "nohz_full");

	if (cpuset_is_empty(&cpus) || cpuset_is_empty(&tickless) || cpuset_equal(&cpus, &tickless))
		return;
	cpuset_join(&cpus, &tickless);

	AUTO(string) list = cpuset_format(&cpus);

	extend_list(host, line, "isolcpus", list);
	extend_list(host, line, "nohz_full", list);
}

void boot_line_merge(const struct host_state *host, json_object *line, const char *parameter)
{
	AUTO(string) name = xstrdup(parameter);
	char *value = name;

	strsep(&value, "=");
	if (!is_isolation_list(name)) {
		json_set_text(line, name, value);
		return;
	}
	extend_list(host, line, name, value);
	match_lists(host, line);
}

char *boot_line_format(json_object *line)
{
	char *text = xstrdup("");

	json_object_object_foreach (line, name, value)
		append(&text, "%s%s%s%s", *text ? " " : "", name, value ? "=" : "",
		       value ? json_object_get_string(value) : "");
	return text;
}
