// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/topology.h"

#include <ctype.h>
#include <dirent.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/machine/cmdline.h"

#define CPU_FOLDER "/sys/devices/system/cpu"
#define KERNEL_FILE_MAX 65536
#define KUBELET_STATE_MAX (4 << 20)
#define CGROUPS_MAX 65536
#define CGROUP_DEPTH_MAX 32

DEFINE_AUTO_TYPE(folder, DIR, closedir);

const char *const isolation_source_names[N_ISOLATION_SOURCES] = {
	[ISOLATED_BY_ISOLCPUS] = "isolcpus", [ISOLATED_BY_NOHZ_FULL] = "nohz_full",
	[ISOLATED_BY_CPUSET] = "cpuset",     [ISOLATED_BY_KUBELET] = "kubelet",
	[ISOLATED_BY_CONFIG] = "config",
};

/* The reading of one source. */
struct search {
	const char *root;
	unsigned int n_cpus;
	struct cpuset found;
	unsigned int cgroups_seen;
	struct error *error;
};

/* A cgroup that is removed while its file is open gives ENODEV. */
static bool means_absent(int code)
{
	return code == -ENOENT || code == -ENOTDIR || code == -ENODEV;
}

static int fail_to_read(const char *path, struct error *error)
{
	int code = negative_errno();
	char reason[128];

	return fail(error, code, "cannot read %s: %s", path, strerror_r(-code, reason, sizeof(reason)));
}

/* A file that is not there reads as empty. */
static int read_optional(const char *path, size_t limit, char **ret, struct error *error)
{
	char *text = read_file(path, limit);
	int r = text ? 0 : fail_to_read(path, error);

	if (r < 0 && !means_absent(r))
		return r;
	*ret = text ?: xstrdup("");
	return 0;
}

/* Takes any CPU number: a command line or a state file may have been written for a larger machine. */
static int add_list(struct search *search, const char *list)
{
	struct cpuset cpus;
	int r = cpuset_parse(list, CPUS_MAX, &cpus, search->error);

	if (r >= 0)
		cpuset_join(&search->found, &cpus);
	return r;
}

static int add_list_file(struct search *search, const char *folder, const char *name)
{
	AUTO(string) path = xasprintf("%s%s", folder, name);
	AUTO(string) text = NULL;
	int r = read_optional(path, KERNEL_FILE_MAX, &text, search->error);

	if (r < 0)
		return r;
	r = add_list(search, text_trim(text));
	return r < 0 ? fail_within(search->error, r, "%s", path) : 0;
}

static int add_isolcpus_item(struct search *search, const char *item)
{
	struct cpuset cpus;

	if (cpuset_parse(item, search->n_cpus, &cpus, search->error) >= 0) {
		cpuset_join(&search->found, &cpus);
		return 0;
	}
	/* Newer kernels have more flags. */
	if (isalpha((unsigned char)*item))
		return 0;
	return add_list(search, item);
}

/* Sysfs shows only `domain` isolation; the command line has every kind. */
static int find_isolcpus(struct search *search)
{
	AUTO(string) path = xasprintf("%s/proc/cmdline", search->root);
	AUTO(string) text = NULL;
	int r = read_optional(path, KERNEL_FILE_MAX, &text, search->error);

	if (r < 0)
		return r;
	for (char *cursor = text, *name, *value; cmdline_next(&cursor, &name, &value);)
		while (value && streq(name, "isolcpus"))
			if (add_isolcpus_item(search, strsep(&value, ",")) < 0)
				return fail_within(search->error, -EINVAL, "isolcpus= in %s", path);
	return add_list_file(search, search->root, CPU_FOLDER "/isolated");
}

static int find_nohz_full(struct search *search)
{
	return add_list_file(search, search->root, CPU_FOLDER "/nohz_full");
}

static int add_partition(struct search *search, const char *cgroup)
{
	AUTO(string) path = xasprintf("%s/cpuset.cpus.partition", cgroup);
	AUTO(string) type = NULL;
	int r = read_optional(path, KERNEL_FILE_MAX, &type, search->error);

	if (r < 0 || !streq(text_trim(type), "isolated"))
		return r;
	/* cpuset.cpus would include the CPUs that were passed on to partitions below. */
	return add_list_file(search, cgroup, "/cpuset.cpus.effective");
}

