// SPDX-License-Identifier: GPL-2.0-or-later
/* Unwinds a copy with libdw. It stops at the first frame that it cannot be sure of. */
#pragma once

#include "unwinder/messages.h"

struct unwinder;

/* It asks its questions on the socket. */
struct unwinder *unwinder_new(int socket);
/* As common/model/user_stack.h describes it, without the outer frames that do not fit. Empty if none is
 * known. */
void unwinder_run(struct unwinder *unwinder, const struct job *job, char stack[NAME_MAX_BYTES]);
