// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/ipid_path.h"

#include <libgen.h>

int ipid_path_find(char **ret_path, struct error *error)
{
	AUTO(string) self = realpath("/proc/self/exe", NULL);

	if (!self)
		return fail(error, -ENOENT, "cannot find ipid through /proc/self/exe: %m; mount /proc");
	*ret_path = xasprintf("%s/ipid", dirname(self));
	return 0;
}
