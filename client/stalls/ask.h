// SPDX-License-Identifier: GPL-2.0-or-later
/* Has stalls explained, in as many calls as that takes. */
#pragma once

#include "client/backend/backend.h"
#include "client/stalls/stall.h"

/*
 * `request` has the keys of Explain but the stalls. The rows are added to `*answer`, which can start as
 * NULL and is the caller's to free after a failure too.
 */
int stalls_ask(struct backend *backend, json_object *request, const struct stall *stalls, size_t count,
	       json_object **answer, struct error *error);
