// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The names of pods and containers, from the names of the kubelet's log folders and links:
 *
 *   pods/NAMESPACE_POD_UID
 *   containers/POD_NAMESPACE_CONTAINER-ID.log
 *
 * They outlast those files, so a pod that is gone is still known.
 */
#pragma once

#include "daemon/core/host.h"

struct pod_names;

struct pod_names *pod_names_new(void);
void pod_names_free(struct pod_names *names);
DEFINE_AUTO(pod_names, pod_names_free);

/* Takes the name of an entry of either folder. One that is neither is passed over. */
void pod_names_learn(struct pod_names *names, const char *entry);
/* `container_id` may be NULL. */
struct pod_facts pod_names_find(struct pod_names *names, const char *uid, const char *container_id);
