// SPDX-License-Identifier: GPL-2.0-or-later
/* What comes before the spinning: the CPUs, a daemon that watches them, and a warning if they are in use. */
#pragma once

#include "client/backend/backend.h"
#include "client/backend/private_daemon.h"
#include "common/machine/topology.h"

struct qualify_setup {
	/* `watched` holds the CPUs to spin on. */
	struct topology topology;
	uint64_t duration_ns, threshold_ns;
	struct backend *backend;
	/* NULL if the service runs. */
	struct private_daemon *daemon;
	/* Sentences on what was wrong from the start. */
	json_object *warnings;
};

/* Also moves this process off those CPUs. */
int qualify_prepare(const struct cli_options *options, struct qualify_setup **ret, struct error *error);
void qualify_setup_free(struct qualify_setup *setup);
DEFINE_AUTO(qualify_setup, qualify_setup_free);
