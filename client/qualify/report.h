// SPDX-License-Identifier: GPL-2.0-or-later
/* The answer of qualify as a page to sign. */
#pragma once

#include "client/export/export.h"

/* `out` has a request for all hits of the run. */
int qualify_report(struct exporter *out, json_object *answer);
