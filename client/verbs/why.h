// SPDX-License-Identifier: GPL-2.0-or-later
/* The paragraphs of ipictl why, for the live screen. */
#pragma once

#include "common/base/json.h"

/* The column in which the text beside a label starts. */
#define WHY_LABEL_WIDTH 12

/* Not wrapped. To be freed. */
char *why_text(json_object *rows);
