// SPDX-License-Identifier: GPL-2.0-or-later
/* The work that a Why answer found still waiting, as text. */
#pragma once

#include "common/base/json.h"

/* A paragraph for each CPU that has any. */
void waiting_print(json_object *answer);
