// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks /proc about tasks on a thread of its own, and keeps the answers for a moment. */
#pragma once

#include <uv.h>

#include "daemon/core/host.h"

struct task_lookups;

typedef bool task_reader(uint32_t tid, struct task_facts *facts);

struct task_lookups *task_lookups_new(uv_loop_t *loop, const char *thread_name, task_reader *reader);
void task_lookups_free(struct task_lookups *lookups);

/* As prepare_task, expect_task and describe_task in struct host. */
enum lookup task_lookups_prepare(struct task_lookups *lookups, uint32_t tid, uint64_t since_ns);
void task_lookups_expect(struct task_lookups *lookups, uint32_t tid, uint64_t since_ns);
bool task_lookups_describe(struct task_lookups *lookups, uint32_t tid, struct task_facts *facts);
