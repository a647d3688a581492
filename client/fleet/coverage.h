// SPDX-License-Identifier: GPL-2.0-or-later
/* How far a fleet's answer can be trusted: for each host, and in all. */
#pragma once

#include "client/fleet/hosts.h"
#include "common/base/json.h"

struct fleet_coverage;

struct fleet_coverage *fleet_coverage_new(struct names *names);
void fleet_coverage_free(struct fleet_coverage *coverage);
DEFINE_AUTO(fleet_coverage, fleet_coverage_free);

/* Each of these is about the host that is being read. */
void fleet_coverage_add_answer(struct fleet_coverage *coverage, const struct host_file *file,
			       json_object *answer);
void fleet_coverage_add_failure(struct fleet_coverage *coverage, const char *reason);
void fleet_coverage_add_remark(struct fleet_coverage *coverage, const char *text);
void fleet_coverage_end_host(struct fleet_coverage *coverage, const struct host *host);

/* Sets the answer's window, `unmatchable` and `coverage`. The latter can then only be freed. */
void fleet_coverage_finish(struct fleet_coverage *coverage, json_object *answer);
