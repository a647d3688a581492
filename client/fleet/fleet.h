// SPDX-License-Identifier: GPL-2.0-or-later
/* The databases of many hosts, asked as one. Only one of them is open at a time. */
#pragma once

#include "client/cli/options.h"

struct fleet;

/* Takes the paths and the filters on hosts from the options, which have to outlive it. */
int fleet_open(const struct cli_options *options, struct fleet **ret, struct error *error);
void fleet_free(struct fleet *fleet);

/* What relative times count from: the wall clock, or if all files are of captures, the latest end. */
uint64_t fleet_now_usec(const struct fleet *fleet);

/*
 * For Top, Noise and Why, as query_run_lazy(), but `by` can have `host`. A file that fails is named in the
 * coverage, and is an error only if no other answers.
 */
int fleet_ask(struct fleet *fleet, const char *method, json_object *request, json_object **ret,
	      struct error *error);
