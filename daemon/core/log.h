// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's messages: to the journal as a service, else to standard error. */
#pragma once

#include <syslog.h>

#include "common/base/json.h"

/* Each has an entry in data/ipid.catalog. */
#define MESSAGE_ID_ALERT "015300866ef64a55a4164c3ae7a0af25"
#define MESSAGE_ID_EVENTS_LOST "fdb1073d5c834e93a7d165d5a39201b7"
#define MESSAGE_ID_TRACING_CHANGED "5e3a290866114dfc9d6b88d8664f4649"
#define MESSAGE_ID_DATABASE_DAMAGED "d9ad4020564c440b981971373a9f047d"

/* From now on a message only joins a queue, which a thread of its own writes. Before any other thread starts.
 */
void log_start_thread(void);
/* Before the program ends: waits a moment for what is queued. */
void log_flush(void);

void log_line(int priority, const char *format, ...) PRINTF(2);
/* Always goes to the journal. Each key of `values` that is not null becomes a field IPID_KEY. */
void log_structured(int priority, const char *message_id, json_object *values, const char *text);
/* Logs a condition that lasts once, until its text changes. `latest` remembers it; "" clears it. */
void log_once(struct error *latest, int priority, const char *text);
