// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the supervisor and the parser say to each other. The supervisor sends a job. The parser asks questions
 * about that process, each of which gets a reply, until it has the stack.
 */
#pragma once

#include <limits.h>

#include "common/base/names.h"
#include "common/model/user_copy.h"

struct job {
	/* Another for each program that a process runs. */
	uint64_t process;
	struct user_copy copy;
};

#define BUILD_ID_BYTES_MAX 64

struct question {
	enum {
		/* The mapping that has the address. */
		ASK_MAPPING,
		/* The same, with its file. */
		ASK_FILE,
		/* One place after another where that file's debug information may be. */
		ASK_DEBUG_FILE,
		ASK_JIT_MAP,
		/* `text` is the stack. It gets no reply. */
		ASK_NOTHING_MORE,
	} what;
	uint32_t place;
	uint64_t address;
	/* For ASK_DEBUG_FILE: in hex, and in `text` the name that the file gives for it. */
	char build_id[2 * BUILD_ID_BYTES_MAX + 1];
	char text[NAME_MAX_BYTES];
};

#define DEBUG_PLACES 5

/* Zeroed if nothing is known. */
struct reply {
	/* Another for each mapping that there has been. */
	uint64_t serial;
	uint64_t start, offset;
	bool is_file;
	/* Without its folder. */
	char name[NAME_MAX + 1];
};

/* `fd` goes along unless it is -1. */
bool message_send(int socket, const void *message, size_t size, int fd);
/* False unless it has just that size. `ret_fd`, if given, becomes the descriptor that came with it or -1. */
bool message_receive(int socket, void *message, size_t size, int *ret_fd);
/* As the parser asks. */
struct reply message_ask(int socket, const struct question *question, int *ret_fd);

/* Keeps this process on the CPUs of another, and so off those that the daemon watches. */
void follow_affinity_of(pid_t pid);
