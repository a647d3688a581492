// SPDX-License-Identifier: GPL-2.0-or-later
/* Aligned tables, for people. */
#pragma once

#include "client/render/view.h"

void table_print_rows(const struct view *view, json_object *rows);
/* One line of a stream; with no row, the headings. A cell that does not fit widens its column for good. */
void table_print_line(struct view *view, json_object *row);
void table_print_facts(json_object *facts);
