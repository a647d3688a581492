// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/times.h"
#include "unwinder/files.h"
#include "unwinder/parser.h"

#define JOB_PATIENCE_NS (15 * NSEC_PER_SEC)
/* A program whose files the parser has hung or died on is left alone for so long. */
#define SHUNNING_NS (600 * NSEC_PER_SEC)
#define SHUNNED_MAX 1024

struct shunned {
	uint64_t inode, until_ns;
};

struct supervisor {
	struct table *processes, *shunned;
	/* 0 while there is none. */
	pid_t parser;
	int socket;
};

struct supervisor *supervisor_new(void)
{
	struct supervisor *supervisor = NEW(struct supervisor, 1);

	supervisor->processes = processes_new();
	supervisor->shunned = table_new(sizeof(uint64_t), sizeof(struct shunned), SHUNNED_MAX);
	supervisor->socket = -1;
	return supervisor;
}

static void end_parser(struct supervisor *supervisor)
{
	close_fd(&supervisor->socket);
	if (supervisor->parser > 0 && kill(supervisor->parser, SIGKILL) == 0)
		(void)waitpid(supervisor->parser, NULL, 0);
	supervisor->parser = 0;
}

void supervisor_free(struct supervisor *supervisor)
{
	end_parser(supervisor);
	processes_free(supervisor->processes);
	table_free(supervisor->shunned);
	free(supervisor);
}

int supervisor_start_parser(struct supervisor *supervisor, struct error *error)
{
	int ends[2], code = EIO;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		return fail(error, -errno, "has no socket (%m)");
	supervisor->socket = ends[0];
	if ((supervisor->parser = fork()) == 0)
		parser_run(ends[1]);
	close_fd(&ends[1]);
	if (message_receive(supervisor->socket, &code, sizeof(code), NULL) && code == 0)
		return 0;
	end_parser(supervisor);
	return fail(error, -EPERM, "cannot start its parser (%s)", strerror(code));
}

static bool receive_question(const struct supervisor *supervisor, uint64_t deadline_ns,
			     struct question *question)
{
	struct pollfd awaited = { supervisor->socket, POLLIN, 0 };
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns >= deadline_ns || poll(&awaited, 1, (int)((deadline_ns - now_ns) / NSEC_PER_MSEC)) <= 0 ||
	    !message_receive(supervisor->socket, question, sizeof(*question), NULL))
		return false;
	question->build_id[sizeof(question->build_id) - 1] = question->text[sizeof(question->text) - 1] =
		'\0';
	return true;
}

static bool send_reply(const struct supervisor *supervisor, const struct process *process,
		       const struct user_copy *copy, const struct question *question)
{
	const struct mapping *mapping =
		memory_map_find(&process->map, question->address, copy->time_ns, copy->code_pages);
	struct reply reply = { 0 };
	int fd = -1;

	if (mapping) {
		AUTO(string) name = files_name(mapping);

		reply = (struct reply){ mapping->serial, mapping->start, mapping->offset, mapping->inode != 0,
					"" };
		(void)snprintf(reply.name, sizeof(reply.name), "%s", name);
	}
	if (mapping && question->what == ASK_FILE)
		fd = files_open_mapped(process, mapping);
	else if (mapping && question->what == ASK_DEBUG_FILE)
		fd = files_open_debug(process, mapping, question);
	else if (question->what == ASK_JIT_MAP)
		fd = files_open_jit_map(process);

	bool is_sent = message_send(supervisor->socket, &reply, sizeof(reply), fd);

	close_fd(&fd);
	return is_sent;
}

/* NULL if the parser hangs or dies. */
static char *see_job_through(const struct supervisor *supervisor, const struct process *process,
			     const struct user_copy *copy)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + JOB_PATIENCE_NS;
	struct question question;

	while (receive_question(supervisor, deadline_ns, &question)) {
		if (question.what == ASK_NOTHING_MORE)
			return xstrdup(question.text);
		if (!send_reply(supervisor, process, copy, &question))
			break;
	}
	return NULL;
}

static bool hand_out_job(struct supervisor *supervisor, const struct job *job)
{
	return (supervisor->parser || supervisor_start_parser(supervisor, &(struct error){ "" }) == 0) &&
	       message_send(supervisor->socket, job, sizeof(*job), -1);
}

char *supervisor_unwind(struct supervisor *supervisor, const struct user_copy *copy)
{
	struct shunned *shunned = table_find(supervisor->shunned, &copy->image.inode);
	const struct process *process = shunned && shunned->until_ns > copy->time_ns
						? NULL
						: processes_find(supervisor->processes, copy);

	if (!process)
		return NULL;

	struct job job = { process->serial, *copy };
	/* A parser that was killed between two jobs is no fault of this program's. */
	bool has_job =
		hand_out_job(supervisor, &job) || (end_parser(supervisor), hand_out_job(supervisor, &job));
	char *stack = has_job ? see_job_through(supervisor, process, copy) : NULL;

	explicit_bzero(&job, sizeof(job));
	if (stack || !has_job)
		return stack;
	end_parser(supervisor);
	shunned = table_put_evicting(supervisor->shunned, &copy->image.inode);
	shunned->until_ns = clock_ns(CLOCK_MONOTONIC) + SHUNNING_NS;
	(void)fprintf(stderr,
		      "The files of process %" PRIu32
		      " are damaged, or too large to read. Its program gets no user stacks for %s.\n",
		      copy->pid, format_duration(SHUNNING_NS).text);
	return NULL;
}
