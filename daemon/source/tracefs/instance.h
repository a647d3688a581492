// SPDX-License-Identifier: GPL-2.0-or-later
/* A private tracefs instance: its folder, its files, and the switches that hold for all its events. */
#pragma once

#include "common/base/cpuset.h"

struct instance;

/* Whether the first instance exists. */
bool instance_was_left(void);
/* Finds tracefs and locks out a second daemon. The instance need not exist. */
int instance_lock(struct instance **ret, struct error *error);
/* Another instance, under the same lock. `name` is a constant. */
struct instance *instance_beside(const struct instance *first, const char *name);
/* Leaves the kernel as it is. */
void instance_free(struct instance *instance);
DEFINE_AUTO(instance, instance_free);
const char *instance_mount_point(const struct instance *instance);

bool instance_exists(const struct instance *instance);
/* Makes the folder, unless an earlier daemon left it. The calls below need it. */
int instance_make(struct instance *instance, struct error *error);
int instance_remove(struct instance *instance, struct error *error);

/* `file` is relative to the instance. The descriptor never blocks; -1 is a failure. */
int instance_open_file(const struct instance *instance, const char *file);
/* NULL if it is empty or cannot be read. */
char *instance_read(const struct instance *instance, const char *file);
bool instance_file_has(const struct instance *instance, const char *file, const char *part);
/* Modes bind the daemon, which has no CAP_DAC_OVERRIDE. */
void instance_make_writable(const struct instance *instance, const char *file);
int instance_write(const struct instance *instance, const char *file, const char *text, struct error *error);
/* For a trigger: opening its file in the usual way would remove all of them. */
int instance_append(const struct instance *instance, const char *file, const char *text, struct error *error);

/* The CPUs that are to record events. The first only says so to the calls below, and the second sets them. */
void instance_expect_cpus(struct instance *instance, const struct cpuset *cpus);
int instance_set_cpus(struct instance *instance, const struct cpuset *cpus, struct error *error);
/* Whether the switches are as ipid needs them; if not, -ESTALE and what was found. The first never waits. */
int instance_quick_check(const struct instance *instance, struct error *finding);
int instance_check(const struct instance *instance, struct error *finding);
/* Turns tracing off, empties the buffers and sets the switches. */
int instance_halt_and_empty(struct instance *instance, struct error *error);
int instance_resume(struct instance *instance, struct error *error);
