// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/metrics/listener.h"

#include <netdb.h>
#include <sys/socket.h>

#include "common/base/text.h"

#define LOOPBACK "127.0.0.1"
#define BACKLOG 64

DEFINE_AUTO(addrinfo, freeaddrinfo);

static int resolve(const char *address, struct addrinfo **ret, struct error *error)
{
	const char *colon = strrchr(address, ':');
	int length = colon ? (int)(colon - address) : 0;
	int brackets = length > 2 && address[0] == '[' && address[length - 1] == ']';
	AUTO(string) host = xasprintf("%.*s", length - 2 * brackets, address + brackets);
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
				  .ai_flags = AI_NUMERICSERV | (brackets ? AI_NUMERICHOST : 0) };
	uint64_t port;

	if (strpbrk(host, brackets ? "[]" : "[]:") ||
	    parse_count(colon ? colon + 1 : address, 0, UINT16_MAX, &port, error) < 0)
		return fail(error, -EINVAL,
			    "--listen: '%.100s' is not an address; write PORT, HOST:PORT or [IPV6]:PORT, "
			    "with a port up to 65535",
			    address);

	AUTO(string) service = xasprintf("%" PRIu64, port);
	int r = getaddrinfo(*host ? host : LOOPBACK, service, &hints, ret);

	if (r != 0)
		return fail(error, brackets ? -EINVAL : -ENOENT, "--listen: cannot resolve '%.100s': %s",
			    host, gai_strerror(r));
	return 0;
}

static int listen_on(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
		return fd;

	int r = negative_errno();

	close_fd(&fd);
	return r;
}

int listener_open(const char *address, struct error *error)
{
	AUTO(addrinfo) found = NULL;
	int r = resolve(address, &found, error);

	if (r < 0)
		return r;
	for (const struct addrinfo *one = found; one; one = one->ai_next)
		if ((r = listen_on(one)) >= 0)
			return r;
	return fail(error, -EIO, "cannot listen on %.100s: %s; choose another address", address,
		    strerror(-r));
}

char *listener_describe(int fd)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return xstrdup("[unknown]");
	return xasprintf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}
