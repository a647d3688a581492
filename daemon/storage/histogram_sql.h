// SPDX-License-Identifier: GPL-2.0-or-later
/* Histograms in the store's SQL. The schema never names the function, so any SQLite can read the file. */
#pragma once

#include "common/db/db.h"
#include "common/model/histogram.h"

/* Ends an INSERT INTO buckets, on a connection that has the function. */
#define SQL_OR_ADD_TO_BUCKET                                                                                 \
	" ON CONFLICT (span_usec, start_usec, cpu, sender, isolated)"                                        \
	" DO UPDATE SET hits = hits + excluded.hits, ipis = ipis + excluded.ipis,"                           \
	" interrupts = ifnull(interrupts, ipis) + ifnull(excluded.interrupts, excluded.ipis),"               \
	" first_usec = min(first_usec, excluded.first_usec), last_usec = max(last_usec, "                    \
	"excluded.last_usec),"                                                                               \
	" pid = iif(excluded.last_usec >= last_usec, excluded.pid, pid),"                                    \
	" tid = iif(excluded.last_usec >= last_usec, excluded.tid, tid),"                                    \
	" stolen_ns = coalesce(stolen_ns + excluded.stolen_ns, stolen_ns, excluded.stolen_ns),"              \
	" max_ns = coalesce(max(max_ns, excluded.max_ns), max_ns, excluded.max_ns),"                         \
	" histograms = merge_histograms(histograms, excluded.histograms)"

/* Gives the connection merge_histograms(stored, new). */
int histogram_sql_register(sqlite3 *db, struct error *error);
