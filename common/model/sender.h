// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "common/model/field.h"

/* What tells one stream of hits on a CPU from another. Interned names; NULL is unknown. */
struct sender {
	const char *field[N_FIELDS];
};

/* Inline and with no branch, as each hit is compared with those before it several times. */
static inline bool sender_equal(const struct sender *a, const struct sender *b)
{
	uintptr_t difference = 0;

#pragma GCC unroll 32
	for (size_t i = 0; i < N_FIELDS; i++)
		difference |= (uintptr_t)a->field[i] ^ (uintptr_t)b->field[i];
	return difference == 0;
}

void sender_mark_names(const struct sender *sender);
/* Where there is no room for another sender: all but its kind becomes `other`. */
void sender_fold(struct sender *sender, const char *other);
