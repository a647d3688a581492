// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The smallest virtual machine: one virtual CPU on a thread of its own, pinned to a CPU.
 *
 *   ipid-vm CPU ID THREAD_NAME spin|halt [ARGUMENT]...
 *
 * It prints its pid once the guest runs, and stays in the background. Further arguments only stand in its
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
#include <unistd.h>

#include <linux/kvm.h>

#define PAGE_BYTES 4096UL
/* In its one page. The guest sets it to 1. */
#define SIGN_OF_LIFE 0x800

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

static void make(struct machine *machine, unsigned long id, int halts)
{
	/* mov byte [SIGN_OF_LIFE], 1; then pause or hlt; and again. */
	const uint8_t code[] = { 0xc6, 0x06, 0x00, 0x08, 0x01, halts ? 0xf4 : 0xf3, 0x90, 0xeb, 0xf7 };
	uint8_t *memory =
		mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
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
	make(&machine, strtoul(arguments[1], NULL, 10), strcmp(arguments[3], "halt") == 0);
	pthread_create(&thread, NULL, run_guest, &machine);
	while (!machine.memory[SIGN_OF_LIFE])
		usleep(1000);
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
		errx(2, "usage: ipid-vm CPU ID THREAD_NAME spin|halt [ARGUMENT]...");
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
