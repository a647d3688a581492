// SPDX-License-Identifier: GPL-2.0-or-later
/* CSV as RFC 4180 has it. Null is an empty field, a list is joined with commas, and objects are JSON. */
#pragma once

#include "common/base/json.h"

/* With no row, the header. */
void csv_print_record(json_object *columns, json_object *row);
void csv_print_rows(json_object *columns, json_object *rows);
/* A header and one record. Nested objects give columns such as `coverage.complete`. */
void csv_print_object(json_object *object, bool (*goes_last)(const char *column));
