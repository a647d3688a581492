// SPDX-License-Identifier: GPL-2.0-or-later
/* Taking over the terminal, and giving it back however the program ends. */
#pragma once

#include "common/base/util.h"

bool terminal_is_usable(void);
/* From here on, signals arrive only in terminal_wait(). Threads that start later never get one. */
int terminal_open(struct error *error);
/* If a signal ended the wait, it now ends the program. */
void terminal_close(void);
/* Until a key, a resize, input on one of the descriptors or the timeout. False if it is time to end. */
bool terminal_wait(int first_fd, int second_fd, uint64_t timeout_ns);
