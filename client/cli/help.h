// SPDX-License-Identifier: GPL-2.0-or-later
/* --help, made from the tables of verbs and options. */
#pragma once

#include "client/cli/options.h"

/* Of one verb, or of the whole program if `verb` is NULL. */
void help_print(const struct verb *const *verbs, const struct verb *verb);
