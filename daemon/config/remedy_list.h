// SPDX-License-Identifier: GPL-2.0-or-later
/* The [Remedy] sections of one cause. common/query/remedies.h chooses among them. */
#pragma once

#include "common/base/ini.h"
#include "common/base/json.h"

struct remedy_list {
	struct remedy *all;
	size_t count;
};

/* Starts a section. It replaces one of the same name from an earlier file. `ret` holds until the next. */
int remedy_list_begin(struct remedy_list *list, const char *name, const struct ini_line *heading,
		      struct remedy **ret, struct error *error);
int remedy_set(struct remedy *remedy, const char *key, const char *value, struct error *error);
/* Switches off those that other files than this one gave. */
void remedy_list_keep_only(struct remedy_list *list, const char *file);
int remedy_list_check(const struct remedy_list *list, struct error *error);
/* An array of objects with `name`, `text`, and the arrays `if`, `in_force` and `user_frames`. */
json_object *remedy_list_describe(const struct remedy_list *list);
void remedy_list_clear(struct remedy_list *list);
