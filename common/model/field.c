// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/field.h"

/* clang-format off */
const struct field_info fields[N_FIELDS + 1] = {
#define X(constant, key_, rule_key_, heading, meaning_, ...) \
	{ .key = (key_), .rule_key = (rule_key_), .meaning = (meaning_), __VA_ARGS__ },
	HIT_FIELDS(X)
#undef X
	{ .key = "cpu", .rule_key = "CPUs", .meaning = "the CPU that was hit" },
};
/* clang-format on */

bool field_has_key(const char *key)
{
	FOREACH (field, fields)
		if (streq(field->key, key))
			return true;
	return false;
}
