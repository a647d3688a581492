// SPDX-License-Identifier: GPL-2.0-or-later
/* Which rules are in force: the config's, under the changes made over the bus, which outlast a reload. */
#pragma once

#include "daemon/alert/rules.h"
#include "daemon/config/config.h"

struct rulebook;

/* Keeps `rules` configured from now on. */
struct rulebook *rulebook_new(struct rules *rules, unsigned int n_cpus);
void rulebook_free(struct rulebook *book);

/* The config stays the caller's, until the next call. */
void rulebook_set_config(struct rulebook *book, const struct config *config);
/*
 * `keys` is an object with the keys of a [Rule] section. They replace any rule of that name, and start from
 * the defaults; for a built-in rule, from its own. A failure changes nothing.
 */
int rulebook_set(struct rulebook *book, const char *name, json_object *keys, struct error *error);
int rulebook_remove(struct rulebook *book, const char *name, struct error *error);

/* As mutes_change(). */
int rulebook_mute(struct rulebook *book, json_object *keys, uint64_t now_usec, struct error *error);

/* The rows of a Rules answer. */
json_object *rulebook_describe(const struct rulebook *book);
