// SPDX-License-Identifier: GPL-2.0-or-later
/* A progress bar on standard error. It shows only on a terminal, and only once the work has taken a while. */
#pragma once

#include "common/base/util.h"

/* In bytes. A total of 0 is not known. */
void progress_show(const char *doing, uint64_t done, uint64_t total);
/* Wipes the bar, if there is one. */
void progress_end(void);
