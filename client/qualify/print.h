// SPDX-License-Identifier: GPL-2.0-or-later
/* The answer of qualify on a terminal, and the tables that its report shares. */
#pragma once

#include "client/render/table.h"

#define UNEXPLAINED_GAPS_MEAN                                                                                \
	"interrupt entry and exit, firmware (SMIs), a hypervisor, frequency changes or a busy sibling "      \
	"thread"

void qualify_print(json_object *answer);
/* For its `rows`. */
void view_add_qualified_cpus(struct view *view);
