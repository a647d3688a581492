// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A sender's registers and the top of its stack, as a BPF program copies them for the unwinder. It can hold
 * secrets, so it is never stored or logged, and is wiped after use.
 */
#pragma once

#include <stdint.h>

/* Raise it, and LAYOUT_VERSION, with any change to this file. */
#define UNWINDER_GREETING "ipid-unwinder 1"

#define COPY_PAGE_BYTES 4096
#define COPY_PAGES 3

/* The start of the kernel's struct pt_regs. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define COPY_REGISTERS 33
#define COPY_STACK_POINTER 31
#define COPY_PROGRAM_COUNTER 32
#else
#define COPY_REGISTERS 20
#define COPY_STACK_POINTER 19
#define COPY_PROGRAM_COUNTER 16
#endif

/* It changes when a process runs another program. */
struct program_image {
	uint64_t inode, code_start, code_end, stack_start;
};

struct user_copy {
	/* On the monotonic clock. */
	uint64_t time_ns;
	uint32_t pid, tid;
	struct program_image image;
	/* The pages that can be run and not written, which changes when a library comes or goes. */
	uint64_t code_pages;
	uint64_t registers[COPY_REGISTERS];
	/* A bit for each page that was in memory. */
	uint64_t pages;
	/* From the start of the stack pointer's page. What lies below the pointer is left out. */
	uint8_t stack[COPY_PAGES * COPY_PAGE_BYTES];
};
