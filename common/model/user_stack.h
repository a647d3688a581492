// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The frames of a user stack, as text. A stack has them innermost first, joined by semicolons:
 *
 *   FUNCTION in OBJECT
 *   FUNCTION in OBJECT at FILE:LINE
 *   0xOFFSET in OBJECT (build id HEX)
 *   [signal]    between a handler and what it interrupted
 *   [cut]       in place of outer frames that are not known
 *
 * OBJECT and FILE have no blank.
 */
#pragma once

#include "common/base/json.h"

#define FRAME_IN " in "
#define FRAME_AT " at "
#define FRAME_JIT "[jit]"
#define FRAME_SIGNAL "[signal]"
#define FRAME_CUT "[cut]"

/* What a signal has interrupted did not call its handler. */
static inline bool frame_ends_calls(const char *frame)
{
	return streq(frame, FRAME_SIGNAL) || streq(frame, FRAME_CUT);
}

/* The innermost function outside libc, the language's runtime and the allocators, or NULL. To be freed. */
char *user_stack_caller(const char *stack);
/* Of a list of frames, such as "rotate_log > free > munmap (gw.c:42)". NULL if it is empty. To be freed. */
char *user_stack_summary(json_object *list);
/* The function's name, or OBJECT+0xOFFSET. To be freed. */
char *user_frame_name(const char *text);
