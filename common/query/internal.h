// SPDX-License-Identifier: GPL-2.0-or-later
/* What the files of one query share: the parsed request, its window, and the answer being built. */
#pragma once

#include "common/base/cpuset.h"
#include "common/base/names.h"
#include "common/db/schema.h"
#include "common/model/filter.h"
#include "common/model/totals.h"
#include "common/query/query.h"

/* Distinct rows in one answer, over all its pages. */
#define QUERY_ROWS_MAX 200000

/* The buckets of one tier that start in [from_usec, to_usec). */
struct piece {
	uint64_t span_usec, from_usec, to_usec;
};

struct window {
	uint64_t since_usec, until_usec;
	/* They hold each hit of the window once, and at its edges hits outside it too. */
	struct piece pieces[2 * N_TIERS];
	size_t n_pieces;
};

struct query {
	/* NULL where `counts` is all that there is. */
	sqlite3 *db;
	const struct counts *counts;
	struct error *error;
	struct names *names;
	uint64_t live_usec;
	bool from_capture;

	bool only_isolated;
	/* For Events: every kept hit, with its exact time, and in pages from a file too. */
	bool whole;
	bool has_cpus, has_since, has_until;
	struct cpuset cpus;
	struct filter filter;
	struct globs rules;
	enum field by[N_FIELDS + 1];
	size_t n_by;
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
	struct window window;

	json_object *answer;
	/* What its rows take on the bus. */
	size_t page_bytes;
	/* Hits whose sender is folded into [other], so that the filters can neither take nor refuse them. */
	uint64_t undecided_hits;
	/* Whether a scan gives each bucket's histograms. */
	bool reads_histograms;
	/* Notes that leave the coverage complete. */
	json_object *remarks;
};

int request_parse(struct query *query, json_object *request);
/* Turns the times that were asked for into the window that the stored buckets can answer. */
int window_resolve(struct query *query);
/*
 * Most windows end now, and then today's bucket is as exact as its hours. Only for a scan of buckets: they
 * know their first and last hit, and the counts of /proc/interrupts do not.
 */
int window_coarsen_end(struct query *query);
/* Before coverage_add(): notes a filter's cause that neither the catalogue nor the history has. */
int misspelt_remark(struct query *query);
int coverage_add(struct query *query);
/* After coverage_add(): marks an answer that may lack rows because detail was dropped to save room. */
int dropped_own_up(struct query *query, const char *method);
/* The same for what the source cannot see. */
int blind_own_up(struct query *query);
/*
 * Chooses the window's buckets anew, so that none crosses a multiple of the interval. That has to be a
 * multiple of every tier's span up to its own size, and is raised if only coarser tiers are left.
 */
int window_slice(struct query *query, uint64_t *interval_usec);

struct coverage {
	uint64_t observed_usec;
	/* Of the CPUs asked about: those watched in some span, and in every span. */
	struct cpuset sometimes, always;
	/* When the daemon was not tracing at all. */
	uint64_t absent_usec;
	uint64_t first_absence_usec;
	/* Watched more than once, as the clock was set back. */
	uint64_t repeated_usec;
	uint64_t lost_events, untraced_ipis;
	struct cpuset asked, unwatched, lossy, unexplained;
};

void coverage_add_losses(struct coverage *coverage, unsigned int cpu, uint64_t lost_events,
			 uint64_t untraced_ipis);
/* Puts it into the answer, and returns its notes. */
json_object *coverage_describe(const struct query *query, const struct coverage *coverage);

struct watch {
	/* Whether any CPU that the query asks about was watched at all. */
	bool any;
	/* As in an answer's coverage. */
	bool complete;
	uint64_t observed_usec;
	/* The CPUs asked about, and those of them for which `any` and `complete` hold. */
	struct cpuset asked_cpus, any_cpus, complete_cpus;
};

int coverage_of_part(const struct query *query, uint64_t since_usec, uint64_t until_usec, struct watch *ret);

static inline bool query_wants_cpu(const struct query *query, unsigned int cpu)
{
	return !query->has_cpus || cpuset_has(&query->cpus, cpu);
}

static inline bool query_wants_rule(const struct query *query, const char *name)
{
	return !query->rules.count || globs_match(&query->rules, name);
}

static inline int query_refuse_cursor(const struct query *query)
{
	return fail(query->error, -EINVAL, "cursor: it is not one that an answer gave");
}

struct senders *senders_new(struct query *query);
void senders_free(struct senders *senders);
DEFINE_AUTO(senders, senders_free);
/* 1 if the sender passes the query's filters, else 0. `*ret` is valid until the next call. */
int senders_find(struct senders *senders, uint64_t id, const struct sender **ret);
/* Whether the sender that was last found fails the filters only in fields that are folded. */
bool senders_is_undecided(const struct senders *senders);

struct bucket {
	unsigned int cpu;
	const struct sender *sender;
	struct totals totals;
	/* The blob of common/model/histogram.h, not yet checked. */
	const uint8_t *histograms;
	size_t histograms_size;
};

/* Calls `visit` for each bucket in the window that passes the query's filters, until one call fails. */
int scan_buckets(struct query *query, int (*visit)(void *context, const struct bucket *bucket),
		 void *context);

/* The rows of an answer, as a verb holds them before they become JSON. */
struct listing {
	const char *columns[N_FIELDS + 24];
	size_t n_columns;
	/* NULL leaves the rows in their order. */
	const char *default_sort;
	void **rows;
	size_t n_rows;
	/* One column's value. It is asked for each row and the sort column, then for the page's cells. */
	json_object *(*cell)(const void *row, const char *key);
};

struct number_cell {
	const char *key;
	bool known;
	uint64_t value;
};

/* For `cell`: looks the key up in `numbers`, which ends with a NULL key, then in `sender`, if there is one.
 */
json_object *pick_cell(const char *key, const struct number_cell *numbers, const struct sender *sender);
/* For `cell`, where each row is a JSON object. */
json_object *object_cell(const void *row, const char *key);
void listing_add_column(struct listing *listing, const char *key);
/* Sorts the rows and puts the page that was asked for into the answer. Rows that tie keep their order. */
int listing_answer(struct query *query, const struct listing *listing);
/* For a verb that orders its rows itself, and sets its own cursor when the page is full. */
void listing_start_page(struct query *query, const struct listing *listing);
void listing_add_row(struct query *query, const struct listing *listing, const void *source);
bool listing_is_page_full(const struct query *query);

/* Groups what `scan` visits by the query's fields. */
int top_answer(struct query *query, typeof(scan_buckets) *scan, const char *default_sort);

int query_top(struct query *query);
int query_counters(struct query *query);
int query_events(struct query *query);
int query_why(struct query *query);
int query_histogram(struct query *query);
int query_timeline(struct query *query);
int query_cpus(struct query *query);
int query_alerts(struct query *query);
int query_rules(struct query *query);
int query_status(struct query *query);
