// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/screen/terminal.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <term.h>
#include <unistd.h>

#include "common/base/out_of_memory.h"
#include "common/base/times.h"

/* How long the rest of an arrow key's sequence may take. Escape alone waits this long. */
#define ESCAPE_DELAY_MS 50

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
static volatile sig_atomic_t ending_signal;
static sigset_t usual_mask;
static SCREEN *session;

bool terminal_is_usable(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);
	int status;

	/* In the background, as under timeout(1), taking the terminal would stop the program. */
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || (foreground > 0 && foreground != getpgrp()))
		return false;
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return false;

	bool can_move = cursor_address;

	del_curterm(cur_term);
	return can_move;
}

static void on_ending_signal(int number)
{
	ending_signal = number;
}

/* ncurses has its own handlers for a resize and for Ctrl-Z. */
static void hold_signals(void)
{
	sigset_t held;

	sigemptyset(&held);
	sigaddset(&held, SIGWINCH);
	sigaddset(&held, SIGTSTP);
	FOREACH (number, ending_signals)
		sigaddset(&held, *number);
	pthread_sigmask(SIG_BLOCK, &held, &usual_mask);
	FOREACH (number, ending_signals)
		if (signal(*number, on_ending_signal) == SIG_IGN)
			(void)signal(*number, SIG_IGN);
}

static void restore_terminal(UNUSED const void *context)
{
	endwin();
}

int terminal_open(struct error *error)
{
	/* Only the daemon matches globs for the screen, so the locale cannot change an answer. */
	(void)setlocale(LC_CTYPE, "");
	hold_signals();
	/* An exported LINES or COLUMNS would otherwise outlast every resize. */
	(void)unsetenv("LINES");
	(void)unsetenv("COLUMNS");
	if (!(session = newterm(NULL, stdout, stdin)))
		return fail(error, -EIO, "cannot set up the terminal; check TERM, or use --once");
	out_of_memory_set_cleanup(restore_terminal, NULL);
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	return 0;
}

void terminal_close(void)
{
	out_of_memory_set_cleanup(NULL, NULL);
	endwin();
	delscreen(TAKE(session));
	if (ending_signal) {
		(void)signal(ending_signal, SIG_DFL);
		(void)raise(ending_signal);
	}
	pthread_sigmask(SIG_SETMASK, &usual_mask, NULL);
}

bool terminal_wait(int first_fd, int second_fd, uint64_t timeout_ns)
{
	struct pollfd inputs[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = first_fd, .events = POLLIN },
		{ .fd = second_fd, .events = POLLIN },
	};
	struct timespec limit = { (time_t)(timeout_ns / NSEC_PER_SEC), (long)(timeout_ns % NSEC_PER_SEC) };

	(void)ppoll(inputs, ARRAY_SIZE(inputs), &limit, &usual_mask);
	/* A terminal can go away without a signal. */
	return !ending_signal && !(inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}
