// SPDX-License-Identifier: GPL-2.0-or-later
/* The rows of the event table, looked up in the formats of one kernel. */
#pragma once

#include <event-parse.h>

#include "daemon/source/decode/dialect.h"

/* The event's format, if it exists and has the fields that the spec needs. */
struct tep_event *event_spec_find(const struct event_spec *spec, struct tep_handle *formats);
struct tep_format_field *event_spec_field(const struct event_spec *spec, struct tep_event *format,
					  enum slot slot);

/* Chooses by the formats that exist, in place of any earlier choice. False if none of them tells of a send.
 */
bool dialect_choose(struct tep_handle *formats, struct dialect *dialect);
