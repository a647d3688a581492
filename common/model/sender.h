// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/model/field.h"

/* What tells one stream of hits on a CPU from another. Interned names; NULL is unknown. */
struct sender {
	const char *field[N_FIELDS];
};

void sender_mark_names(const struct sender *sender);
/* Where there is no room for another sender: all but its kind becomes `other`. */
void sender_fold(struct sender *sender, const char *other);
