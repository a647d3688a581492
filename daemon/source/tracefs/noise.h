// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The second instance, with the events of local hits. Its mask of CPUs spares all others even the filling in
 * of an event, which a filter would not. Changing the mask sends no IPI.
 */
#pragma once

#include "common/machine/topology.h"
#include "daemon/source/tracefs/events.h"

struct noise;

/* `beside` is the first instance. Nothing changes in the kernel. */
struct noise *noise_new(const struct instance *beside);
void noise_free(struct noise *noise);

/* Whether an earlier daemon has left its events on. */
bool noise_is_running(struct noise *noise, const struct dialect *dialect);
/*
 * Makes or adopts the instance and starts it, for the topology's `noise`. With `keeps_events`, what its
 * buffers hold stays if it can. Returns 1 if they hold all that those CPUs did before now.
 */
int noise_start(struct noise *noise, const struct dialect *dialect, const struct topology *topology,
		bool keeps_events, struct error *error);
int noise_remove(struct noise *noise, struct error *error);

/* The rest need noise_start(). */
struct instance *noise_instance(const struct noise *noise);
int noise_aim(struct noise *noise, const struct topology *topology, struct error *error);
/* As in struct source_ops. */
int noise_check(struct noise *noise, struct error *finding);
int noise_repair(struct noise *noise, struct error *error);
