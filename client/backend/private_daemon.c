// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/backend/private_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/backend/ipid_path.h"
#include "client/backend/temp_folder.h"
#include "common/base/text.h"
#include "common/bus/wire.h"

#define LOG_MAX_BYTES (16 << 20)
#define POLL_INTERVAL_MS 100

struct private_daemon {
	char *folder, *database, *log, *socket_path;
	int socket_fd;
	/* 0 once it has been waited for. */
	pid_t pid;
};

/* It reports as it would to systemd. */
static int open_notify_socket(struct private_daemon *daemon, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s", daemon->socket_path) >=
	    (int)sizeof(address.sun_path))
		return fail(error, -EIO, "the path of TMPDIR is too long for a socket; set a shorter one");
	daemon->socket_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (daemon->socket_fd < 0 ||
	    bind(daemon->socket_fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return fail(error, -EIO, "cannot make a socket in %s: %m", daemon->folder);
	return 0;
}

static _Noreturn void become_daemon(const struct private_daemon *daemon, const char *const *argv,
				    pid_t parent)
{
	int log = open(daemon->log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	sigset_t none;

	/* Ctrl-C is for the command. The daemon ends with this program, however that ends. */
	(void)setsid();
	(void)prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (getppid() != parent || log < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
		_exit(EXIT_FAILURE);
	setenv("NOTIFY_SOCKET", daemon->socket_path, true);
	setenv(PRIVATE_DAEMON_VARIABLE, "1", true);
	execv(argv[0], (char *const *)argv);
	dprintf(STDERR_FILENO, "cannot run %s: %m\n", argv[0]);
	_exit(EXIT_FAILURE);
}

static int fail_with_last_log_line(const struct private_daemon *daemon, struct error *error)
{
	AUTO(string) log = read_file(daemon->log, LOG_MAX_BYTES);
	const char *text = log ? text_trim(log) : "";
	const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;

	if (!*line)
		line = "it gave no reason";
	return fail(error, -EIO, "the service is not running, and a private ipid failed: %s",
		    after_prefix(line, "ipid: ") ?: line);
}

static int await_mark(struct private_daemon *daemon, uint64_t *ret_usec, struct error *error)
{
	struct pollfd notify = { .fd = daemon->socket_fd, .events = POLLIN };
	bool explained = false;

	while (waitpid(daemon->pid, NULL, WNOHANG) == 0) {
		char text[2048] = "";

		if (poll(&notify, 1, POLL_INTERVAL_MS) <= 0 || recv(notify.fd, text, sizeof(text) - 1, 0) < 0)
			continue;

		const char *mark = strstr(text, NOTIFY_MARK);
		const char *status = after_prefix(text, "STATUS=");

		if (mark) {
			*ret_usec = strtoull(mark + strlen(NOTIFY_MARK), NULL, 10);
			return 0;
		}
		/* A start that stalls says what it waits for. */
		if (status && !explained)
			(void)fprintf(stderr, "ipictl: %.*s\n", (int)strcspn(status, "\n"), status);
		explained |= status != NULL;
	}
	daemon->pid = 0;
	return fail_with_last_log_line(daemon, error);
}

int private_daemon_start(const char *cpus, const char *noise, bool keeps_all, struct private_daemon **ret,
			 uint64_t *ret_mark_usec, struct error *error)
{
	AUTO(private_daemon) daemon = NEW(struct private_daemon, 1);
	AUTO(string) ipid = NULL;
	pid_t self = getpid();
	int r;

	daemon->socket_fd = -1;
	if ((r = ipid_path_find(&ipid, error)) < 0 || (r = temp_folder_make(&daemon->folder, error)) < 0)
		return r;
	daemon->database = xasprintf("%s/check.db", daemon->folder);
	daemon->log = xasprintf("%s/log", daemon->folder);
	daemon->socket_path = xasprintf("%s/notify", daemon->folder);
	if ((r = open_notify_socket(daemon, error)) < 0)
		return r;

	const char *argv[10] = { ipid, "--no-bus", "--db", daemon->database };
	const char **next = argv + 4;

	if (keeps_all)
		*next++ = "--keep-all";
	if (cpus) {
		*next++ = "--cpus";
		*next++ = cpus;
	}
	if (noise) {
		*next++ = "--noise";
		*next = noise;
	}

	/* An inherited SIG_IGN would discard its status. */
	(void)signal(SIGCHLD, SIG_DFL);

	/* Not child_spawn(), which cannot set the parent-death signal. */
	pid_t child = fork();

	if (child < 0)
		return fail(error, -EIO, "cannot start ipid: %m");
	if (child == 0)
		become_daemon(daemon, argv, self);
	daemon->pid = child;
	if ((r = await_mark(daemon, ret_mark_usec, error)) < 0)
		return r;
	*ret = TAKE(daemon);
	return 0;
}

/* Returns whether it ended in good order. */
static bool stop(struct private_daemon *daemon)
{
	int status = -1;

	kill(daemon->pid, SIGTERM);
	while (waitpid(daemon->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	daemon->pid = 0;
	return status == 0;
}

int private_daemon_finish(struct private_daemon *daemon, sqlite3 **ret, struct error *error)
{
	/* One that was told to stop earlier has not seen the command's end. */
	bool was_running = waitpid(daemon->pid, NULL, WNOHANG) == 0;

	if (!was_running) {
		daemon->pid = 0;
		return fail(error, -EIO, "the private ipid ended before the command did");
	}
	if (!stop(daemon))
		return fail_with_last_log_line(daemon, error);
	return db_open_reader(daemon->database, ret, error) < 0 ? -EIO : 0;
}

void private_daemon_free(struct private_daemon *daemon)
{
	if (!daemon)
		return;
	if (daemon->pid)
		(void)stop(daemon);
	close_fd(&daemon->socket_fd);
	if (daemon->folder)
		temp_folder_remove(daemon->folder);
	free(daemon->folder);
	free(daemon->database);
	free(daemon->log);
	free(daemon->socket_path);
	free(daemon);
}
