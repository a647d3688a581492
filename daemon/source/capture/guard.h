// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libtracecmd believes a file's lengths and offsets, so a damaged one can make it crash, spin or allocate
 * without end. The guard turns each into one line that names the file, and exit status 1. It takes over
 * the process's signals for faults, and SIGPROF.
 */
#pragma once

#include "common/base/util.h"

/* The limits on time and memory grow with the file's size. */
void guard_start(const char *path, uint64_t file_size);
void guard_stop(void);
/* A database that is not to be left behind half filled. */
void guard_remove_on_failure(const char *database);

/* The library has got somewhere, or is about to be called: its time limit starts again. */
void guard_note_progress(void);
/* No limit runs until the next progress. */
void guard_rest(void);
