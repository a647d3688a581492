// SPDX-License-Identifier: GPL-2.0-or-later
/* ipid's private tracefs instance: made or adopted, aimed at the watched CPUs, and removed. */
#pragma once

#include "daemon/config/watched_cpus.h"
#include "daemon/host/kallsyms.h"
#include "daemon/source/decode/dialect.h"

struct instance;

/* Finds tracefs, locks out a second daemon and chooses the dialect. It sends no IPI. */
int instance_open(unsigned int n_cpus, struct instance **ret, struct error *error);
/* Leaves the kernel as it is, for the next ipid to adopt. */
void instance_free(struct instance *instance);
/* Removes the instance from the kernel too. No buffer of it may be open. */
void instance_destroy(struct instance *instance);
DEFINE_AUTO(instance, instance_destroy);
/* Removes what a killed ipid left. */
int instance_clean_up(struct error *error);

/*
 * The next four can block for long, so they belong off the loop. Starting has two steps, so that
 * the IPIs of the second are on record as ipid's own: tracing is on after the first.
 */
int instance_start(struct instance *instance, const struct config *config, const struct topology *topology,
		   const struct kallsyms *symbols, struct error *error);
int instance_start_rest(struct instance *instance, struct error *error);
/* Changes filters only, which sends no IPI. */
int instance_aim(struct instance *instance, const struct cpuset *watched, struct error *error);

/* For hits on these CPUs, or with NULL for none. It sends no IPI either. */
int instance_take_stacks(struct instance *instance, const struct cpuset *watched, struct error *error);

/*
 * Whether the instance is still as it was set up; if not, -ESTALE and what was found. A glance never
 * blocks, and sees only whether tracing is on with the right clock.
 */
int instance_glance(const struct instance *instance, struct error *finding);
int instance_inspect(struct instance *instance, struct error *finding);
/* Sets all but the triggers again. It leaves tracing off and the buffers empty, and may renew the formats. */
int instance_repair(struct instance *instance, struct error *error);
int instance_resume(struct instance *instance, struct error *error);

/* Only changes what the dialect says about stacks. */
void instance_describe_stacks(struct instance *instance, bool wanted);
/* Whether it was there already, tracing just as this daemon would have it. */
bool instance_was_adopted(const struct instance *instance);
const struct dialect *instance_dialect(const struct instance *instance);
struct tep_handle *instance_formats(const struct instance *instance);
/* The kernel's printk_formats file, or NULL. */
const char *instance_constant_texts(const struct instance *instance);
/* Both give a descriptor that never blocks, or -1. It has to be closed before instance_destroy(). */
int instance_open_file(const struct instance *instance, const char *file);
int instance_open_buffer(const struct instance *instance, unsigned int cpu);
