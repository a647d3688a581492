// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Running totals for each CPU, kind, cause and unit: few enough to be a monitoring system's time series.
 *
 * Invariant: series are only added, and room only shrinks. So hits that are placed twice land in the same
 * series, and a series keeps its position.
 */
#pragma once

#include "common/model/sender.h"
#include "common/model/totals.h"

/*
 * Past these a new series has the unit [other]; past twice these, that cause too. Sent hits and local hits
 * each have this much room, so that neither can fold a series of the other.
 */
#define SERIES_PER_CPU_MAX 128
#define SERIES_MAX 4096
/* Likewise for a set of workloads: first the workload, and then the namespace. */
#define WORKLOADS_PER_CPU_MAX 32
#define WORKLOADS_MAX 256

struct series {
	unsigned int cpu;
	bool isolated;
	enum hit_class class;
	/* They last as long as the set, and may be read on any thread. */
	const char *kind;
	/* The second of each pair is for a set of workloads. */
	union {
		const char *cause, *namespace_name;
	};
	union {
		const char *unit, *workload;
	};
	struct totals totals;
};

struct series_set *series_set_new(void);
void series_set_free(struct series_set *set);
DEFINE_AUTO(series_set, series_set_free);

/* The position of the series that counts this sender's hits, which is added if need be. */
size_t series_place(struct series_set *set, unsigned int cpu, bool isolated, const struct sender *sender);
/* The same by CPU, namespace and workload, for a sender in a pod. It takes a set of its own. */
size_t series_place_workload(struct series_set *set, unsigned int cpu, const struct sender *sender);
bool sender_has_workload(const struct sender *sender);
size_t series_count(const struct series_set *set);
/* All of them, by position. Valid until the next series_place(). */
struct series *series_all(const struct series_set *set);
/* The same, from malloc(). */
struct series *series_copy(const struct series_set *set);

/* A unit's name without what differs from one run to the next: session-3.scope is session-*.scope. */
char *series_unit(const char *unit);
