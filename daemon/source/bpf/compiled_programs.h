// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The programs of kernel/ as bytes, in headers that bpftool writes. libbpf cannot leave out a kernel function
 * that is missing without searching the modules, so there is a build with bpf_preempt_disable() and one
 * without.
 */
#pragma once
#pragma GCC system_header

#include "daemon/source/bpf/guarded.skeleton.h"
#include "daemon/source/bpf/plain.skeleton.h"
