// SPDX-License-Identifier: GPL-2.0-or-later
/* The mutes of a Rules answer. */
#pragma once

#include "common/base/json.h"

/* A line for each. */
void mutes_print(json_object *answer);
