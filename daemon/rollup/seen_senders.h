// SPDX-License-Identifier: GPL-2.0-or-later
/* Which senders have ever hit which CPU, for rules with New=yes. The store keeps it over restarts. */
#pragma once

#include "daemon/core/hit.h"

/* For each class. Past it the sender that was first seen longest ago is forgotten, and would be new again. */
#define SEEN_MAX 65536

/* Adds a name, or NULL, to a digest. */
uint64_t digest_with(uint64_t digest, const char *name);
/* Of the hit's CPU and function, and of those with its comm and unit. From the text, so they can be stored.
 */
uint64_t digest_function(const struct hit *hit);
uint64_t digest_sender(const struct hit *hit, uint64_t of_function);

struct seen_senders;

struct seen_senders *seen_senders_new(void);
void seen_senders_free(struct seen_senders *seen_senders);
/* Returns whether the sender's digest was new. */
bool seen_senders_add(struct seen_senders *seen_senders, enum hit_class class, uint64_t digest);
