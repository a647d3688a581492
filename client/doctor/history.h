// SPDX-License-Identifier: GPL-2.0-or-later
/* What the daemon recorded on the examined CPUs: an answer of Top by CPU, cause and IRQ. */
#pragma once

#include "client/backend/bus.h"
#include "client/doctor/host_state.h"

/* `request` has the window, if any, and is added to. `ret` is NULL if the daemon watched none of the CPUs. */
int history_ask(sd_bus *bus, json_object *request, const struct cpuset *cpus, json_object **ret,
		struct error *error);

/* The hits on `cpus` of some causes, separated by blanks. With an `irq`, only that interrupt's. */
struct tally_of_hits history_tally(const struct host_state *host, const char *causes,
				   const struct cpuset *cpus, const char *irq);
/* Notes that the finding's fix would have saved those hits. */
void history_credit(const struct host_state *host, struct finding *finding, const char *causes,
		    const struct cpuset *cpus, const char *irq);
/* From a row's last hit to the end of the history. */
uint64_t history_silence_usec(const struct host_state *host, json_object *row);
/* Whether a row's hits came again and again, and more are to be expected. */
bool history_recurs(const struct host_state *host, json_object *row);
