// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * ipid-unwinder: turns the daemon's copies of user stacks into text. Its standard input is a socket, on which
 * it answers a greeting with a refusal or an empty text, and then each struct user_copy with a stack.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/out_of_memory.h"
#include "unwinder/supervisor.h"

static bool answer(const char *text)
{
	return message_send(STDIN_FILENO, text, strlen(text) + 1, -1);
}

static bool greet(struct supervisor *supervisor)
{
	char greeting[sizeof(UNWINDER_GREETING)];
	struct error refusal = { "" };

	if (!message_receive(STDIN_FILENO, greeting, sizeof(greeting), NULL) ||
	    memcmp(greeting, UNWINDER_GREETING, sizeof(greeting)) != 0)
		error_format(&refusal, "is of another version than ipid");
	else
		(void)supervisor_start_parser(supervisor, &refusal);
	return answer(refusal.text) && !*refusal.text;
}

int main(void)
{
	static struct user_copy copy;
	struct ucred daemon;
	sigset_t none;

	out_of_memory_watch(EXIT_FAILURE);
	if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){ sizeof(daemon) }) < 0) {
		(void)fputs("ipid-unwinder: only ipid runs this; see UserStacks= in ipid.conf(5)\n", stderr);
		return 2;
	}
	/* A core dump would hold a copy. */
	(void)prctl(PR_SET_DUMPABLE, 0);
	sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
	follow_affinity_of(daemon.pid);

	AUTO(supervisor) supervisor = supervisor_new();

	if (!greet(supervisor))
		return EXIT_FAILURE;
	while (message_receive(STDIN_FILENO, &copy, sizeof(copy), NULL)) {
		follow_affinity_of(daemon.pid);

		AUTO(string) stack = supervisor_unwind(supervisor, &copy);

		explicit_bzero(&copy, sizeof(copy));
		if (!answer(stack ?: ""))
			break;
	}
	return EXIT_SUCCESS;
}
