// SPDX-License-Identifier: GPL-2.0-or-later
/* What the first columns of a trace's text say about its tasks. */
#pragma once

#include "daemon/core/host.h"
#include "daemon/source/capture/text/line.h"

struct text_tasks;

struct text_tasks *text_tasks_new(void);
void text_tasks_free(struct text_tasks *tasks);

/* Keeps the first name that a task is seen with. */
void text_tasks_meet(struct text_tasks *tasks, const struct line *line);
/* Completes a name that its column cut, from an event that has all of it. */
void text_tasks_complete(struct text_tasks *tasks, const struct event *event);
/* Keeps the line's name, and returns whether the task had another. */
bool text_tasks_rename(struct text_tasks *tasks, const struct line *line);
/* For an EVENT_RENAME that is being handed over. */
void text_tasks_follow(struct text_tasks *tasks, const struct event *event);
bool text_tasks_describe(const struct text_tasks *tasks, uint32_t tid, struct task_facts *facts);
bool text_tasks_any_cut(const struct text_tasks *tasks);
