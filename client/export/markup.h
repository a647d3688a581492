// SPDX-License-Identifier: GPL-2.0-or-later
/* Writing HTML in which other people's text stays text. */
#pragma once

#include "client/export/export.h"
#include "common/base/times.h"

/*
 * Writes `markup` as it is, with the next argument in place of each of these:
 *   %s  text, escaped; NULL is a dash      %n  a uint64_t, its digits in groups
 *   %t  a uint64_t of nanoseconds          %f  a double, for a coordinate
 * No conversion passes markup through, so no argument can become any.
 */
void markup(struct exporter *exporter, const char *markup, ...);
/* A table cell with the count or duration at `key`, or a dash if it is unknown. */
void markup_number_cell(struct exporter *exporter, json_object *row, const char *key);
