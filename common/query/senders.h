// SPDX-License-Identifier: GPL-2.0-or-later
/* The stored senders that a scan meets, each read and filtered once. */
#pragma once

#include "common/query/context.h"

struct senders *senders_new(struct query *query);
void senders_free(struct senders *senders);
DEFINE_AUTO(senders, senders_free);
/* 1 if the sender passes the query's filters, else 0. `*ret` is valid until the next call. */
int senders_find(struct senders *senders, uint64_t id, const struct sender **ret);
/* Of the sender that was last found. */
enum filter_verdict senders_verdict(const struct senders *senders);
