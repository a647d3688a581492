// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of verbs. It is made from the names in meson.build; NAME.c defines the row verb_NAME. */
#pragma once

#include "client/cli/verb.h"

/* In the order of --help. Ends with NULL. */
extern const struct verb *const verb_table[];
