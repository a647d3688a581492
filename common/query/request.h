// SPDX-License-Identifier: GPL-2.0-or-later
/* A request, as query.h describes it, checked and parsed. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/json.h"
#include "common/model/filter.h"
#include "common/model/single_keys.h"

/* The keys of Explain. */
struct stall_keys {
	bool any, has_at, has_within;
	uint64_t at_ns, took_ns, within_ns;
	json_object *list;
	const char *clock;
};

struct request {
	bool only_isolated;
	/* Local hits too. A filter can also bring them in: see scope.h. */
	bool all;
	/* For Events: every stored hit, with its exact time, and in pages from a file too. */
	bool whole;
	/* For Top: keep to the window to the microsecond, where single hits allow. */
	bool exact;
	bool has_cpus, has_since, has_until;
	struct cpuset cpus;
	/* As asked for, or from the cursor. The window that is answered can be wider. */
	uint64_t since_usec, until_usec;
	struct filter filter;
	uint64_t min_stolen_ns;
	struct ids only_ids[N_ID_KEYS], ignored_ids[N_ID_KEYS];
	struct stall_keys stall;
	struct globs rules;
	enum field by[N_FIELDS + 1];
	size_t n_by;
	/* Of `by` too: a bit for each enum single_key. */
	unsigned int by_singles;
	const char *of;
	const char *sort;
	/* 1 ascending, -1 descending, 0 as suits the column. */
	int sort_direction;
	uint64_t limit;
	/* How many rows earlier pages held. */
	uint64_t offset;
	/* Further numbers in the cursor, from a verb that makes its own pages. */
	uint64_t resume[5];
	size_t n_resume;
};

/* What a request is checked against. */
struct request_bounds {
	/* Of the records, not of this machine. */
	unsigned int n_cpus;
	/* As for query_run(). */
	uint64_t live_usec;
	/* A list may then name further CPUs, beside one that is known. */
	bool may_have_more_cpus;
};

/* `request` starts zeroed, points into `keys`, and has to be cleared after a failure too. */
int request_parse(struct request *request, json_object *keys, struct request_bounds bounds,
		  struct error *error);
void request_clear(struct request *request);
/* Whether the keys have a cursor whose window has an end. */
bool request_cursor_end(json_object *keys, uint64_t *ret_usec);

/* The CPUs that it is about at a time when these were watched and isolated. */
struct cpuset request_asked_cpus(const struct request *request, const struct cpuset *watched,
				 const struct cpuset *isolated);

/* Whether it groups or filters by an enum single_key. */
bool request_has_single_keys(const struct request *request);
bool request_ignores_any(const struct request *request);
/* Whether it asks about some virtual machines or CPUs only. */
bool request_names_vcpus(const struct request *request);

static inline bool request_needs_singles(const struct request *request)
{
	return request->min_stolen_ns || request_has_single_keys(request);
}

static inline bool request_wants_cpu(const struct request *request, unsigned int cpu)
{
	return !request->has_cpus || cpuset_has(&request->cpus, cpu);
}

static inline bool request_wants_rule(const struct request *request, const char *name)
{
	return !request->rules.count || globs_match(&request->rules, name);
}

static inline int request_refuse_cursor(struct error *error)
{
	return fail(error, -EINVAL, "cursor: it is not one that an answer gave");
}
