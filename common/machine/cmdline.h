// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's command line. */
#pragma once

#include "common/base/util.h"

/*
 * Splits off the next parameter, in place. `value` is NULL if it has no `=`. Returns false at the end,
 * and at `--`, after which the rest is for init.
 */
bool cmdline_next(char **cursor, char **name, char **value);
