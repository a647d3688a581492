// SPDX-License-Identifier: GPL-2.0-or-later
/* All that runs in the kernel. ../hooks.c says which tracepoint each program is for. */
#include "daemon/source/bpf/kernel/arrivals.h"
#include "daemon/source/bpf/kernel/guests.h"
#include "daemon/source/bpf/kernel/local.h"
#include "daemon/source/bpf/kernel/scheduling.h"
#include "daemon/source/bpf/kernel/sends.h"
#include "daemon/source/bpf/kernel/work.h"

char program_license[] SEC("license") = "GPL";
