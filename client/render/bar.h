// SPDX-License-Identifier: GPL-2.0-or-later
/* Bars for a table's cell: block characters where the user's locale is UTF-8, else ASCII. */
#pragma once

#include "common/base/util.h"

/* To be freed. `full` fills the width, and any value but 0 shows. */
char *bar_text(uint64_t value, uint64_t full, unsigned int width);
