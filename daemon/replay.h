// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "daemon/config/options.h"

/* Runs a capture through the pipeline into a new database. A failure leaves no file behind. */
int replay_run(const struct options *options, struct error *error);
