// SPDX-License-Identifier: GPL-2.0-or-later
/* The keys that a row of an answer can have, with their headings and types. */
#pragma once

#include "common/model/field.h"

enum column_type {
	COLUMN_TEXT,
	COLUMN_ID, /* a CPU or a pid: `u` on the bus, where other numbers are `t` */
	COLUMN_COUNT,
	COLUMN_NS,
	COLUMN_TIME,
	COLUMN_BOOL,
	COLUMN_LIST,
};

/* A key of a row in an answer: every field, and what is measured about hits. */
struct column {
	const char *key;
	const char *heading;
	enum column_type type;
};

const struct column *column_find(const char *key);
/* For a name that a user gave. The error tells a column that is no field from a slip. */
int field_parse(const char *key, enum field *ret, struct error *error);
