// SPDX-License-Identifier: GPL-2.0-or-later
/* The notes of many hosts, cut down to a few lines. Each host's own are in its coverage. */
#pragma once

#include "common/base/json.h"

/* The graver come first. */
enum note_rank {
	NOTE_UNREAD,
	NOTE_INCOMPLETE,
	NOTE_REMARK,
	N_NOTE_RANKS,
};

struct fleet_notes;

struct fleet_notes *fleet_notes_new(void);
void fleet_notes_free(struct fleet_notes *notes);

/* Notes come host by host, and `host` has to outlive them. Hosts with the same text share a line. */
void fleet_notes_add(struct fleet_notes *notes, enum note_rank rank, const char *host, const char *text);
void fleet_notes_list(const struct fleet_notes *notes, enum note_rank rank, json_object *list);
