// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <stdint.h>

/* Visits each thread that /proc lists. */
void proc_visit_threads(void (*visit)(void *context, uint32_t tid), void *context);
