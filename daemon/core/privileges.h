// SPDX-License-Identifier: GPL-2.0-or-later
/* Only the start needs CAP_BPF and CAP_PERFMON. Capabilities are each thread's own. */
#pragma once

void privileges_drop_on_this_thread(void);
