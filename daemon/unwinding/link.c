// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/unwinding/link.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/names.h"
#include "common/machine/container.h"

/* As in units/ipid-unwinder.socket. */
#define SOCKET_PATH "/run/ipid-unwinder"
/* Longer than the unwinder lets one copy take. */
#define PATIENCE_SECONDS 20

static int make_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool connect_to_service(struct unwinder_link *link)
{
	const struct sockaddr_un address = { AF_UNIX, SOCKET_PATH };

	link->socket = make_socket();
	if (connect(link->socket, (const struct sockaddr *)&address, sizeof(address)) < 0)
		close_fd(&link->socket);
	return link->socket >= 0;
}

/* For a daemon that runs outside systemd, with all of root's rights. */
static int start_child(struct unwinder_link *link, struct error *error)
{
	static char path[] = UNWINDER_PATH;
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(error, -errno, "there is no socket for ipid-unwinder (%m)");
	link->socket = ends[0];
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	errno = posix_spawn(&link->child, path, &actions, NULL, (char *[]){ path, NULL }, (char *[]){ NULL });

	int r = errno ? fail(error, -errno, "ipid-unwinder cannot be run (%m)") : 0;

	posix_spawn_file_actions_destroy(&actions);
	close_fd(&ends[1]);
	return r;
}

/* Each answer is a text with its NUL. */
static int ask(const struct unwinder_link *link, const void *question, size_t size,
	       char answer[NAME_MAX_BYTES], struct error *error)
{
	struct pollfd awaited = { link->socket, POLLIN, 0 };
	ssize_t length = send(link->socket, question, size, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ||
					 poll(&awaited, 1, PATIENCE_SECONDS * 1000) <= 0
				 ? -1
				 : recv(link->socket, answer, NAME_MAX_BYTES - 1, MSG_DONTWAIT);

	if (length <= 0)
		return fail(error, -EIO, "ipid-unwinder does not answer");
	answer[length] = '\0';
	return 0;
}

int link_open(struct unwinder_link *link, struct error *error)
{
	char refusal[NAME_MAX_BYTES] = "";
	bool is_service = connect_to_service(link);
	int r = (is_service ? 0 : start_child(link, error))
			?: ask(link, UNWINDER_GREETING, sizeof(UNWINDER_GREETING), refusal, error);

	if (r == 0 && *refusal)
		r = is_service || container_is_around()
			    ? fail(error, -EPERM, "ipid-unwinder %.60s", refusal)
			    : fail(error, -EPERM, "ipid-unwinder.socket is not started");
	if (r < 0)
		link_close(link);
	return r;
}

void link_close(struct unwinder_link *link)
{
	close_fd(&link->socket);
	if (link->child > 0 && kill(link->child, SIGKILL) == 0)
		(void)waitpid(link->child, NULL, 0);
	link->child = 0;
}

int link_unwind(struct unwinder_link *link, const struct user_copy *copy, char **ret, struct error *error)
{
	char stack[NAME_MAX_BYTES];
	int r = ask(link, copy, sizeof(*copy), stack, error);

	if (r < 0)
		link_close(link);
	*ret = r == 0 && *stack ? xstrdup(stack) : NULL;
	return r;
}
