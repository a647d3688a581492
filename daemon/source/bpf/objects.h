// SPDX-License-Identifier: GPL-2.0-or-later
/* What ipid has in the kernel, by descriptor, and the pins that keep it there when the daemon is gone. */
#pragma once

#include "daemon/source/bpf/hooks.h"

#define PINS_FOLDER "/sys/fs/bpf/ipid"

/* -1 is none. */
struct objects {
	int memory, bell;
	/* By hook. One whose tracepoint the kernel lacks has no program. */
	int programs[HOOKS_MAX], links[HOOKS_MAX];
};

void objects_init(struct objects *objects);
/* What is pinned stays. */
void objects_close(struct objects *objects);

int objects_check_pin_folder(struct error *error);
/* Whether an earlier daemon has left any. */
bool objects_are_pinned(void);
/* Returns false, with none open, unless a daemon got as far as objects_pin(). It sends no IPI. */
bool objects_open_pinned(struct objects *objects);
/* The maps and programs. */
int objects_pin(const struct objects *objects, struct error *error);

bool objects_have_attached(const struct objects *objects, enum hook_group group);
/* Each sends IPIs for every hook that it changes. */
int objects_attach(struct objects *objects, enum hook_group group, struct error *error);
void objects_detach(struct objects *objects, enum hook_group group);
/* Also whatever else is pinned in the folder. */
int objects_remove(struct objects *objects, struct error *error);

/* How often the kernel has not run a hook's program, as it was running already. */
uint64_t objects_count_skipped(const struct objects *objects, const struct hook *hook);
