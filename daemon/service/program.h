// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's own program: whether an upgrade has replaced it on disk, and running the new one in place. */
#pragma once

#include <uv.h>

#include "common/base/cpuset.h"

struct program;

/* `argv` is the daemon's command line. */
struct program *program_new(uv_loop_t *loop, char **argv);
void program_free(struct program *program);

/*
 * Calls `done` with whether there is a new program that starts, and accepts the command line and the config.
 * A call during a look makes it look again.
 */
void program_look(struct program *program, void (*done)(void *context, bool is_new), void *context);
const char *program_path(const struct program *program);

/* Whether this process is the new program that a daemon is looking at. */
bool program_is_on_trial(void);
bool program_took_over_in_place(void);
/* The affinity that the process was started with, by whichever program. */
struct cpuset program_first_affinity(void);
/* Returns only if it fails. */
int program_run_in_place(const char *path, char **argv, const struct cpuset *first_affinity,
			 struct error *error);
