// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's lockdown, whose strictest mode forbids all tracing. */
#pragma once

#include "common/base/util.h"

/* After tracing was refused: if lockdown is the reason, that takes the place of the error's text. */
void lockdown_explain(struct error *error);
