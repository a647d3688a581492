// SPDX-License-Identifier: GPL-2.0-or-later
/* The running kernel's formats of the events that ipid uses. All of its formats would take megabytes. */
#pragma once

#include "daemon/source/decode/event_formats.h"

struct tep_handle *formats_read(void);
