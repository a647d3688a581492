// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the database within MaxDatabaseSize=. */
#pragma once

#include "daemon/storage/prune.h"

/* `shrinking` lasts from one commit to the next: the records passed their high mark, and not yet the low one.
 */
void size_cap_apply(struct pruning *pruning, uint64_t now_usec, bool *shrinking);
