// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/bus/pump.h"
#include "daemon/core/log.h"

#define PEERS_MAX 64
/* Beyond what the socket itself holds. A connection with more is closed, as dbus-broker would close it. */
#define UNREAD_REPLIES_MAX 16

struct peer {
	LIST_ENTRY(peer) link;
	struct bus_socket *server;
	sd_bus *bus;
	struct pump *pump;
};

struct bus_socket {
	int fd;
	char *path;
	/* The rest is set once it serves. */
	sd_bus_vtable *vtable;
	void *userdata;
	struct callers *callers;
	uv_poll_t poll;
	LIST_HEAD(, peer) peers;
	size_t n_peers;
	uint64_t n_accepted;
	struct error logged;
};

static void drop_peer(struct peer *peer)
{
	LIST_REMOVE(peer, link);
	peer->server->n_peers--;
	pump_free(peer->pump);
	sd_bus_close_unref(peer->bus);
	free(peer);
}

static bool is_behind(sd_bus *bus)
{
	uint64_t unread;

	return sd_bus_get_n_queued_write(bus, &unread) < 0 || unread > UNREAD_REPLIES_MAX;
}

static void after_turn(void *context, bool is_broken)
{
	struct peer *peer = context;

	if (is_broken || is_behind(peer->bus))
		drop_peer(peer);
}

/* It takes over `fd`. */
static void add_peer(struct bus_socket *server, int fd)
{
	AUTO(string) name = xasprintf("peer %" PRIu64, ++server->n_accepted);
	sd_bus *bus = NULL;

	if (sd_bus_new(&bus) < 0 || sd_bus_set_fd(bus, fd, fd) < 0)
		must(NULL);
	/* The id tells one server from another, which no client of a known path has to do. */
	if (sd_bus_set_server(bus, true, SD_ID128_ALLF) < 0 || sd_bus_set_description(bus, name) < 0 ||
	    sd_bus_add_object_vtable(bus, NULL, BUS_PATH, BUS_INTERFACE, server->vtable, server->userdata) <
		    0 ||
	    sd_bus_start(bus) < 0) {
		sd_bus_close_unref(bus);
		return;
	}

	struct peer *peer = NEW(struct peer, 1);

	*peer = (struct peer){ .server = server, .bus = bus };
	peer->pump = pump_new(server->poll.loop, bus, after_turn, peer);
	LIST_INSERT_HEAD(&server->peers, peer, link);
	server->n_peers++;
}

static void on_connection(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
	struct bus_socket *server = poll->data;
	int fd = accept4(server->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct error refusal = { "" };

	if (fd < 0)
		return;
	if (server->n_peers < PEERS_MAX) {
		add_peer(server, fd);
	} else {
		error_format(&refusal, "%s has %d clients, so further ones are refused.", server->path,
			     PEERS_MAX);
		close_fd(&fd);
	}
	log_once(&server->logged, LOG_WARNING, refusal.text);
}

int bus_socket_open(const char *path, struct bus_socket **ret, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat old;

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) >= (int)sizeof(address.sun_path))
		return fail(error, -EINVAL, SOCKET_VARIABLE " is longer than %zu bytes",
			    sizeof(address.sun_path) - 1);
	/* Only one daemon can run, so this was left by one that was killed. */
	if (lstat(path, &old) == 0 && S_ISSOCK(old.st_mode))
		(void)unlink(path);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* No one can connect before listen(). */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, 0660) < 0 ||
	    listen(fd, PEERS_MAX) < 0) {
		error_format(error, "cannot listen on %s, which " SOCKET_VARIABLE " names: %m", path);
		close_fd(&fd);
		return -EIO;
	}
	*ret = NEW(struct bus_socket, 1);
	**ret = (struct bus_socket){ .fd = fd, .path = xstrdup(path) };
	return 0;
}

void bus_socket_serve(struct bus_socket *server, uv_loop_t *loop, sd_bus_vtable *vtable, void *userdata)
{
	server->vtable = vtable;
	server->userdata = userdata;
	server->callers = callers_new(loop);
	uv_poll_init(loop, &server->poll, server->fd);
	server->poll.data = server;
	uv_poll_start(&server->poll, UV_READABLE, on_connection);
}

void bus_socket_free(struct bus_socket *server)
{
	if (!server)
		return;

	int fd = server->fd;

	for (struct peer *peer = LIST_FIRST(&server->peers), *next; peer; peer = next) {
		next = LIST_NEXT(peer, link);
		drop_peer(peer);
	}
	(void)unlink(server->path);
	free(server->path);
	free(server->vtable);
	if (server->callers) {
		callers_free(server->callers);
		close_and_free(&server->poll);
	} else {
		free(server);
	}
	close_fd(&fd);
}

struct callers *bus_socket_callers(const struct bus_socket *server)
{
	return server->callers;
}
