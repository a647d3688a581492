// SPDX-License-Identifier: GPL-2.0-or-later
/* doctor's fixes as a file that another program applies. */
#pragma once

#include "client/doctor/emit_format.h"

int emit_format_find(const char *name, const struct emit_format **ret, struct error *error);
void emit(const struct emit_format *format, const struct emission *emission);
