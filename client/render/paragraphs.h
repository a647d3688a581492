// SPDX-License-Identifier: GPL-2.0-or-later
/* The rows of Why as text: a paragraph for each cause, with a label before each part. */
#pragma once

#include "common/base/json.h"

/* The column in which the text beside a label starts. */
#define PARAGRAPH_LABEL_WIDTH 12

/* To standard output, wrapped if that is a terminal. */
void paragraph_print(json_object *row);
/* The same for one part of a paragraph. */
void paragraph_print_prose(const char *label, const char *text);
/* Not wrapped. To be freed. */
char *paragraphs_text(json_object *rows);
