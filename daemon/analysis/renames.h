// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Some kernels, such as 6.18, do not say which task a rename is for. The event has the old name, the new one
 * and the task that did it, which can rename any thread of its process. So a thread that had the old name may
 * now have either, and this keeps what is needed to tell, once another source gives its name.
 */
#pragma once

#include "common/base/names.h"

struct renames;

struct renames *renames_new(void);
void renames_free(struct renames *renames);
void renames_clear(struct renames *renames);
void renames_mark_names(const struct renames *renames);

/* Some thread of the process was renamed. Returns false if there is no room to remember it. */
bool renames_add(struct renames *renames, uint32_t pid, const char *from, const char *to, uint64_t time_ns);
/* Whether a thread of the process has given up this name, or taken it, after `since_ns`. */
bool renames_took_away(struct renames *renames, uint32_t pid, const char *name, uint64_t since_ns);
bool renames_gave(struct renames *renames, uint32_t pid, const char *name, uint64_t since_ns);
