// SPDX-License-Identifier: GPL-2.0-or-later
/* The verdict of `ipictl check`, in each form of output. */
#pragma once

#include "client/check/sums.h"
#include "client/render/verdict.h"

enum verdict check_report(const struct check *check);
