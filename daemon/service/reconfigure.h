// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the machine's CPUs on a timer, and the config on a reload, and puts what has changed into force. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/service/aim.h"
#include "daemon/unwinding/user_stacks.h"

struct reconfigure;

/* It changes `settings` from now on, on the loop. `allowed` is the affinity that the daemon was started with.
 */
struct reconfigure *reconfigure_new(uv_loop_t *loop, struct settings *settings, const struct cpuset *allowed,
				    struct pipeline *pipeline, struct aim *aim,
				    struct user_stacks *user_stacks);
void reconfigure_free(struct reconfigure *reconfigure);

/* Reads the config again. A bad one is logged, and the old one stays. Calls that overlap share one `done`. */
void reconfigure_reload(struct reconfigure *reconfigure, void (*done)(void *context), void *context);
/* Sees to it that a reading starts after `time_ns`, and says whether the pipeline has what it found. */
enum lookup reconfigure_read_after(struct reconfigure *reconfigure, uint64_t time_ns);

/* Moves the daemon's threads off the isolated CPUs. */
void avoid_isolated_cpus(const struct topology *topology, const struct cpuset *allowed);
