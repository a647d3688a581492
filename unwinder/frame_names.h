// SPDX-License-Identifier: GPL-2.0-or-later
/* Names the code at an address, in the form of common/model/user_stack.h. */
#pragma once

#include <elfutils/libdwfl.h>

#include "unwinder/messages.h"

struct named_code {
	/* Its frames, with the functions that were inlined there. To be freed. */
	char *frames;
	/* The outermost has neither a name nor a line, and so needs its file's build id. */
	bool is_bare;
};

struct named_code frame_name(Dwfl_Module *module, uint64_t address);
/* By a perf-PID.map, which it closes. NULL if that has no name for the address. To be freed. */
char *frame_name_jit(int fd, uint64_t address);
/* Empty if the file has none. */
void frame_build_id(Dwfl_Module *module, char hex[2 * BUILD_ID_BYTES_MAX + 1]);
