// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/sender.h"

#include "common/base/names.h"

void sender_mark_names(const struct sender *sender)
{
	FOREACH (name, sender->field)
		names_mark(*name);
}

void sender_fold(struct sender *sender, const char *other)
{
	for (size_t i = 0; i < N_FIELDS; i++)
		if (i != FIELD_KIND)
			sender->field[i] = other;
}
