// SPDX-License-Identifier: GPL-2.0-or-later
/* The fact `status`, from which `ipictl status` is made. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/core/capabilities.h"
#include "daemon/rollup/batch.h"

struct event_counts {
	uint64_t read, lost[N_CLASSES];
};

json_object *status_describe(const struct capabilities *capabilities, const struct config *config,
			     const struct span *span, const struct event_counts *events);
