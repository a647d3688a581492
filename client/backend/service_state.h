// SPDX-License-Identifier: GPL-2.0-or-later
/* What systemd says of ipid.service. */
#pragma once

#include "common/base/util.h"

/*
 * Whether the service runs or is about to: it is starting, restarting, or waiting to be restarted after a
 * crash. Also true while it stops, which may be the first half of a restart. False without systemd.
 */
bool service_is_expected(void);
