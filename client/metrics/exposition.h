// SPDX-License-Identifier: GPL-2.0-or-later
/* Prometheus's text format. */
#pragma once

#include "common/base/json.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/*
 * From two answers of Counters: one of sent hits, and one with `all`, which may be NULL. Without the first it
 * holds only `ipid_up 0`, for a zero would be a claim.
 */
char *exposition_format(json_object *sent, json_object *all);
