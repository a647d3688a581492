// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/bus/wire.h"

#include "common/model/column.h"

/* What any value counts for, beside its text. */
#define VALUE_BYTES 16

static int append_texts(sd_bus_message *message, json_object *array)
{
	int r = sd_bus_message_open_container(message, 'a', "s");

	JSON_FOREACH (item, array)
		if (r >= 0)
			r = sd_bus_message_append(message, "s", json_object_get_string(item) ?: "");
	return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_numbers(sd_bus_message *message, json_object *array)
{
	int r = sd_bus_message_open_container(message, 'a', "t");

	JSON_FOREACH (item, array)
		if (r >= 0)
			r = sd_bus_message_append(message, "t", json_object_get_uint64(item));
	return r < 0 ? r : sd_bus_message_close_container(message);
}

static const char *signature_of(const char *key, json_object *value)
{
	const struct column *column;

	switch (json_object_get_type(value)) {
	case json_type_boolean:
		return "b";
	case json_type_int:
		if (streq(key, "offset_ns"))
			return "x";
		column = column_find(key);
		return (column && column->type == COLUMN_ID) || streq(key, "limit") ? "u" : "t";
	case json_type_double:
		return "d";
	case json_type_object:
		return "a{sv}";
	case json_type_array:
		value = json_length(value) ? json_object_array_get_idx(value, 0) : NULL;
		if (json_object_is_type(value, json_type_int))
			return "at";
		return json_object_is_type(value, json_type_object) || streq(key, "interruptions") ? "aa{sv}"
												   : "as";
	default:
		return "s";
	}
}

static int append_value(sd_bus_message *message, const char *signature, json_object *value)
{
	switch (signature[0]) {
	case 'b':
		return sd_bus_message_append(message, "b", (int)json_object_get_boolean(value));
	case 'u':
		return sd_bus_message_append(message, "u", (uint32_t)json_object_get_uint64(value));
	case 't':
		return sd_bus_message_append(message, "t", json_object_get_uint64(value));
	case 'x':
		return sd_bus_message_append(message, "x", json_object_get_int64(value));
	case 'd':
		return sd_bus_message_append(message, "d", json_object_get_double(value));
	case 's':
		return sd_bus_message_append(message, "s", json_object_get_string(value));
	default:
		if (signature[1] == 's')
			return append_texts(message, value);
		if (signature[1] == 't')
			return append_numbers(message, value);
		return signature[1] == 'a' ? wire_append_rows(message, value)
					   : wire_append_object(message, value);
	}
}

static int append_entry(sd_bus_message *message, const char *key, json_object *value)
{
	const char *signature = signature_of(key, value);
	int r = sd_bus_message_open_container(message, 'e', "sv");

	if (r >= 0)
		r = sd_bus_message_append(message, "s", key);
	if (r >= 0)
		r = sd_bus_message_open_container(message, 'v', signature);
	if (r >= 0)
		r = append_value(message, signature, value);
	if (r >= 0)
		r = sd_bus_message_close_container(message);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

int wire_append_object(sd_bus_message *message, json_object *object)
{
	int r = sd_bus_message_open_container(message, 'a', "{sv}");

	json_object_object_foreach (object, key, value)
		if (r >= 0 && value)
			r = append_entry(message, key, value);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

int wire_append_rows(sd_bus_message *message, json_object *rows)
{
	int r = sd_bus_message_open_container(message, 'a', "a{sv}");

	JSON_FOREACH (row, rows)
		if (r >= 0)
			r = wire_append_object(message, row);
	return r < 0 ? r : sd_bus_message_close_container(message);
}

/* Some languages have no other kind of number. */
static json_object *number_from(double value)
{
	bool is_whole = value > -0x1p53 && value < 0x1p53 && value == (double)(int64_t)value;

	return is_whole ? must(json_object_new_int64((int64_t)value)) : json_new_rate(value);
}

static int use_room(size_t *room, const char *text)
{
	size_t bytes = VALUE_BYTES + strlen(text);

	if (bytes > *room)
		return -E2BIG;
	*room -= bytes;
	return 0;
}

static int read_basic(sd_bus_message *message, char type, size_t *room, json_object **ret)
{
	union {
		const char *s;
		uint8_t y;
		int16_t n;
		uint16_t q;
		int32_t i;
		uint32_t u;
		int64_t x;
		uint64_t t;
		double d;
	} value;
	int r = strchr("sbynqiuxtd", type) ? sd_bus_message_read_basic(message, type, &value) : -ENXIO;

	if (r < 0 || (r = use_room(room, type == 's' ? value.s : "")) < 0)
		return r;
	if (type == 's')
		*ret = must(json_object_new_string(value.s));
	else if (type == 'b')
		*ret = must(json_object_new_boolean(value.i));
	else if (type == 'd')
		*ret = number_from(value.d);
	else if (type == 'y' || type == 'n' || type == 'q')
		*ret = must(json_object_new_int(type == 'y' ? value.y : type == 'n' ? value.n : value.q));
	else if (type == 'i' || type == 'x')
		*ret = must(json_object_new_int64(type == 'i' ? value.i : value.x));
	else
		*ret = must(json_object_new_uint64(type == 'u' ? value.u : value.t));
	return 0;
}

static int read_items(sd_bus_message *message, size_t *room, json_object *array)
{
	json_object *item;
	int r;

	while ((r = wire_read_within(message, room, &item)) > 0)
		json_push(array, item);
	return r;
}

static int read_entries(sd_bus_message *message, size_t *room, json_object *object)
{
	int r;

	while ((r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
		json_object *value = NULL;
		const char *key;

		if ((r = sd_bus_message_read(message, "s", &key)) < 0 || (r = use_room(room, key)) < 0 ||
		    (r = wire_read_within(message, room, &value)) < 0)
			return r;
		json_set(object, key, value);
		if ((r = sd_bus_message_exit_container(message)) < 0)
			return r;
	}
	return r;
}

int wire_read_within(sd_bus_message *message, size_t *room, json_object **ret)
{
	AUTO(json) value = NULL;
	const char *contents;
	char type;
	int r = sd_bus_message_peek_type(message, &type, &contents);

	if (r <= 0)
		return r;
	if (type != 'a' && type != 'v')
		return read_basic(message, type, room, ret) ?: 1;
	if ((r = use_room(room, "")) < 0 || (r = sd_bus_message_enter_container(message, type, contents)) < 0)
		return r;
	if (type == 'v')
		r = wire_read_within(message, room, &value);
	else if (contents[0] == '{')
		r = read_entries(message, room, value = json_new_object());
	else
		r = read_items(message, room, value = json_new_array());
	if (r < 0 || (r = sd_bus_message_exit_container(message)) < 0)
		return r;
	*ret = TAKE(value);
	return 1;
}

int wire_read(sd_bus_message *message, json_object **ret)
{
	return wire_read_within(message, &(size_t){ SIZE_MAX }, ret);
}
