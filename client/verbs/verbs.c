// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/verbs/verbs.h"

#include "client/verbs/verb_names.h"

#define DECLARE(name) extern const struct verb verb_##name;
VERB_NAMES(DECLARE)

#define ROW(name) &verb_##name,
const struct verb *const verb_table[] = { VERB_NAMES(ROW) NULL };
