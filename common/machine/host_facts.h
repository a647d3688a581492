// SPDX-License-Identifier: GPL-2.0-or-later
/* What a report has to say about the machine that it is from. */
#pragma once

#include "common/base/json.h"

/* The texts among the facts, in the order of a report. Ends with a row that has no key. */
extern const struct host_fact {
	const char *key, *label;
	/* Optional: where it is read. */
	const char *path;
} host_facts[];

/*
 * An object with those texts, escaped, or null where one cannot be read; and `boot_usec`, when the machine
 * booted. It reads nothing that makes another CPU run, so not /proc/cpuinfo.
 */
json_object *host_facts_read(void);
