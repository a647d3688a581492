// SPDX-License-Identifier: GPL-2.0-or-later
/* Speaks up while the calling thread is stuck in the kernel, and keeps systemd from giving up on it. */
#pragma once

#include "common/util.h"

struct stall;

/* `message` is logged if stall_end() has not come within a few seconds. It must last until then. */
struct stall *stall_begin(const char *message);
void stall_end(struct stall *stall);
DEFINE_AUTO(stall, stall_end);
