// SPDX-License-Identifier: GPL-2.0-or-later
/* A file that appears whole or not at all: it is written beside its place, and then renamed. */
#pragma once

#include <sys/types.h>

#include "common/base/util.h"

struct atomic_file;

/* `mode` is as for open(). This and atomic_file_commit() return 0 or a negative errno. */
int atomic_file_open(const char *path, mode_t mode, struct atomic_file **ret);
/* Write errors are left in the stream, for atomic_file_commit(). */
FILE *atomic_file_stream(const struct atomic_file *file);
int atomic_file_commit(struct atomic_file *file);
/* Discards a file that was not committed. */
void atomic_file_free(struct atomic_file *file);
DEFINE_AUTO(atomic_file, atomic_file_free);
