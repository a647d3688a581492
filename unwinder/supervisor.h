// SPDX-License-Identifier: GPL-2.0-or-later
/* The side with privileges. It runs the parser, hands it files, and ends it if it takes too long. */
#pragma once

#include "unwinder/messages.h"

struct supervisor;

struct supervisor *supervisor_new(void);
void supervisor_free(struct supervisor *supervisor);
DEFINE_AUTO(supervisor, supervisor_free);

/* The error goes on from the program's name. */
int supervisor_start_parser(struct supervisor *supervisor, struct error *error);
/* NULL if the stack cannot be told. To be freed. */
char *supervisor_unwind(struct supervisor *supervisor, const struct user_copy *copy);
