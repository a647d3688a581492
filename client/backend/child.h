// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs another program and waits for it, while signals that would end this one are held back. */
#pragma once

#include <signal.h>

#include "common/base/util.h"

struct held_signals {
	sigset_t held;
	sigset_t original_mask;
};

enum child_output {
	CHILD_OUTPUT_SHARED,
	CHILD_OUTPUT_TO_STDERR,
	CHILD_OUTPUT_DISCARDED,
};

/* Blocks SIGCHLD and the given signals, but for those that are ignored. */
void signals_hold(struct held_signals *signals, const int *numbers, size_t n_numbers);
/* A signal that is still pending takes effect now. */
void signals_release(const struct held_signals *signals);

/* Looks in $PATH. The child shares standard input and error, and has the original signal mask. */
int child_spawn(char *const *argv, enum child_output output, const struct held_signals *signals, pid_t *ret);
/* Returns 0 with the status once the child has ended, 1 with a held signal that came first, or an errno. */
int child_wait(pid_t child, const struct held_signals *signals, int *ret_status, siginfo_t *ret_signal);
