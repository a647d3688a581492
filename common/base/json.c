// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/json.h"

#include <assert.h>
#include <stdarg.h>

json_object *json_new_object(void)
{
	return must(json_object_new_object());
}

json_object *json_new_array(void)
{
	return must(json_object_new_array());
}

json_object *json_copy(json_object *value)
{
	json_object *copy = NULL;

	return value && json_object_deep_copy(value, &copy, NULL) < 0 ? must(NULL) : copy;
}

size_t json_length(const json_object *array)
{
	if (!json_object_is_type(array, json_type_array))
		return 0;
	/* A lazy list of rows.h must not pass for an empty one. */
	assert(!json_object_get_userdata((json_object *)array));
	return json_object_array_length(array);
}

bool json_has_text(const json_object *array, const char *text)
{
	JSON_FOREACH (item, array)
		if (streq(json_object_get_string(item), text))
			return true;
	return false;
}

json_object *json_set(json_object *object, const char *key, json_object *value)
{
	if (json_object_object_add(object, key, value) < 0)
		must(NULL);
	return value;
}

json_object *json_push(json_object *array, json_object *value)
{
	if (json_object_array_add(array, value) < 0)
		must(NULL);
	return value;
}

void json_push_text(json_object *array, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO(string) text = xvasprintf(format, arguments);
	va_end(arguments);
	json_push(array, must(json_object_new_string(text)));
}

void json_set_text(json_object *object, const char *key, const char *text)
{
	json_set(object, key, text ? must(json_object_new_string(text)) : NULL);
}

void json_set_number(json_object *object, const char *key, uint64_t number)
{
	json_set(object, key, must(json_object_new_uint64(number)));
}

void json_set_bool(json_object *object, const char *key, bool value)
{
	json_set(object, key, must(json_object_new_boolean(value)));
}

void json_set_known(json_object *object, const char *key, bool known, uint64_t number)
{
	if (known)
		json_set_number(object, key, number);
	else
		json_set(object, key, NULL);
}

json_object *json_get(const json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *json_text(const json_object *object, const char *key)
{
	return json_object_get_string(json_get(object, key));
}

uint64_t json_number(const json_object *object, const char *key)
{
	return json_object_get_uint64(json_get(object, key));
}

bool json_flag(const json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key));
}

const char *json_serialize(json_object *value)
{
	return json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
		       ?: must(NULL);
}

json_object *json_new_rate(double rate)
{
	char text[32];

	(void)snprintf(text, sizeof(text), "%.6g", rate);
	return must(json_object_new_double_s(strtod(text, NULL), text));
}
