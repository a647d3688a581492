// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/program.h"

#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/times.h"
#include "common/machine/topology.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"

#define TRIAL_PATIENCE_NS (30 * NSEC_PER_SEC)
#define TRIAL_POLL_USEC 10000
#define TRIAL_NAME "ipid-trial"
#define RUNNING "/proc/self/exe"
/* The affinity itself cannot be put back, as the process might then run on an isolated CPU. */
#define AFFINITY_VARIABLE "IPID_FIRST_AFFINITY"

struct program {
	char *path;
	/* The daemon's command line, with --check-config. */
	char **trial;
	struct worker *worker;
	void (*done)(void *context, bool is_new);
	void *context;
	bool looks_again;

	/* With the worker while `looking`. */
	bool looking, is_new;
	struct work work;
};

static char *read_own_path(void)
{
	char path[PATH_MAX] = "";
	char *suffix = readlink(RUNNING, path, sizeof(path) - 1) < 0 ? NULL : strrchr(path, ' ');

	/* It was replaced while the daemon started. */
	if (suffix && streq(suffix, " (deleted)"))
		*suffix = '\0';
	return xstrdup(path);
}

static bool was_replaced(const char *path)
{
	struct stat running, on_disk;

	return stat(RUNNING, &running) == 0 && stat(path, &on_disk) == 0 &&
	       (running.st_dev != on_disk.st_dev || running.st_ino != on_disk.st_ino);
}

static bool ends_well(pid_t child)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + TRIAL_PATIENCE_NS;
	int status = -1;

	while (waitpid(child, &status, WNOHANG) == 0) {
		if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			kill(child, SIGKILL);
		usleep(TRIAL_POLL_USEC);
	}
	return status == 0;
}

static bool passes_trial(const struct program *program)
{
	pid_t child;
	int code = posix_spawn(&child, program->path, NULL, NULL, program->trial, environ);

	if (code == 0 && ends_well(child))
		return true;
	log_line(LOG_ERR, "%s is new, but %s; the old program goes on.", program->path,
		 code ? strerror(code) : "fails with --check-config");
	return false;
}

static void look(void *context)
{
	struct program *program = context;

	program->is_new = was_replaced(program->path) && passes_trial(program);
}

static void after_look(void *context)
{
	struct program *program = context;

	program->looking = false;
	if (program->looks_again)
		program_look(program, program->done, program->context);
	else
		program->done(program->context, program->is_new);
}

struct program *program_new(uv_loop_t *loop, char **argv)
{
	static char name[] = TRIAL_NAME, check_config[] = "--check-config";
	struct program *program = NEW(struct program, 1);
	size_t argc = 0;

	program->path = read_own_path();
	while (argv[argc])
		argc++;
	program->trial = NEW(char *, argc + 2);
	memcpy(program->trial, argv, argc * sizeof(*argv));
	program->trial[0] = name;
	program->trial[argc] = check_config;
	program->worker = worker_new(loop, "ipid-program");
	program->work = (struct work){ .run = look, .done = after_look, .context = program };
	return program;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	worker_free(program->worker);
	free(program->path);
	free(program->trial);
	free(program);
}

void program_look(struct program *program, void (*done)(void *context, bool is_new), void *context)
{
	program->done = done;
	program->context = context;
	program->looks_again = program->looking;
	if (program->looking)
		return;
	program->looking = true;
	worker_submit(program->worker, &program->work);
}

const char *program_path(const struct program *program)
{
	return program->path;
}

bool program_is_on_trial(void)
{
	return streq(program_invocation_name, TRIAL_NAME);
}

bool program_took_over_in_place(void)
{
	return getenv(AFFINITY_VARIABLE);
}

struct cpuset program_first_affinity(void)
{
	const char *inherited = getenv(AFFINITY_VARIABLE);
	struct cpuset cpus;
	struct error ignored;

	if (!inherited || cpuset_parse(inherited, CPUS_MAX, &cpus, &ignored) < 0)
		topology_read_affinity(&cpus);
	return cpus;
}

int program_run_in_place(const char *path, char **argv, const struct cpuset *first_affinity,
			 struct error *error)
{
	AUTO(string) cpus = cpuset_format(first_affinity);

	log_flush();
	if (setenv(AFFINITY_VARIABLE, cpus, true) == 0)
		execv(path, argv);
	return fail(error, -ENOEXEC, "cannot run %s: %m", path);
}
