// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/trace_instances.h"

#include "common/query/setting_files.h"

#define MASK_BYTES (CPUS_MAX / 32 * 9 + 1)

static const char *read_control(const char *folder, const char *name, char buffer[MASK_BYTES])
{
	AUTO(string) path = xasprintf("%s/%s", folder, name);

	return setting_file_read(path, buffer, MASK_BYTES) ?: "";
}

static bool records_on(const char *folder, const struct cpuset *cpus)
{
	char buffer[MASK_BYTES];
	struct cpuset mask;

	if (!streq(read_control(folder, "tracing_on", buffer), "1") ||
	    !cpuset_parse_mask(read_control(folder, "tracing_cpumask", buffer), &mask))
		return false;
	cpuset_intersect(&mask, cpus);
	return !cpuset_is_empty(&mask) && (*read_control(folder, "set_event", buffer) ||
					   !streq(read_control(folder, "current_tracer", buffer), "nop"));
}

/* The kernel does not tell which instance has a reader, so these are the ones that it can be. */
json_object *trace_instances_on(const char *root, const struct cpuset *cpus)
{
	AUTO(string) tracefs = xasprintf("%s/sys/kernel/tracing", root);
	AUTO(string) pattern = xasprintf("%s/instances/*", tracefs);
	AUTO(json) instances = setting_files_find(pattern);
	json_object *folders = json_new_array();

	json_push_text(instances, "%s", tracefs);
	JSON_FOREACH (item, instances) {
		const char *folder = json_object_get_string(item), *name = basename(folder);

		if (!streq(name, "ipid") && !streq(name, "ipid-noise") && records_on(folder, cpus))
			json_push_text(folders, "%s", folder);
	}
	return folders;
}
