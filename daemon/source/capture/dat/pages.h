// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The pages of one region of a trace.dat, in flat memory. libtracecmd 3.1 never frees a chunk that it has
 * decompressed and searches them all for every page, and it ends at damage just as it does at the data's end.
 */
#pragma once

#include <zstd.h>

#include "daemon/core/event.h"
#include "daemon/source/capture/dat/index.h"

/* Shared by the regions of a file. */
struct dat_file {
	int fd;
	ZSTD_DCtx *zstd;
	/* Of the file, by all of them. */
	uint64_t bytes_read;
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

/* 1 with a page that is valid until the next call, 0 at the end, or -EBADMSG. */
int dat_pages_next(struct dat_pages *pages, struct bytes *ret);
void dat_pages_clear(struct dat_pages *pages);
