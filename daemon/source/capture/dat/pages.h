// SPDX-License-Identifier: GPL-2.0-or-later
/* The pages of one region of a trace.dat, a few at a time, so that memory does not grow with the file. */
#pragma once

#include <zstd.h>

#include "daemon/core/event.h"
#include "daemon/source/capture/dat/index.h"

#define PAGES_HELD_MAX_BYTES (512 << 20)

/* Shared by the regions of a file. */
struct dat_file {
	int fd;
	uint64_t size;
	ZSTD_DCtx *zstd;
	/* By all of them: how much of the file they have read, and the memory that their blocks take. */
	uint64_t bytes_read, bytes_held;
};

/* Starts zeroed, but for the first two. */
struct dat_pages {
	struct dat_file *file;
	const struct dat_region *region;
	uint64_t bytes_read;
	uint32_t chunks_left;
	/* Some pages, and where the next of them starts. */
	char *block;
	size_t block_size, next;
};

/* 1 with a page that is valid until the next call, 0 at the end, -EBADMSG, or -E2BIG past the limit. */
int dat_pages_next(struct dat_pages *pages, struct bytes *ret);
void dat_pages_clear(struct dat_pages *pages);
