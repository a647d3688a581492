// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/messages.h"

#include <sched.h>
#include <sys/socket.h>

#include "common/base/cpuset.h"

union enclosure {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

bool message_send(int socket, const void *message, size_t size, int fd)
{
	union enclosure enclosure = { .room = { 0 } };
	struct iovec part = { (void *)message, size };
	struct msghdr whole = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd >= 0) {
		enclosure.header.cmsg_len = CMSG_LEN(sizeof(fd));
		enclosure.header.cmsg_level = SOL_SOCKET;
		enclosure.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&enclosure.header), &fd, sizeof(fd));
		whole.msg_control = &enclosure;
		whole.msg_controllen = sizeof(enclosure);
	}
	return sendmsg(socket, &whole, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)size;
}

bool message_receive(int socket, void *message, size_t size, int *ret_fd)
{
	union enclosure enclosure;
	struct iovec part = { message, size };
	struct msghdr whole = { .msg_iov = &part,
				.msg_iovlen = 1,
				.msg_control = ret_fd ? &enclosure : NULL,
				.msg_controllen = ret_fd ? sizeof(enclosure) : 0 };
	bool is_whole = recvmsg(socket, &whole, MSG_TRUNC) == (ssize_t)size;

	if (ret_fd)
		*ret_fd = -1;
	if (ret_fd && is_whole && CMSG_FIRSTHDR(&whole))
		memcpy(ret_fd, CMSG_DATA(&enclosure.header), sizeof(*ret_fd));
	return is_whole;
}

struct reply message_ask(int socket, const struct question *question, int *ret_fd)
{
	struct reply reply;

	if (!message_send(socket, question, sizeof(*question), -1) ||
	    !message_receive(socket, &reply, sizeof(reply), ret_fd))
		exit(EXIT_FAILURE);
	return reply;
}

void follow_affinity_of(pid_t pid)
{
	cpu_set_t cpus[CPUS_MAX / CPU_SETSIZE];

	if (sched_getaffinity(pid, sizeof(cpus), cpus) == 0)
		(void)sched_setaffinity(0, sizeof(cpus), cpus);
}
