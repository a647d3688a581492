// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/parser.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "unwinder/unwind.h"

#define NOBODY 65534
/* The files that libelf maps count too. */
#define MEMORY_BYTES (2048 * MIB)

static int limit(int resource, rlim_t most)
{
#ifdef __SANITIZE_ADDRESS__
	/* Its shadow memory alone is more. */
	if (resource == RLIMIT_DATA)
		return 0;
#endif
	return setrlimit((__rlimit_resource_t)resource, &(struct rlimit){ most, most });
}

/* To leave user 0 takes all capabilities away. Returns 0 or an errno. */
static int give_up_privileges(int socket)
{
	struct rlimit files;
	bool has_failed = dup2(socket, STDIN_FILENO) < 0 || close_range(STDERR_FILENO + 1, ~0U, 0) < 0 ||
			  getrlimit(RLIMIT_NOFILE, &files) < 0 || limit(RLIMIT_NOFILE, files.rlim_max) < 0 ||
			  setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
			  setresuid(NOBODY, NOBODY, NOBODY) < 0 || limit(RLIMIT_DATA, MEMORY_BYTES) < 0 ||
			  limit(RLIMIT_NPROC, 0) < 0 || limit(RLIMIT_FSIZE, 0) < 0 ||
			  limit(RLIMIT_CORE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
			  prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
			  prctl(PR_SET_NAME, "ipid-parser") < 0;

	return has_failed ? errno : 0;
}

void parser_run(int socket)
{
	static struct job job;
	int code = give_up_privileges(socket);

	if (!message_send(STDIN_FILENO, &code, sizeof(code), -1) || code)
		_exit(EXIT_FAILURE);

	struct unwinder *unwinder = unwinder_new(STDIN_FILENO);

	while (message_receive(STDIN_FILENO, &job, sizeof(job), NULL)) {
		struct question last = { .what = ASK_NOTHING_MORE };

		follow_affinity_of(getppid());
		unwinder_run(unwinder, &job, last.text);
		explicit_bzero(&job, sizeof(job));
		(void)message_send(STDIN_FILENO, &last, sizeof(last), -1);
	}
	_exit(EXIT_SUCCESS);
}
