// SPDX-License-Identifier: GPL-2.0-or-later
/* /metrics over HTTP. */
#pragma once

#include "common/base/util.h"

struct scraper {
	/* Returns the page, from malloc(). Called for one request at a time, on the server's thread. */
	char *(*scrape)(void *context);
	void *context;
};

/* Serves until SIGTERM or SIGINT. `address` is as for listener_open(). */
int server_run(const char *address, struct scraper *scraper, struct error *error);
