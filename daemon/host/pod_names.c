// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/pod_names.h"

#include "common/base/table.h"

/* Past these the one that was seen first is forgotten. */
#define PODS_MAX 4096
#define CONTAINERS_MAX 16384
/* The kubelet cuts a link's name to 255 bytes, and with it the ID. */
#define ID_DIGITS 12
#define LINK_SUFFIX ".log"

struct pod {
	char uid[40];
	char namespace_name[64], name[254];
};

struct container {
	char id[ID_DIGITS];
	char name[64];
};

struct pod_names {
	struct table *pods, *containers;
};

struct pod_names *pod_names_new(void)
{
	struct pod_names *names = NEW(struct pod_names, 1);

	names->pods = table_new(sizeof((struct pod){ 0 }.uid), sizeof(struct pod), PODS_MAX);
	names->containers = table_new(ID_DIGITS, sizeof(struct container), CONTAINERS_MAX);
	return names;
}

void pod_names_free(struct pod_names *names)
{
	if (!names)
		return;
	table_free(names->pods);
	table_free(names->containers);
	free(names);
}

/* False for a text that is empty or too long. */
static bool copy_whole(char *to, size_t size, const char *text)
{
	return *text && (size_t)snprintf(to, size, "%s", text) < size;
}

static void learn_pod(struct pod_names *names, const char *namespace_name, const char *name, const char *uid)
{
	struct pod pod = { 0 };

	if (copy_whole(pod.uid, sizeof(pod.uid), uid) && copy_whole(pod.name, sizeof(pod.name), name) &&
	    copy_whole(pod.namespace_name, sizeof(pod.namespace_name), namespace_name))
		*(struct pod *)table_put_evicting(names->pods, pod.uid) = pod;
}

static void learn_container(struct pod_names *names, char *name_and_id)
{
	char *dash = strrchr(name_and_id, '-');
	size_t digits = dash ? strspn(dash + 1, "0123456789abcdef") : 0;
	struct container container = { 0 };

	if (digits < ID_DIGITS || !streq(dash + 1 + digits, LINK_SUFFIX))
		return;
	memcpy(container.id, dash + 1, ID_DIGITS);
	*dash = '\0';
	if (copy_whole(container.name, sizeof(container.name), name_and_id))
		*(struct container *)table_put_evicting(names->containers, container.id) = container;
}

/* No name in Kubernetes has an underscore, and no UID a dot. */
void pod_names_learn(struct pod_names *names, const char *entry)
{
	AUTO(string) copy = xstrdup(entry);
	char *last = copy;
	const char *first = strsep(&last, "_"), *second = strsep(&last, "_");

	if (!last || strchr(last, '_'))
		return;
	if (strchr(last, '.'))
		learn_container(names, last);
	else
		learn_pod(names, first, second, last);
}

struct pod_facts pod_names_find(struct pod_names *names, const char *uid, const char *container_id)
{
	struct pod wanted = { 0 };
	const struct pod *pod =
		copy_whole(wanted.uid, sizeof(wanted.uid), uid) ? table_find(names->pods, wanted.uid) : NULL;
	const struct container *container = container_id && strlen(container_id) >= ID_DIGITS
						    ? table_find(names->containers, container_id)
						    : NULL;

	return (struct pod_facts){ .namespace_name = pod ? pod->namespace_name : NULL,
				   .pod_name = pod ? pod->name : NULL,
				   .container_name = container ? container->name : NULL };
}
