// SPDX-License-Identifier: GPL-2.0-or-later
/* A set of CPUs in a trace's text: "6" is CPUs 1 and 2 from the kernel, and CPU 6 from trace-cmd. */
#pragma once

#include "common/base/cpuset.h"
#include "daemon/core/event.h"

enum notation {
	NOTATION_UNKNOWN,
	NOTATION_HEX,
	NOTATION_LIST,
	N_NOTATIONS,
};

/* Unknown if the text can be either. */
enum notation mask_notation(struct bytes text);
/* `trace-cmd report -R` prints where in its record the mask is, and not the mask. */
bool mask_is_raw(struct bytes text, const char *fields);
bool mask_parse(struct bytes text, enum notation notation, struct cpuset *ret);
