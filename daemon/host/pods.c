// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/pods.h"

#include <dirent.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/table.h"
#include "common/base/times.h"
#include "daemon/core/loop.h"
#include "daemon/core/worker.h"
#include "daemon/host/pod_names.h"

#define ENTRIES_MAX 32768
#define MISSES_MAX 4096
#define LISTING_PATIENCE_NS (2 * NSEC_PER_SEC)
#define LISTING_INTERVAL_NS NSEC_PER_SEC
/* The kubelet makes a container's link just after its start, and none for a pod's sandbox. */
#define LINK_PATIENCE_NS NSEC_PER_SEC

/* A pod or container that an event has waited for. Later ones wait no longer than the first. */
struct miss {
	uint64_t digest, since_ns;
};

struct pods {
	uv_loop_t *loop;
	char *log_folder;
	struct pod_names *names;
	struct table *misses;
	/* NULL until there is a folder to watch. */
	struct watcher *watcher;
	/* When the latest listing that has ended began. */
	uint64_t listed_ns;
	struct worker *worker;

	/* With the worker while `listing`. The descriptor is set once. */
	bool listing;
	struct work work;
	uint64_t started_ns;
	int inotify;
	char **entries;
	size_t n_entries;
};

/* Apart, as libuv closes a handle only later. */
struct watcher {
	uv_poll_t poll;
	struct pods *pods;
};

/* The watch comes first, so that no entry falls between the two. */
static void list_folder(struct pods *pods, const char *name)
{
	AUTO(string) path = xasprintf("%s/%s", pods->log_folder, name);
	DIR *folder = opendir(path);

	if (!folder)
		return;
	if (pods->inotify < 0)
		pods->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	(void)inotify_add_watch(pods->inotify, path, IN_CREATE | IN_MOVED_TO);
	for (const struct dirent *entry; pods->n_entries < ENTRIES_MAX && (entry = readdir(folder));) {
		pods->entries = grow(pods->entries, pods->n_entries, sizeof(*pods->entries));
		pods->entries[pods->n_entries++] = xstrdup(entry->d_name);
	}
	closedir(folder);
}

static void list_folders(void *pods)
{
	list_folder(pods, "pods");
	list_folder(pods, "containers");
}

static void on_new_entries(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
	const struct pods *pods = ((struct watcher *)poll->data)->pods;
	char bytes[16384] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t got = read(pods->inotify, bytes, sizeof(bytes));

	for (ssize_t at = 0; at < got;) {
		const struct inotify_event *event = (const struct inotify_event *)(bytes + at);

		if (event->len)
			pod_names_learn(pods->names, event->name);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

static void drop_entries(struct pods *pods)
{
	while (pods->n_entries > 0)
		free(pods->entries[--pods->n_entries]);
	free(TAKE(pods->entries));
}

static void after_listing(void *context)
{
	struct pods *pods = context;

	for (size_t i = 0; i < pods->n_entries; i++)
		pod_names_learn(pods->names, pods->entries[i]);
	drop_entries(pods);
	pods->listing = false;
	pods->listed_ns = pods->started_ns;
	if (pods->watcher || pods->inotify < 0)
		return;
	pods->watcher = NEW(struct watcher, 1);
	pods->watcher->pods = pods;
	uv_poll_init(pods->loop, &pods->watcher->poll, pods->inotify);
	pods->watcher->poll.data = pods->watcher;
	uv_poll_start(&pods->watcher->poll, UV_READABLE, on_new_entries);
}

struct pods *pods_new(uv_loop_t *loop, const char *log_folder)
{
	struct pods *pods = NEW(struct pods, 1);

	*pods = (struct pods){ .loop = loop,
			       .log_folder = xstrdup(log_folder),
			       .names = pod_names_new(),
			       .misses = table_new(sizeof(uint64_t), sizeof(struct miss), MISSES_MAX),
			       .worker = worker_new(loop, "ipid-pods"),
			       .work = { .run = list_folders, .done = after_listing, .context = pods },
			       .started_ns = clock_ns(CLOCK_MONOTONIC),
			       .inotify = -1 };
	list_folders(pods);
	after_listing(pods);
	return pods;
}

void pods_free(struct pods *pods)
{
	if (!pods)
		return;
	worker_free(pods->worker);
	if (pods->watcher)
		close_and_free(&pods->watcher->poll);
	close_fd(&pods->inotify);
	drop_entries(pods);
	table_free(pods->misses);
	pod_names_free(pods->names);
	free(pods->log_folder);
	free(pods);
}

static void start_listing(struct pods *pods, uint64_t now_ns)
{
	if (pods->listing)
		return;
	pods->listing = true;
	pods->started_ns = now_ns;
	worker_submit(pods->worker, &pods->work);
}

enum lookup pods_prepare(struct pods *pods, const char *uid, const char *container_id, uint64_t since_ns)
{
	struct pod_facts facts = pod_names_find(pods->names, uid, container_id);
	const char *wanted = container_id ?: uid;
	uint64_t digest = XXH3_64bits(wanted, strlen(wanted));

	if (facts.pod_name && (facts.container_name || !container_id))
		return LOOKUP_DONE;

	struct miss *miss = table_put_evicting(pods->misses, &digest);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	miss->since_ns = miss->since_ns ?: since_ns;
	if (pods->listed_ns > miss->since_ns)
		return facts.pod_name && now_ns < miss->since_ns + LINK_PATIENCE_NS ? LOOKUP_RUNNING
										    : LOOKUP_DONE;
	start_listing(pods, now_ns);
	/* A hit without them shows that they are missing, so nothing else has to. */
	return now_ns - pods->started_ns < LISTING_PATIENCE_NS ? LOOKUP_RUNNING : LOOKUP_DONE;
}

struct pod_facts pods_describe(struct pods *pods, const char *uid, const char *container_id)
{
	struct pod_facts facts = pod_names_find(pods->names, uid, container_id);
	uint64_t now_ns = facts.pod_name ? 0 : clock_ns(CLOCK_MONOTONIC);

	if (now_ns > pods->started_ns + LISTING_INTERVAL_NS)
		start_listing(pods, now_ns);
	return facts;
}
