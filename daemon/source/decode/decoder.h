// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns ring-buffer records into events, by offsets that are worked out once from the formats. */
#pragma once

#include "daemon/source/decode/event_formats.h"

struct decoder;

/* `constant_texts` is the kernel's printk_formats file, or NULL. arm64 names an IPI by the address of one. */
struct decoder *decoder_new(struct tep_handle *formats, const char *constant_texts);
/* Those whose ids it does not know yet. */
void decoder_add_formats(struct decoder *decoder, struct tep_handle *formats);
void decoder_free(struct decoder *decoder);
DEFINE_AUTO(decoder, decoder_free);

/* How one row of the event table reads a record. */
struct layout;

/*
 * The first use of the record's event, or NULL if ipid has none. Returns false for a record that is cut short
 * or has no format, which may have been a hit.
 */
bool decoder_find(const struct decoder *decoder, struct bytes record, const struct layout **ret);
const struct layout *decoder_next_use(const struct layout *use);
/*
 * Fills in all but the time. NULL for an event that this use drops, and for a record that is cut short: then,
 * and only then, the event's type is EVENT_LOSS.
 */
const struct event_spec *decoder_read(const struct decoder *decoder, const struct layout *layout,
				      unsigned int cpu, struct bytes record, struct event *event);
