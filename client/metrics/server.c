// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/metrics/server.h"

#include <microhttpd.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "client/metrics/exposition.h"
#include "client/metrics/listener.h"

#define CONNECTIONS_MAX 64U
#define CONNECTIONS_PER_PEER_MAX 16U
#define IDLE_SECONDS_MAX 10U
#define REQUEST_MAX_BYTES ((size_t)32 << 10)

/* Takes over `body`. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned int status, char *body)
{
	struct MHD_Response *response =
		must(MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_FREE));

	(void)MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, EXPOSITION_TYPE);
	(void)MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

/* An answer at the first call reads no body and closes the connection, so none is held between scrapes. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, UNUSED const char *version, UNUSED const char *upload,
				  UNUSED size_t *upload_size, UNUSED void **state)
{
	const struct scraper *scraper = context;

	if (!streq(method, MHD_HTTP_METHOD_GET) && !streq(method, MHD_HTTP_METHOD_HEAD))
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, xstrdup("Use GET.\n"));
	if (!streq(path, "/metrics"))
		return respond(connection, streq(path, "/") ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
			       xstrdup("# ipid's metrics are at /metrics.\n"));
	return respond(connection, MHD_HTTP_OK, scraper->scrape(scraper->context));
}

int server_run(const char *address, struct scraper *scraper, struct error *error)
{
	int fd = listener_open(address, error), number;
	sigset_t ending;

	if (fd < 0)
		return fd;
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	pthread_sigmask(SIG_BLOCK, &ending, NULL);
	(void)signal(SIGPIPE, SIG_IGN);

	AUTO(string) bound = listener_describe(fd);
	struct MHD_Daemon *server = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, scraper,
		MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
		MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_PEER_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_SECONDS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_MAX_BYTES, MHD_OPTION_END);

	if (!server)
		return fail(error, -EIO, "cannot start the HTTP server on %s: %s", bound,
			    strerror(-negative_errno()));
	(void)fprintf(stderr, "Serving http://%s/metrics\n", bound);
	(void)sd_notify(false, "READY=1");
	(void)sigwait(&ending, &number);
	MHD_stop_daemon(server);
	return 0;
}
