// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace.dat file, or the text of a trace, as a source of events, symbols and task names. */
#pragma once

#include "daemon/core/capabilities.h"
#include "daemon/core/capture_traits.h"
#include "daemon/core/host.h"

struct capture;

/* "-" is standard input. */
int capture_open(const char *path, struct capture **ret, struct error *error);
void capture_free(struct capture *capture);
DEFINE_AUTO(capture, capture_free);

unsigned int capture_cpus(const struct capture *capture);
struct capture_traits capture_traits(const struct capture *capture);
/* Its features are final only after capture_conclude(). */
const struct capabilities *capture_capabilities(const struct capture *capture);
struct host capture_host(struct capture *capture);
/* The times of its first record and of the last one that was read. */
uint64_t capture_first_ns(const struct capture *capture);
/* Whether each CPU was recorded from that moment on, unless an event of loss says otherwise. */
bool capture_starts_on_all_cpus(const struct capture *capture);
uint64_t capture_last_ns(const struct capture *capture);

void capture_connect(struct capture *capture, struct event_sink sink);
/* Hands over the next events. Returns the time reached, or UINT64_MAX at the end or at damage. */
uint64_t capture_read(struct capture *capture);
/* After capture_conclude(): how many events the file lacks, beyond those that an EVENT_LOSS told of. */
uint64_t capture_count_missing(const struct capture *capture, unsigned int cpu);
/*
 * After the last read: turns off the features whose events were not recorded, and adds to `notes` what
 * to record as well. Fails if the file was damaged, or had no IPI event and made no hit.
 */
int capture_conclude(struct capture *capture, bool has_hits, json_object *notes, struct error *error);
