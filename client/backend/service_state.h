// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks ipid.service, and tells one that is stopped from one that restarts. */
#pragma once

#include "client/backend/backend.h"

/* As backend_ask(), but waits for a service that is expected. -ESRCH if none is: root may then start its own.
 */
int service_ask(struct backend *backend, const char *method, json_object *request, json_object **ret,
		struct error *error);
