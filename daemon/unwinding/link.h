// SPDX-License-Identifier: GPL-2.0-or-later
/* The connection to ipid-unwinder. Every call can wait for long. */
#pragma once

#include "common/base/util.h"
#include "common/model/user_copy.h"

struct unwinder_link {
	/* -1 while there is none. */
	int socket;
	/* Of an unwinder that the daemon has started itself, or 0. */
	pid_t child;
};

/* The error is short enough to be a feature's reason. */
int link_open(struct unwinder_link *link, struct error *error);
void link_close(struct unwinder_link *link);
/* Gives the stack, to be freed, or NULL if it cannot be told. A failure closes the link. */
int link_unwind(struct unwinder_link *link, const struct user_copy *copy, char **ret, struct error *error);
