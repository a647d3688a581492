// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns ring-buffer records into events, by offsets that are worked out once from the formats. */
#pragma once

#include "daemon/source/decode/dialect.h"

struct decoder;

/* `constant_texts` is the kernel's printk_formats file, or NULL. arm64 names an IPI by the address of one. */
struct decoder *decoder_new(struct tep_handle *formats, const char *constant_texts);
void decoder_free(struct decoder *decoder);
DEFINE_AUTO(decoder, decoder_free);

/*
 * Fills in all but the time. NULL for a record that ipid does not use. NULL too for one that is cut short
 * or has no format, which may have been a hit: then, and only then, the event's type is EVENT_LOSS.
 */
const struct event_spec *decoder_read(struct decoder *decoder, unsigned int cpu, struct bytes record,
				      struct event *event);
