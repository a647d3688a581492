// SPDX-License-Identifier: GPL-2.0-or-later
/* What no bucket has. To group or filter by one of these, a query reads single hits. */
#pragma once

#include "common/base/util.h"

enum single_key {
	SINGLE_PID,
	SINGLE_TID,
	/* The kernel's and the user's together. There is no filter on it. */
	SINGLE_STACK,
	N_SINGLE_KEYS,
};

#define N_ID_KEYS SINGLE_STACK
#define IDS_MAX 1024

extern const char *const single_keys[N_SINGLE_KEYS];

/* N_SINGLE_KEYS if it is none of them. */
enum single_key single_key_find(const char *key);

struct ids {
	uint32_t *values;
	size_t count;
};

/* Adds a list that is split at commas and blanks. */
int ids_add(struct ids *ids, const char *list, struct error *error);
bool ids_have(const struct ids *ids, uint32_t id);
