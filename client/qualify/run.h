// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins on some CPUs, and has their gaps explained. */
#pragma once

#include "client/qualify/prepare.h"

/*
 * SIGINT, SIGTERM and SIGHUP end the run early. It ends the private daemon, if there is one. Sets the period
 * of `answer`, `cut_short`, `failure`, and the keys of tally.h.
 */
int qualify_run(const struct qualify_setup *setup, json_object *answer, struct error *error);
