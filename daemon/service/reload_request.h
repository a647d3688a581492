// SPDX-License-Identifier: GPL-2.0-or-later
/* The unit's ExecReload=: asks the daemon to reload, in a way that interrupts no CPU. */
#pragma once

#include "common/base/util.h"

/* Also for a reload that fails. */
void reload_keep_mount_namespace(void);
/* The command has no sandbox, and must not pass a config that the daemon may not read. */
void reload_take_rights_of(pid_t daemon);
int reload_request(pid_t daemon, struct error *error);
