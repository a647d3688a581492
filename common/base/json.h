// SPDX-License-Identifier: GPL-2.0-or-later
/* Queries and answers are json-c objects from the database to the screen. These are the short forms. */
#pragma once

#include <json-c/json.h>

#include "common/base/util.h"

DEFINE_AUTO_TYPE(json, json_object, json_object_put);

#define JSON_FOREACH(item, array)                                                                            \
	for (size_t index_##item = 0, once_##item = 1; index_##item < json_length(array) && once_##item;     \
	     index_##item++, once_##item ^= 1)                                                               \
		for (json_object * (item) = json_object_array_get_idx((array), index_##item); once_##item;   \
		     once_##item = 0)

json_object *json_new_object(void);
json_object *json_new_array(void);
/* It shares nothing with `value`. */
json_object *json_copy(json_object *value);
/* 0 for anything but an array. */
size_t json_length(const json_object *array);

/* Whether an item of the array is this text. */
bool json_has_text(const json_object *array, const char *text);

/* These take over `value`, and return it. */
json_object *json_set(json_object *object, const char *key, json_object *value);
json_object *json_push(json_object *array, json_object *value);
void json_push_text(json_object *array, const char *format, ...) PRINTF(2);

/* NULL is stored as null. */
void json_set_text(json_object *object, const char *key, const char *text);
void json_set_number(json_object *object, const char *key, uint64_t number);
void json_set_bool(json_object *object, const char *key, bool value);
/* It is written with six significant digits. */
json_object *json_new_rate(double rate);
/* The number if it is known, else null. */
void json_set_known(json_object *object, const char *key, bool known, uint64_t number);

/* A missing key reads as NULL, 0 or false. */
json_object *json_get(const json_object *object, const char *key);
const char *json_text(const json_object *object, const char *key);
uint64_t json_number(const json_object *object, const char *key);
bool json_flag(const json_object *object, const char *key);

/* Valid as long as `value` is. */
const char *json_serialize(json_object *value);
