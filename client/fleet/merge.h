// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How the answers of several files to one method become rows. Files come host by host, and each one's answer
 * is whole: only the merged rows are sorted and cut.
 */
#pragma once

#include "client/fleet/merged_rows.h"
#include "common/db/db.h"

struct merge {
	/* The fleet's request, and whether its `by` has the host. */
	json_object *request;
	bool by_host;
	/* The host whose files are being read. Each has a pointer of its own. */
	const char *host;
	/* The rows so far, in the method's own form. NULL before the first answer and after take_rows(). */
	void *sums;
	/* A row has the time of some hosts' hits, and others did not measure theirs. */
	bool is_partly_timed;
	struct error *error;
};

struct merge_ops {
	const char *method;
	/* Whether rows always stay apart by host. */
	bool (*keeps_hosts_apart)(const struct merge *merge);
	const char *(*default_sort)(const struct merge *merge);
	/* May change `request`. If it fails, the file is left out. */
	int (*ask)(const struct merge *merge, sqlite3 *db, json_object *request, json_object **ret,
		   struct error *error);
	/* The keys of the merged rows, from any file's answer. */
	json_object *(*columns)(const struct merge *merge, json_object *answer);
	int (*add)(struct merge *merge, json_object *answer);
	/* Called after each host if they stay apart, and else once. */
	int (*take_rows)(struct merge *merge, struct merged_rows *merged);
	void (*free)(void *sums);
};

extern const struct merge_ops merge_top, merge_why, merge_noise;

/* On how many hosts a row has hits, and which has most. Of equals, that is the first. */
struct spread {
	uint64_t n_hosts, latest_hits, worst_hits;
	const char *latest, *worst;
};

static inline void spread_add(struct spread *spread, const char *host, uint64_t hits)
{
	if (host != spread->latest) {
		spread->latest = host;
		spread->latest_hits = 0;
		spread->n_hosts++;
	}
	spread->latest_hits += hits;
	if (!spread->worst || spread->latest_hits > spread->worst_hits) {
		spread->worst = host;
		spread->worst_hits = spread->latest_hits;
	}
}

static inline void spread_describe(const struct spread *spread, json_object *row)
{
	json_set_text(row, "host", spread->worst);
	json_set_number(row, "hosts", spread->n_hosts);
	json_set_text(row, "worst_host", spread->worst);
	json_set_number(row, "worst_host_hits", spread->worst_hits);
}

static inline void spread_add_columns(json_object *columns)
{
	json_push_text(columns, "hosts");
	json_push_text(columns, "worst_host");
	json_push_text(columns, "worst_host_hits");
}

/* Adds one count to another. Null is unknown, and so is a sum of 0 to which an unknown one belongs. */
static inline void count_add(json_object *sum, json_object *part, const char *key)
{
	uint64_t total = json_number(sum, key) + json_number(part, key);

	json_set_known(sum, key, total || (json_get(sum, key) && json_get(part, key)), total);
}
