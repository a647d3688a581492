// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a capture into an open database, by running the ipid that is installed beside this program. */
#pragma once

#include "common/db/db.h"

/* `config` can be NULL. Where ipid has printed why it failed, the error's text is empty. */
int replay_capture(const char *capture, const char *config, bool keeps_all, sqlite3 **ret,
		   struct error *error);
