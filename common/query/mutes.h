// SPDX-License-Identifier: GPL-2.0-or-later
/* What answers about rules and alerts say of mutes. */
#pragma once

#include "common/query/context.h"

/* Sets `mutes` in the answer: those in force at the end of the records. */
void mutes_add_in_force(struct query *query);
/* A note for each mute in the window that may have kept alerts from the answer. */
void mutes_add_remarks(struct query *query);

/* "isolated-ipi on CPU 2", for an item of `mutes`. To be freed. */
char *mute_scope_text(json_object *mute);
