// SPDX-License-Identifier: GPL-2.0-or-later
/* Speaks up while the calling thread is stuck in the kernel, and keeps systemd from giving up on it. */
#pragma once

#include "common/base/util.h"

#define WAITING_FOR_TRACER                                                                                   \
	"Waiting for the kernel's tracing lock. Another tracer holds it, most likely to resize its "         \
	"buffers, which needs a moment on each CPU; a real-time task may be holding one. Pause that task "   \
	"once."

struct wait_notice;

/* `message` is logged if wait_notice_end() has not come within a few seconds. It must last until then. */
struct wait_notice *wait_notice_begin(const char *message);
void wait_notice_end(struct wait_notice *notice);
DEFINE_AUTO(wait_notice, wait_notice_end);
