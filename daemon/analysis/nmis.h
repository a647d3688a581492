// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * NMIs as hits. The kernel asks each of its handlers in turn, and tells of each when it has returned. So an
 * NMI is over only when something else happens.
 */
#pragma once

#include "daemon/analysis/local_hits.h"

struct nmis;

struct nmis *nmis_new(struct local_hits *local);
void nmis_free(struct nmis *nmis);

void nmis_handle(struct nmis *nmis, const struct event *event);
/* Reports the CPU's NMI if it is over at `now_ns`. Returns its start if it may not be, else UINT64_MAX. */
uint64_t nmis_advance(struct nmis *nmis, unsigned int cpu, uint64_t now_ns);
void nmis_mark_names(const struct nmis *nmis);
