// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace.dat's index, chunks and pages: all of the file that ipid reads without libtracecmd. */
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/source/capture/dat/pages.h"
#include "daemon/source/decode/page.h"
#include "tests/fuzz/harness.h"

static void read_region(struct dat_file *file, const struct dat_region *region)
{
	struct dat_pages pages = { .file = file, .region = region };
	AUTO(page) page = page_new(sizeof(long));
	struct stream stream = { 0 };

	for (struct bytes bytes; dat_pages_next(&pages, &bytes) > 0;) {
		require(bytes.size == region->page_size);
		for (bool found = page_load(page, bytes, &stream); found; found = page_next(page, &stream))
			require(stream.record.size > 0 && stream.record.data > bytes.data &&
				stream.record.data + stream.record.size <= bytes.data + bytes.size);
	}
	dat_pages_clear(&pages);
}

static void read_dat(char *text, size_t size)
{
	struct dat_file file = { .fd = memfd_create("dat", 0), .zstd = ZSTD_createDCtx() };
	struct dat_index index;
	struct error error;

	require(write(file.fd, text, size) == (ssize_t)size);
	if (accepted(dat_index_read(file.fd, size, &index, &error), &error)) {
		(void)dat_index_time_ns(&index, UINT64_MAX);
		for (const struct dat_region *region = index.regions;
		     region < index.regions + index.n_regions; region++) {
			require(region->buffer < DAT_BUFFERS_MAX && region->offset + region->size <= size);
			read_region(&file, region);
		}
	}
	dat_index_clear(&index);
	ZSTD_freeDCtx(file.zstd);
	close_fd(&file.fd);
}

const struct parser parsers[] = { { "file", read_dat }, { 0 } };
