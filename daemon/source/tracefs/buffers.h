// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the instance's buffers. It only ever reads without blocking: a reader that waits, or polls, makes
 * the writing CPU send itself an IPI to wake it.
 */
#pragma once

#include "daemon/source/source.h"

struct tep_handle;
struct buffers;

/* `open_file` takes a name relative to the instance, and gives a descriptor that never blocks, or -1. */
int buffers_open(int (*open_file)(void *context, const char *file), void *context,
		 const struct cpuset *possible, struct buffers **ret, struct error *error);
void buffers_free(struct buffers *buffers);
/* Before the first drain, and after the buffers were emptied. The arguments are as for decoder_new(). */
void buffers_start(struct buffers *buffers, struct tep_handle *formats, const char *constant_texts);

/* As in struct source_ops. */
struct drained buffers_drain(struct buffers *buffers, uint64_t watermark_ns, size_t budget,
			     struct event_sink sink);
void buffers_stop_reading(struct buffers *buffers);
bool buffers_count_lost(const struct buffers *buffers, unsigned int cpu, uint64_t *ret);
