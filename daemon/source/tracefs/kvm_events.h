// SPDX-License-Identifier: GPL-2.0-or-later
/* KVM's events in the second instance. They are in a module, so they can appear while the daemon runs. */
#pragma once

#include "daemon/source/tracefs/instance.h"

bool kvm_events_exist(void);
bool kvm_events_are_on(const struct instance *instance);
/* It sends IPIs, unless they are on already. */
int kvm_events_switch_on(struct instance *instance, struct error *error);
