// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/field.h"

#include "common/base/text.h"

/* clang-format off */
const struct field_info fields[N_FIELDS + 1] = {
#define X(constant, key_, rule_key_, heading, meaning_, ...) \
	{ .key = (key_), .rule_key = (rule_key_), .meaning = (meaning_), __VA_ARGS__ },
	HIT_FIELDS(X)
#undef X
	{ .key = "cpu", .rule_key = "CPUs", .meaning = "the CPU that was hit", .is_number = true },
};
/* clang-format on */

bool field_has_key(const char *key)
{
	FOREACH (field, fields)
		if (streq(field->key, key))
			return true;
	return false;
}

json_object *field_to_json(enum field field, const char *value)
{
	struct error ignored;
	uint64_t number;

	if (!value)
		return NULL;
	if (!fields[field].is_number)
		return must(json_object_new_string(value));
	if (parse_count(value, 0, UINT32_MAX, &number, &ignored) < 0)
		return NULL;
	return must(json_object_new_uint64(number));
}
