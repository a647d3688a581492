// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens a database as the live daemon does, and so converts it, on a machine where nothing may be traced. */
#include "daemon/store.h"

int main(int argc, char **argv)
{
	struct error error = { "usage: ipid-open-store FILE" };
	struct store *store;

	if (argc != 2 || store_open(argv[1], STORE_LIVE, &store, &error) < 0) {
		(void)fprintf(stderr, "%s\n", error.text);
		return 1;
	}
	store_free(store);
	return 0;
}
