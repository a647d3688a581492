// SPDX-License-Identifier: GPL-2.0-or-later
/* What can be seen at one moment: the source's features, less those that are set to no or are suspended. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/core/capabilities.h"

struct suspensions {
	struct suspension {
		/* NULL while the feature is not suspended. */
		const char *cause;
		uint64_t until_ns;
	} of[N_FEATURES];
};

/* Returns whether any was over by then. */
bool suspensions_end(struct suspensions *suspensions, uint64_t now_ns);

struct features features_in_force(const struct capabilities *capabilities, const struct config *config,
				  bool from_capture, const struct suspensions *suspensions, uint64_t now_ns);
