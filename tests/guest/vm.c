// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The smallest virtual machine: one virtual CPU on a thread of its own, pinned to a CPU.
 *
 *   ipid-vm CPU ID THREAD_NAME spin|halt|time-exits [ARGUMENT]...
 *
 * With time-exits the guest exits over and over; it prints the nanoseconds of one exit, and ends. Otherwise
 * it prints its pid once the guest runs, and stays in the background. Further arguments only stand in its
 * command line. Each of these signals is answered by one line in /run/ipid-vm.done:
 *
 *   SIGUSR1  adds memory to the guest, and takes it away again
 *   SIGUSR2  fetches the log of written pages
 *   SIGHUP   sends the guest an interrupt, which it has masked
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <linux/kvm.h>

#define PAGE_BYTES 4096UL
/* In its one page: how often the guest has gone round its loop. */
#define TURNS 0x800
#define TIMING_NS 100000000L

struct machine {
	int fd, vcpu;
	unsigned int cpu;
	const char *thread_name;
	volatile uint8_t *memory;
};

static int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void pin(unsigned int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

static void set_memory(const struct machine *machine, uint32_t slot, uint64_t size)
{
	struct kvm_userspace_memory_region region = {
		.slot = slot,
		.flags = KVM_MEM_LOG_DIRTY_PAGES,
		.guest_phys_addr = slot * PAGE_BYTES,
		.memory_size = size,
		.userspace_addr = (uintptr_t)machine->memory + slot * PAGE_BYTES,
	};

	must(ioctl(machine->fd, KVM_SET_USER_MEMORY_REGION, &region), "KVM_SET_USER_MEMORY_REGION");
}

static void *run_guest(void *context)
{
	const struct machine *machine = context;
	struct kvm_sregs segments;

	pthread_setname_np(pthread_self(), machine->thread_name);
	pin(machine->cpu);
	must(ioctl(machine->vcpu, KVM_GET_SREGS, &segments), "KVM_GET_SREGS");
	segments.cs.base = segments.cs.selector = 0;
	must(ioctl(machine->vcpu, KVM_SET_SREGS, &segments), "KVM_SET_SREGS");
	must(ioctl(machine->vcpu, KVM_SET_REGS, &(struct kvm_regs){ .rflags = 2 }), "KVM_SET_REGS");
	must(ioctl(machine->vcpu, KVM_SET_MP_STATE, &(struct kvm_mp_state){ KVM_MP_STATE_RUNNABLE }),
	     "KVM_SET_MP_STATE");
	must(ioctl(machine->vcpu, KVM_RUN, 0), "KVM_RUN");
	errx(1, "the guest has stopped");
}

static void make(struct machine *machine, unsigned long id, const char *mode)
{
	/* inc dword [TURNS]; pause; and again. */
	uint8_t code[] = { 0x66, 0xff, 0x06, 0x00, 0x08, 0xf3, 0x90, 0xeb, 0xf7 };
	uint8_t *memory =
		mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	/* In place of the pause: hlt and nop, or cpuid. */
	if (strcmp(mode, "spin") != 0)
		memcpy(code + 5, strcmp(mode, "halt") == 0 ? "\xf4\x90" : "\x0f\xa2", 2);
	machine->memory = memcpy(memory, code, sizeof(code));
	machine->fd =
		must(ioctl(must(open("/dev/kvm", O_RDWR), "/dev/kvm"), KVM_CREATE_VM, 0), "KVM_CREATE_VM");
	must(ioctl(machine->fd, KVM_SET_TSS_ADDR, 0xfffbd000UL), "KVM_SET_TSS_ADDR");
	must(ioctl(machine->fd, KVM_CREATE_IRQCHIP, 0), "KVM_CREATE_IRQCHIP");
	set_memory(machine, 0, PAGE_BYTES);
	machine->vcpu = must(ioctl(machine->fd, KVM_CREATE_VCPU, id), "KVM_CREATE_VCPU");

	struct kvm_lapic_state apic;

	/* Its APIC takes interrupts only once it is switched on. */
	must(ioctl(machine->vcpu, KVM_GET_LAPIC, &apic), "KVM_GET_LAPIC");
	apic.regs[0xf1] |= 1;
	must(ioctl(machine->vcpu, KVM_SET_LAPIC, &apic), "KVM_SET_LAPIC");
}

static void answer(const struct machine *machine, int signal)
{
	uint64_t written;

	if (signal == SIGUSR1) {
		set_memory(machine, 1, PAGE_BYTES);
		set_memory(machine, 1, 0);
	} else if (signal == SIGUSR2) {
		must(ioctl(machine->fd, KVM_GET_DIRTY_LOG,
			   &(struct kvm_dirty_log){ .dirty_bitmap = &written }),
		     "KVM_GET_DIRTY_LOG");
	} else {
		must(ioctl(machine->fd, KVM_SIGNAL_MSI,
			   &(struct kvm_msi){ .address_lo = 0xfeeff000, .data = 0x40 }),
		     "KVM_SIGNAL_MSI");
	}
}

static uint32_t count_turns(const struct machine *machine)
{
	return *(const volatile uint32_t *)(machine->memory + TURNS);
}

/* Under emulation a sleep can last far longer than was asked. */
static double time_exit(const struct machine *machine)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);

	uint32_t before = count_turns(machine);

	nanosleep(&(struct timespec){ .tv_nsec = TIMING_NS }, NULL);

	uint32_t turns = count_turns(machine) - before;

	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / turns;
}

static void serve(char **arguments, int ready)
{
	struct machine machine = { .cpu = (unsigned int)strtoul(arguments[0], NULL, 10),
				   .thread_name = arguments[2] };
	int done = must(open("/run/ipid-vm.done", O_WRONLY | O_CREAT | O_TRUNC, 0644), "/run/ipid-vm.done");
	sigset_t signals;
	pthread_t thread;
	int signal;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	pin(0);
	make(&machine, strtoul(arguments[1], NULL, 10), arguments[3]);
	pthread_create(&thread, NULL, run_guest, &machine);
	while (!count_turns(&machine))
		usleep(1000);
	if (strcmp(arguments[3], "time-exits") == 0) {
		printf("%.0f\n", time_exit(&machine));
		must(fflush(stdout), "stdout");
		must((int)write(ready, "", 1), "write");
		return;
	}
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	must((int)write(ready, "", 1), "write");
	while (sigwait(&signals, &signal) == 0) {
		answer(&machine, signal);
		must((int)write(done, "\n", 1), "write");
	}
}

int main(int argc, char **argv)
{
	int ready[2];
	char byte;

	if (argc < 5)
		errx(2, "usage: ipid-vm CPU ID THREAD_NAME spin|halt|time-exits [ARGUMENT]...");
	must(pipe(ready), "pipe");

	pid_t child = must(fork(), "fork");

	if (child == 0) {
		serve(argv + 1, ready[1]);
		return 1;
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		return 1;
	printf("%d\n", child);
	return 0;
}
