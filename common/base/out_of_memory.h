// SPDX-License-Identifier: GPL-2.0-or-later
/* Every table has a limit, so running out of memory is the machine's fault, and ends the program. */
#pragma once

/* From now on that holds for the allocations of libraries too, and the program ends with this status. */
void out_of_memory_watch(int exit_status);
/* What must not be left undone, such as removing a temporary folder. There is one at a time, or NULL. */
void out_of_memory_set_cleanup(void (*cleanup)(const void *context), const void *context);
/* Runs the cleanup, prints one line and exits. Buffered output is dropped. */
_Noreturn void out_of_memory(void);
