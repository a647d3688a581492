// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the senders' stacks while hits are few, and sheds them in a storm, before counts can suffer. */
#pragma once

#include <uv.h>

#include "daemon/instance.h"

struct shedder;

/* Sets the triggers at once, on this thread. */
struct shedder *shedder_new(uv_loop_t *loop, struct instance *instance, bool wanted,
			    const struct cpuset *watched);
/* Only after the loop has ended. */
void shedder_free(struct shedder *shedder);

void shedder_configure(struct shedder *shedder, bool wanted, const struct cpuset *watched);
/* Someone else may have removed the triggers. */
void shedder_set_again(struct shedder *shedder);
/* `hits` is the total so far, as of `now_ns`. */
void shedder_observe(struct shedder *shedder, uint64_t hits, uint64_t now_ns);
