// SPDX-License-Identifier: GPL-2.0-or-later
/* What each key does. */
#pragma once

#include "client/screen/state.h"

void keys_handle(struct screen *screen, int key);
/* The text of the help page. To be freed. */
char *keys_help(void);
