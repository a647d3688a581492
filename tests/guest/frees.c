// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: ipid-frees CPU STEP...
 * A thread spins on that CPU, while the first does each step on CPU 0. Each block that it frees is one TLB
 * flush. The tests of user stacks build it in many ways: also as C++ and, with -DPLUGIN=NAME, as a library.
 *
 *   count         frees 12 blocks in rotate_log() and 7 in flush_cache(), whose frames are equal
 *   storm         3,000 in churn()
 *   inlined       3 in drop_page(), which is inlined
 *   wide          2 in churn(), from a frame of 64 KiB
 *   signal        2 in on_signal(), a handler
 *   vector        in C++, 2 in drop_orders(), by a vector of a local type
 *   jit           5 from code that it writes itself, and names in /tmp/perf-PID.map
 *   plugin=FILE   4 in that library, which it then unloads
 *   await=FILE    makes FILE.ready, and waits for FILE
 *   rest          sleeps for 2 s
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* What follows the call keeps it from becoming a jump, and the two functions from being merged. */
#define FREEING(name)                                                                                        \
	void name(void *block);                                                                              \
	__attribute__((noinline)) void name(void *block)                                                     \
	{                                                                                                    \
		free(block);                                                                                 \
		asm volatile("/* " #name " */" ::: "memory");                                                \
	}

#ifdef PLUGIN
FREEING(PLUGIN)
void (*plugin_function)(void *block) = PLUGIN;
#else

#define BLOCK_BYTES (1 << 20)

#ifdef __cplusplus
#include <vector>

namespace gateway
{
#endif
FREEING(rotate_log)
FREEING(flush_cache)
FREEING(churn)
#ifdef __cplusplus
__attribute__((noinline)) void drop_orders()
{
	struct order {
		long price;
	};
	{
		std::vector<order> orders(BLOCK_BYTES / sizeof(order));

		asm volatile("" : : "r"(orders.data()) : "memory");
	}
	asm volatile("" ::: "memory");
}
}
using namespace gateway;
#endif

static int is_spinning;

static void pin(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		abort();
}

static void *spin(void *cpu)
{
	pin((int)strtol((const char *)cpu, NULL, 10));
	for (;;) {
		__atomic_store_n(&is_spinning, 1, __ATOMIC_RELAXED);
#ifdef __x86_64__
		__builtin_ia32_pause();
#endif
	}
	return NULL;
}

static void *take_block(void)
{
	volatile char *block = (volatile char *)malloc(BLOCK_BYTES);

	if (!block)
		abort();
	block[0] = 1;
	return (void *)block;
}

static void free_blocks(void (*function)(void *block), int count)
{
	while (count-- > 0)
		function(take_block());
}

static inline __attribute__((always_inline)) void drop_page(void)
{
	free(take_block());
}

/* Only raise() leads here, so it may allocate. */
static void on_signal(int number)
{
	free(take_block());
	asm volatile("" : : "r"(number) : "memory");
}

static void run_own_code(void)
{
	/* push rbp; mov rbp, rsp; mov rax, FREE; call rax; pop rbp; ret */
	unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xb8, 0,    0,    0,
				 0,    0,    0,    0,    0,    0xff, 0xd0, 0x5d, 0xc3 };
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	uintptr_t target = (uintptr_t)free;
	char path[64];

	(void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (page == MAP_FAILED || !map ||
	    fprintf(map, "%lx %zx Cache.evict(); in \033[31m\n", (uintptr_t)page, sizeof(code)) < 0 ||
	    fclose(map) != 0)
		abort();
	memcpy(code + 6, &target, sizeof(target));
	free_blocks((void (*)(void *))memcpy(page, code, sizeof(code)), 5);
}

static void run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void *function = library ? dlsym(library, "plugin_function") : NULL;

	if (!function)
		abort();
	free_blocks(*(void (**)(void *))function, 4);
	sleep(2);
	dlclose(library);
}

static void await_file(const char *path)
{
	char ready[256];

	(void)snprintf(ready, sizeof(ready), "%s.ready", path);
	close(creat(ready, 0644));
	while (access(path, F_OK) < 0)
		usleep(20000);
}

__attribute__((noinline)) static void free_from_wide_frame(void)
{
	char wide[65536];

	asm volatile("" : : "r"(wide) : "memory");
	free_blocks(churn, 2);
	asm volatile("" : : "r"(wide) : "memory");
}

static void do_step(const char *step)
{
	if (strcmp(step, "count") == 0) {
		for (int i = 0; i < 12; i++) {
			rotate_log(take_block());
			if (i < 7)
				flush_cache(take_block());
		}
	} else if (strcmp(step, "storm") == 0) {
		free_blocks(churn, 3000);
	} else if (strcmp(step, "wide") == 0) {
		free_from_wide_frame();
	} else if (strcmp(step, "inlined") == 0) {
		for (int i = 0; i < 3; i++)
			drop_page();
	} else if (strcmp(step, "signal") == 0) {
		static struct sigaction action;

		action.sa_handler = on_signal;
		if (sigaction(SIGUSR1, &action, NULL) < 0 || raise(SIGUSR1) != 0 || raise(SIGUSR1) != 0)
			abort();
#ifdef __cplusplus
	} else if (strcmp(step, "vector") == 0) {
		drop_orders();
		drop_orders();
#endif
	} else if (strcmp(step, "jit") == 0) {
		run_own_code();
	} else if (strncmp(step, "plugin=", 7) == 0) {
		run_plugin(step + 7);
	} else if (strncmp(step, "await=", 6) == 0) {
		await_file(step + 6);
	} else if (strcmp(step, "rest") == 0) {
		sleep(2);
	} else {
		abort();
	}
}

int main(int argc, char **argv)
{
	pthread_t spinner;

	pin(0);
	/* Once it is set, it no longer rises with each block that is freed. */
	if (argc < 3 || !mallopt(M_MMAP_THRESHOLD, BLOCK_BYTES / 2) ||
	    pthread_create(&spinner, NULL, spin, argv[1]) != 0)
		abort();
	while (!__atomic_load_n(&is_spinning, __ATOMIC_RELAXED))
		usleep(1000);
	for (int i = 2; i < argc; i++)
		do_step(argv[i]);
	printf("%d\n", getpid());
	return 0;
}
#endif
