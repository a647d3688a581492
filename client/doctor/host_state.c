// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/host_state.h"

#include <glob.h>
#include <sys/stat.h>

#include "common/base/text.h"

#define SETTING_MAX (4 << 20)

static struct cpuset spare_cpus(const struct host_state *host)
{
	struct cpuset spare = host->topology.online;

	cpuset_subtract(&spare, &host->topology.isolated);
	cpuset_subtract(&spare, &host->topology.vcpus);
	cpuset_subtract(&spare, &host->cpus);
	return spare;
}

struct host_state *host_state_begin(const char *root, const struct topology *topology)
{
	struct host_state *host = NEW(struct host_state, 1);

	host->root = root;
	host->topology = *topology;
	host->cpus = topology->watched;
	cpuset_intersect(&host->cpus, &topology->online);
	host->housekeeping = spare_cpus(host);
	/* The kernel too falls back on one CPU when all are isolated. */
	if (cpuset_is_empty(&host->housekeeping))
		cpuset_add(&host->housekeeping, cpuset_next(&topology->online, 0));
	host->housekeeping_list = cpuset_format(&host->housekeeping);
	host->housekeeping_mask = cpuset_format_mask(&host->housekeeping);
	host->tasks = tasks_read(root, &host->cpus);
	host->interrupts = interrupts_read(root, &host->cpus);
	host->interrupts_errno = errno;
	return host;
}

void host_state_end_watch(struct host_state *host, uint64_t watched_ns)
{
	AUTO(interrupts) before = TAKE(host->interrupts);

	host->watched_ns = watched_ns;
	if (before) {
		host->interrupts = interrupts_read(host->root, &host->cpus);
		host->interrupts_errno = errno;
	}
	if (before && host->interrupts)
		interrupts_subtract(host->interrupts, before);
	tasks_confirm(host->tasks, host->root);
}

void host_state_free(struct host_state *host)
{
	if (!host)
		return;
	free(host->housekeeping_list);
	free(host->housekeeping_mask);
	interrupts_free(host->interrupts);
	tasks_release(host->tasks);
	json_object_put(host->history);
	free(host);
}

char *host_state_read(const struct host_state *host, struct finding *finding, const char *path)
{
	AUTO(string) full = xasprintf("%s%s", host->root, path);
	AUTO(string) text = read_file(full, SETTING_MAX);
	int cause = errno;

	if (text)
		return xstrdup(text_trim(text));
	if (cause == EACCES)
		found_unknown(finding, "Only root can read %s.", path);
	else if (cause == EPERM && after_prefix(path, "/sys/kernel/debug/"))
		found_unknown(
			finding,
			"The kernel is locked down, as under Secure Boot, so no one can read or change %s.",
			path);
	else if (cause != ENOENT)
		found_unknown(finding, "Cannot read %s: %s.", path, strerror(cause));
	return NULL;
}

static bool understood(struct finding *finding, const char *path, const char *text, bool parsed)
{
	if (!parsed)
		found_unknown(finding, "Cannot make sense of '%.40s' in %s.", text, path);
	return parsed;
}

bool host_state_read_number(const struct host_state *host, struct finding *finding, const char *path,
			    long long *ret)
{
	AUTO(string) text = host_state_read(host, finding, path);
	char *end;

	if (!text)
		return false;

	long long number = strtoll(text, &end, 10);

	if (!understood(finding, path, text, end != text && !*end))
		return false;
	*ret = number;
	return true;
}

bool host_state_read_list(const struct host_state *host, struct finding *finding, const char *path,
			  struct cpuset *ret)
{
	AUTO(string) text = host_state_read(host, finding, path);
	struct error error;

	return text && understood(finding, path, text, cpuset_parse(text, CPUS_MAX, ret, &error) >= 0);
}

bool host_state_read_mask(const struct host_state *host, struct finding *finding, const char *path,
			  struct cpuset *ret)
{
	AUTO(string) text = host_state_read(host, finding, path);

	return text && understood(finding, path, text, cpuset_parse_mask(text, ret));
}

mode_t host_state_mode(const struct host_state *host, const char *path)
{
	AUTO(string) full = xasprintf("%s%s", host->root, path);
	struct stat status;

	return stat(full, &status) == 0 ? status.st_mode : 0;
}

json_object *host_state_glob(const struct host_state *host, const char *pattern)
{
	AUTO(string) full = xasprintf("%s%s", host->root, pattern);
	json_object *paths = json_new_array();
	glob_t found = { 0 };

	if (glob(full, GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
		must(NULL);
	for (size_t i = 0; i < found.gl_pathc; i++)
		json_push_text(paths, "%s", found.gl_pathv[i] + strlen(host->root));
	globfree(&found);
	return paths;
}

struct cpuset host_state_cpus_in(const struct host_state *host, const struct cpuset *set)
{
	struct cpuset cpus = host->cpus;

	cpuset_intersect(&cpus, set);
	return cpus;
}

struct cpuset host_state_cpus_outside(const struct host_state *host, const struct cpuset *set)
{
	struct cpuset cpus = host->cpus;

	cpuset_subtract(&cpus, set);
	return cpus;
}

bool host_state_overlaps(const struct host_state *host, const struct cpuset *set)
{
	struct cpuset both = host_state_cpus_in(host, set);

	return !cpuset_is_empty(&both);
}

struct phrase host_state_overlap_phrase(const struct host_state *host, const struct cpuset *set)
{
	struct cpuset both = host_state_cpus_in(host, set);

	return cpus_phrase(&both);
}

bool host_state_reaches_housekeeping(const struct host_state *host, const struct cpuset *set)
{
	struct cpuset spare = spare_cpus(host);

	cpuset_intersect(&spare, set);
	return !cpuset_is_empty(&spare);
}
