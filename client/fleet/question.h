// SPDX-License-Identifier: GPL-2.0-or-later
/* The request that one file of a fleet gets. */
#pragma once

#include "client/fleet/hosts.h"
#include "common/base/json.h"

enum question_fit {
	QUESTION_FITS,
	/* Other files of the host speak for all of the window. */
	QUESTION_OTHER_TIME,
	QUESTION_OTHER_CPUS,
};

/* Narrows a request to the file's own time and its machine's CPUs. */
enum question_fit question_fit_to_file(json_object *request, const struct host_file *file);
