// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Drains the instance's buffers. It only ever reads without blocking: a reader that waits, or polls,
 * makes the writing CPU send itself an IPI to wake it.
 */
#pragma once

#include "daemon/source/tracefs/instance.h"

struct collector;

int collector_new(const struct instance *instance, const struct cpuset *possible, struct event_sink sink,
		  struct collector **ret, struct error *error);
void collector_free(struct collector *collector);
/* After the buffers were emptied: drops the pages that are held, and decodes by the instance's formats. */
void collector_renew(struct collector *collector, const struct instance *instance);

/* Hands over the events before `watermark_ns`. Returns the time reached, which in a storm can be earlier. */
uint64_t collector_drain(struct collector *collector, uint64_t watermark_ns);
/* Hands over what was taken from the kernel and is still held, and takes no more. */
void collector_flush(struct collector *collector);
/* How long the buffers can be left alone, at the rate of the latest drain. */
uint64_t collector_pause_ms(const struct collector *collector);
