// SPDX-License-Identifier: GPL-2.0-or-later
/* The catalogue in memory, for the files that load it and match hits with it. */
#pragma once

#include "common/base/json.h"
#include "common/model/filter.h"
#include "daemon/config/remedy_list.h"

struct cause {
	char *id, *step, *explanation, *remedy;
	struct globs functions, callsites, frames, comms, reasons;
	struct remedy_list remedies;
	/* A bit for each local kind that it is for. With none it is for sent hits. */
	unsigned int kinds;
	json_object *settings;
	bool own, disabled, shipped;
	size_t number;
	/* Its latest heading. */
	char *file;
	unsigned int line;
};

struct causes {
	/* In the order of precedence, so the first that fits a hit is its cause. */
	struct cause *all;
	size_t count;
};
