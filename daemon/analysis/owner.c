// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/owner.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_MIN 12
/* Static pods have 32 digits and no hyphens. */
#define POD_UID_MIN 32

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length > suffix_length && streq(text + length - suffix_length, suffix);
}

static bool is_unit(const char *component)
{
	static const char *const suffixes[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	FOREACH (suffix, suffixes)
		if (ends_with(component, *suffix))
			return true;
	return false;
}

/* "pod<uid>", or "kubepods-burstable-pod<uid>.slice" with _ for -. */
static const char *find_pod(struct names *names, const char *component)
{
	const char *slice = strstr(component, "kubepods") ? strstr(component, "-pod") : NULL;
	const char *uid = after_prefix(slice ? slice + 1 : component, "pod");
	size_t length = uid ? strspn(uid, HEX "-_") : 0;

	if (length < POD_UID_MIN || (uid[length] && !after_prefix(uid + length, ".slice")))
		return NULL;

	AUTO(string) text = xasprintf("%.*s", (int)length, uid);

	for (char *c = text; (c = strchr(c, '_'));)
		*c = '-';
	return names_intern(names, text);
}

/* "docker-<id>.scope", "...slice:cri-containerd:<id>", or below a runtime's or a pod's folder just "<id>". */
static const char *find_container(struct names *names, const char *component, bool bare_id_fits)
{
	/* Not crio-conmon-<id> and libpod-conmon-<id>: those watch a container from outside. */
	static const char *const runtimes[] = { "docker-", "crio-", "cri-containerd-", "libpod-",
						"nerdctl-" };
	const char *id = strrchr(component, ':') ? strrchr(component, ':') + 1
			 : bare_id_fits          ? component
						 : NULL;

	FOREACH (runtime, runtimes)
		id = after_prefix(component, *runtime) ?: id;

	size_t length = id ? strspn(id, HEX) : 0;

	if (length < CONTAINER_ID_MIN || (id[length] && !streq(id + length, ".scope")))
		return NULL;
	return names_intern_bytes(names, id, length);
}

struct owner owner_from_cgroup(struct names *names, const char *path)
{
	struct owner owner = { .cgroup = names_intern(names, path) };
	AUTO(string) copy = xstrdup(path);
	const char *parent = "";
	bool only_slices = true;

	for (char *rest = copy, *component; (component = strsep(&rest, "/"));) {
		if (!*component)
			continue;
		/* As systemd sees it: the first level below the slices. What is further down is the unit's
		 * own affair. */
		if (only_slices && is_unit(component))
			owner.unit = names_intern(names, component + (*component == '_'));
		only_slices &= ends_with(component, ".slice");
		if (!owner.container)
			owner.container =
				find_container(names, component, owner.pod || streq(parent, "docker"));
		if (!owner.pod && strstr(path, "kubepods"))
			owner.pod = find_pod(names, component);
		parent = component;
	}
	return owner;
}

void owner_mark_names(const struct owner *owner)
{
	names_mark(owner->cgroup);
	names_mark(owner->unit);
	names_mark(owner->pod);
	names_mark(owner->container);
	names_mark(owner->namespace_name);
	names_mark(owner->pod_name);
	names_mark(owner->container_name);
}

void owner_ask_names(struct owner *owner, struct names *names, const struct host *host)
{
	if (!host->describe_pod || !owner_lacks_names(owner))
		return;

	struct pod_facts facts = host->describe_pod(host->context, owner->pod, owner->container);

	owner->namespace_name = owner->namespace_name ?: names_intern(names, facts.namespace_name);
	owner->pod_name = owner->pod_name ?: names_intern(names, facts.pod_name);
	owner->container_name = owner->container_name ?: names_intern(names, facts.container_name);
}

struct owner owner_from_bytes(struct names *names, struct bytes path)
{
	AUTO(string) text = path.data ? must(strndup(path.data, path.size)) : NULL;

	return text ? owner_from_cgroup(names, text) : (struct owner){ 0 };
}
