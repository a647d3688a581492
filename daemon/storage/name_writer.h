// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds or adds the rows of `names` and `senders`, within the allowances for new ones. */
#pragma once

#include "common/model/sender.h"
#include "daemon/storage/budget.h"
#include "daemon/storage/transaction.h"

struct stored_sender {
	uint64_t id;
	/* The row has no name of a task, so a pid would mislead. */
	bool is_folded;
};

struct name_writer;

/* Both arguments outlast it, and may change between commits. */
int name_writer_new(struct transaction *transaction, const struct budget *budget, struct name_writer **ret,
		    struct error *error);
void name_writer_free(struct name_writer *writer);

/* After each commit's start and after its end. One that has failed gives back what it took of the allowances.
 */
void name_writer_begin(struct name_writer *writer, uint64_t now_usec, uint64_t names_epoch);
void name_writer_end(struct name_writer *writer);

/* Each class has its own allowance, past which a new sender is folded. */
struct stored_sender write_sender(struct name_writer *writer, enum hit_class class,
				  const struct sender *sender);
/* The sender that has nothing but this one's kind. */
struct stored_sender write_folded_sender(struct name_writer *writer, enum hit_class class,
					 const struct sender *sender);
/* 0 for NULL. */
uint64_t write_stack(struct name_writer *writer, const char *stack);
uint64_t write_features(struct name_writer *writer, const struct features *features);
