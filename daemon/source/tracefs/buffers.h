// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the instances' buffers. It only ever reads without blocking: a reader that waits, or polls, makes
 * the writing CPU send itself an IPI to wake it.
 */
#pragma once

#include "daemon/source/source.h"

struct tep_handle;
struct buffers;

/* It takes a name relative to an instance, and gives a descriptor that never blocks, or -1. */
typedef int file_opener(void *context, const char *file);

int buffers_open(file_opener *open_file, void *context, const struct cpuset *possible, struct buffers **ret,
		 struct error *error);
/* Adds the second instance's buffers. A CPU's is read once the second call, on any thread, has named it. */
int buffers_open_noise(struct buffers *buffers, file_opener *open_file, void *context, struct error *error);
void buffers_read_noise_of(struct buffers *buffers, const struct cpuset *cpus);
void buffers_free(struct buffers *buffers);
/* Before the first drain, and after the buffers were emptied. The arguments are as for decoder_new(). */
void buffers_start(struct buffers *buffers, struct tep_handle *formats, const char *constant_texts);

/* As in struct source_ops. */
void buffers_add_formats(struct buffers *buffers, struct tep_handle *formats);
struct drained buffers_drain(struct buffers *buffers, uint64_t watermark_ns, size_t budget,
			     struct event_sink sink);
void buffers_stop_reading(struct buffers *buffers);
bool buffers_count_lost(const struct buffers *buffers, enum hit_class class, unsigned int cpu, uint64_t *ret);
