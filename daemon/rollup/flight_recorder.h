// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Every recent hit, in a bounded amount of memory. Times are on the stored clock. All calls are for one
 * thread, but any thread can read a recording while hits go on being added.
 */
#pragma once

#include "common/recording/recording.h"
#include "daemon/core/hit.h"

/* One CPU may have this part of the memory, and all CPUs that are not isolated the second. */
#define RECORDER_CPU_DIVISOR 4
#define RECORDER_HOUSEKEEPING_DIVISOR 8

struct flight_recorder;
struct flight_recorder *flight_recorder_new(unsigned int n_cpus, uint64_t start_ns);
void flight_recorder_free(struct flight_recorder *recorder);

/* It starts at 0, which records nothing. */
void flight_recorder_set_size(struct flight_recorder *recorder, size_t bytes);
/* What it takes, less what only recordings still hold. */
size_t flight_recorder_bytes(const struct flight_recorder *recorder);

void flight_recorder_add(struct flight_recorder *recorder, const struct hit *hit, uint64_t time_ns,
			 unsigned int news);
/* This CPU had hits up to that time which it was not given. */
void flight_recorder_note_missed(struct flight_recorder *recorder, unsigned int cpu, uint64_t time_ns);
/* The hits that it holds are of times that are about to come again, so it starts afresh. */
void flight_recorder_set_back(struct flight_recorder *recorder, uint64_t from_ns, uint64_t to_ns);
/* Call it when interned names have been freed, as a new one can have the address of an old one. */
void flight_recorder_forget_names(struct flight_recorder *recorder);

/* Of these CPUs, or of all for NULL. Its chunks are not freed before it is released. */
struct recording *flight_recorder_take(struct flight_recorder *recorder, const struct cpuset *cpus);
void recording_release(struct recording *recording);