static int walk_cgroups(struct search *search, const char *cgroup, unsigned int depth)
{
	AUTO(string) path = xasprintf("%s/cgroup.subtree_control", cgroup);
	AUTO(string) controllers = NULL;
	int r = read_optional(path, KERNEL_FILE_MAX, &controllers, search->error);

	if (r < 0 || !strstr(controllers, "cpuset"))
		return r;

	AUTO(folder) folder = opendir(cgroup);

	if (!folder) {
		r = fail_to_read(cgroup, search->error);
		return means_absent(r) ? 0 : r;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) || streq(entry->d_name, ".") ||
		    streq(entry->d_name, ".."))
			continue;
		if (++search->cgroups_seen > CGROUPS_MAX || depth == CGROUP_DEPTH_MAX)
			return fail(search->error, -E2BIG,
				    "more than %d cpusets, or more than %d levels of them, at %s",
				    CGROUPS_MAX, CGROUP_DEPTH_MAX, cgroup);

		AUTO(string) child = xasprintf("%s/%s", cgroup, entry->d_name);

		r = add_partition(search, child);
		if (r >= 0)
			r = walk_cgroups(search, child, depth + 1);
		/* A user may close a delegated cgroup to others. That must not hide the rest. */
		if (r < 0 && r != -EACCES)
			return r;
	}
	return 0;
}

static int find_partitions(struct search *search)
{
	AUTO(string) top = xasprintf("%s/sys/fs/cgroup", search->root);

	return walk_cgroups(search, top, 0);
}

/* Checkpoint version 1 maps containers to lists; version 2 maps pods to such maps. */
static int add_kubelet_entries(struct search *search, json_object *entries)
{
	if (!entries)
		return 0;
	if (json_object_is_type(entries, json_type_string))
		return add_list(search, json_object_get_string(entries));
	if (!json_object_is_type(entries, json_type_object))
		return fail(search->error, -EINVAL, "`entries` holds something other than CPU lists");
	json_object_object_foreach (entries, owner, entry) {
		int r = add_kubelet_entries(search, entry);

		if (r < 0)
			return fail_within(search->error, r, "%.100s", owner);
	}
	return 0;
}

static int find_kubelet(struct search *search)
{
	AUTO(string) path = xasprintf("%s/var/lib/kubelet/cpu_manager_state", search->root);
	AUTO(string) text = NULL;
	int r = read_optional(path, KUBELET_STATE_MAX, &text, search->error);

	if (r < 0 || !*text)
		return r;

	AUTO(json) state = json_tokener_parse(text);

	if (!json_object_is_type(state, json_type_object))
		return fail(search->error, -EINVAL, "%s is not a JSON object", path);
	r = add_kubelet_entries(search, json_get(state, "entries"));
	return r < 0 ? fail_within(search->error, r, "%s", path) : 0;
}

static int read_cpus(const char *root, const char *name, struct cpuset *ret, struct error *error)
{
	struct search search = { .error = error };
	int r = add_list_file(&search, root, name);

	if (r < 0)
		return r;
	if (cpuset_is_empty(&search.found))
		return fail(error, -ENOENT, "%s%s is missing or empty; is sysfs mounted?", root, name);
	*ret = search.found;
	return 0;
}

static void add_warning(struct error *warning, const struct error *cause)
{
	struct error all;

	error_format(&all, "%s%s%s", warning->text, *warning->text ? "; " : "", cause->text);
	text_escape(warning->text, sizeof(warning->text), all.text, strlen(all.text));
}

int topology_read(const char *root, const struct topology *previous, struct topology *ret,
		  struct error *warning, struct error *error)
{
	static int (*const finders[])(struct search *) = {
		[ISOLATED_BY_ISOLCPUS] = find_isolcpus,
		[ISOLATED_BY_NOHZ_FULL] = find_nohz_full,
		[ISOLATED_BY_CPUSET] = find_partitions,
		[ISOLATED_BY_KUBELET] = find_kubelet,
	};
	struct topology topology = { 0 };
	int r = read_cpus(root, CPU_FOLDER "/possible", &topology.possible, error);

	*warning->text = '\0';
	if (r >= 0)
		r = read_cpus(root, CPU_FOLDER "/online", &topology.online, error);
	if (r < 0)
		return r;
	for (size_t source = 0; source < ARRAY_SIZE(finders); source++) {
		struct error cause;
		struct search search = { .root = root,
					 .n_cpus = cpuset_end(&topology.possible),
					 .error = &cause };

		if (finders[source](&search) >= 0) {
			topology.isolated_by[source] = search.found;
		} else {
			add_warning(warning, &cause);
			if (previous)
				topology.isolated_by[source] = previous->isolated_by[source];
		}
		cpuset_intersect(&topology.isolated_by[source], &topology.possible);
	}
	*ret = topology;
	return 0;
}

void topology_set_configured(struct topology *topology, const struct cpuset *isolated)
{
	topology->isolated_by[ISOLATED_BY_CONFIG] = *isolated;
	cpuset_intersect(&topology->isolated_by[ISOLATED_BY_CONFIG], &topology->possible);

	topology->isolated = (struct cpuset){ 0 };
	FOREACH (cpus, topology->isolated_by)
		cpuset_join(&topology->isolated, cpus);
}
