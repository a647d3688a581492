// SPDX-License-Identifier: GPL-2.0-or-later
/* Choosing among a cause's remedies, by the machine's settings and the sender's user stack. */
#pragma once

#include "common/query/placeholders.h"

/*
 * The remedies of a catalogue's entry that fit, as one text that still has its placeholders. NULL if the
 * entry has none at all. Unless `is_live`, the hits may be another machine's, and no file is opened.
 */
char *remedies_choose(json_object *entry, const struct culprit *culprit, bool is_live);
