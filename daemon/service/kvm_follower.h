// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Switches KVM's events on if KVM is loaded after the start. That sends IPIs, so it is tried only right after
 * a module was loaded, which has just sent some to every CPU.
 */
#pragma once

#include <uv.h>

#include "daemon/rollup/pipeline.h"
#include "daemon/source/source.h"

struct kvm_follower;

struct kvm_follower *kvm_follower_new(uv_loop_t *loop, struct source *source, struct pipeline *pipeline);
void kvm_follower_free(struct kvm_follower *follower);
/* After each drain. */
void kvm_follower_advance(struct kvm_follower *follower);
