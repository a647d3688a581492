// SPDX-License-Identifier: GPL-2.0-or-later
/* A sender that changes who it is between its IPIs. Its arguments are steps, taken in order. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define MSR_TSC 0x10

static int remote_fd;
static pthread_t sibling;
static sem_t sibling_may_send;

static long must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static unsigned int number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value > INT32_MAX)
		errx(EXIT_USAGE, "not a number: %s", text);
	return (unsigned int)value;
}

static int open_folder(const char *path)
{
	return (int)must(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
}

static void take_name(const char *name)
{
	must(prctl(PR_SET_NAME, name), "name");
}

#ifdef __x86_64__
static void open_remote(unsigned int cpu)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/dev/cpu/%u/msr", cpu);
	remote_fd = (int)must(open(path, O_RDONLY | O_CLOEXEC), path);
}

static long read_remote(uint64_t *value)
{
	return pread(remote_fd, value, sizeof(*value), MSR_TSC);
}
#else
/* To open it and to close it are calls too, of another function. */
static void open_remote(unsigned int cpu)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK };

	remote_fd = (int)must(syscall(SYS_perf_event_open, &clock, -1, cpu, -1, 0), "perf event");
}

static long read_remote(uint64_t *value)
{
	return read(remote_fd, value, sizeof(*value));
}
#endif

static void send_ipis(const char *count)
{
	uint64_t value;

	for (unsigned int left = number(count); left > 0; left--)
		must(read_remote(&value), "read");
}

static void print_pid(const char *label)
{
	must(dprintf(STDOUT_FILENO, "%s %d\n", label, getpid()), "print");
}

static void sleep_ms(const char *ms)
{
	usleep(number(ms) * 1000);
}

static void move_to(const char *cgroup)
{
	int folder = open_folder(cgroup);
	int fd = (int)must(openat(folder, "cgroup.procs", O_WRONLY | O_CLOEXEC), cgroup);

	must(write(fd, "0", 1), cgroup);
	close(fd);
	close(folder);
}

/* Returns only in the child. */
static void continue_in_child(struct clone_args arguments)
{
	int status;

	arguments.exit_signal = SIGCHLD;
	if (must(syscall(SYS_clone3, &arguments, sizeof(arguments)), "clone3") == 0)
		return;
	must(wait(&status), "wait");
	exit(status == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void fork_into(const char *cgroup)
{
	continue_in_child(
		(struct clone_args){ .flags = CLONE_INTO_CGROUP, .cgroup = (uint32_t)open_folder(cgroup) });
}

static void fork_as(const char *pid)
{
	pid_t wanted = (pid_t)number(pid);

	continue_in_child((struct clone_args){ .set_tid = (uintptr_t)&wanted, .set_tid_size = 1 });
}

static void *run_sibling(void *name)
{
	take_name(name);
	must(sem_wait(&sibling_may_send), "sem_wait");
	send_ipis("1");
	return NULL;
}

static void start_sibling(const char *name)
{
	must(sem_init(&sibling_may_send, 0, 0), "sem_init");
	errno = pthread_create(&sibling, NULL, run_sibling, (void *)name);
	if (errno)
		err(EXIT_FAILURE, "thread");
}

static void name_sibling(const char *name)
{
	errno = pthread_setname_np(sibling, name);
	if (errno)
		err(EXIT_FAILURE, "name");
}

static void finish_sibling(const char *unused)
{
	(void)unused;
	must(sem_post(&sibling_may_send), "sem_post");
	pthread_join(sibling, NULL);
}

static void free_kernel_memory(const char *megabytes)
{
	union bpf_attr map;

	memset(&map, 0, sizeof(map));
	map.map_type = BPF_MAP_TYPE_ARRAY;
	map.key_size = sizeof(uint32_t);
	map.value_size = 1024;
	map.max_entries = number(megabytes) * 1024;
	close((int)must(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map)), "BPF map"));
}

static const struct step {
	const char *name;
	void (*take)(const char *value);
	const char *meaning;
} steps[] = {
	{ "send=", send_ipis, "N: calls __rdmsr_safe_on_cpu, or on arm64 __perf_event_read, N times" },
	{ "name=", take_name, "NAME: renames itself" },
	{ "pid=", print_pid, "LABEL: prints the label and its pid" },
	{ "sleep=", sleep_ms, "MILLISECONDS" },
	{ "move=", move_to, "FOLDER: moves the whole process to that cgroup" },
	{ "fork-into=", fork_into, "FOLDER: goes on as a child that is born in that cgroup" },
	{ "fork-as=", fork_as, "PID: goes on as a child with that pid" },
	{ "sibling=", start_sibling, "NAME: starts a thread that waits" },
	{ "name-sibling=", name_sibling, "NAME: renames that thread" },
	{ "sibling-sends", finish_sibling, ": lets that thread send once and end" },
	{ "vfree=", free_kernel_memory, "MEGABYTES: has a kworker free that much vmalloc space" },
	{ 0 },
};

static _Noreturn void usage(void)
{
	(void)fputs("Usage: ipid-steps CPU STEP...\n", stderr);
	for (const struct step *step = steps; step->name; step++)
		(void)fprintf(stderr, "  %s%s\n", step->name, step->meaning);
	exit(EXIT_USAGE);
}

static void take_step(const char *word)
{
	for (const struct step *step = steps; step->name; step++)
		if (strncmp(word, step->name, strlen(step->name)) == 0) {
			step->take(word + strlen(step->name));
			return;
		}
	usage();
}

int main(int argc, char **argv)
{
	if (argc < 3)
		usage();
	open_remote(number(argv[1]));
	for (int i = 2; i < argc; i++)
		take_step(argv[i]);
	return EXIT_SUCCESS;
}
