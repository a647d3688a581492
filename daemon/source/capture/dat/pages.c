// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/dat/pages.h"

#include <unistd.h>

#define PAGES_PER_READ 8
/* The recorder puts ten pages in one. */
#define CHUNK_MAX_BYTES (16 << 20)

static bool take(struct dat_pages *pages, void *out, size_t size)
{
	off_t at = (off_t)(pages->region->offset + pages->bytes_read);

	pages->bytes_read += size;
	pages->file->bytes_read += size;
	/* Regions that overlap could make a small file take hours. */
	return pages->file->bytes_read <= pages->file->size &&
	       pread(pages->file->fd, out, size, at) == (ssize_t)size;
}

static bool resize_block(struct dat_pages *pages, size_t size)
{
	uint64_t held = pages->file->bytes_held - pages->block_size + size;

	if (held > PAGES_HELD_MAX_BYTES)
		return false;
	if (size != pages->block_size)
		pages->block = must(realloc(pages->block, size));
	pages->block_size = size;
	pages->file->bytes_held = held;
	return true;
}

static int read_plain(struct dat_pages *pages)
{
	const struct dat_region *region = pages->region;

	if (pages->bytes_read == region->size)
		return 0;
	if (!resize_block(pages,
			  MIN(region->size - pages->bytes_read, (size_t)PAGES_PER_READ * region->page_size)))
		return -E2BIG;
	return take(pages, pages->block, pages->block_size) ? 1 : -EBADMSG;
}

/* A count of chunks, and then each with its two sizes. */
static int read_chunk(struct dat_pages *pages)
{
	struct {
		uint32_t packed, plain;
	} size;

	if (pages->bytes_read == 0 && !take(pages, &pages->chunks_left, sizeof(pages->chunks_left)))
		return -EBADMSG;
	if (pages->chunks_left == 0)
		return 0;
	pages->chunks_left--;
	if (!take(pages, &size, sizeof(size)) || size.plain == 0 ||
	    MAX(size.packed, size.plain) > CHUNK_MAX_BYTES)
		return -EBADMSG;

	AUTO(memory) packed = must(malloc(MAX(size.packed, 1)));

	if (!resize_block(pages, size.plain))
		return -E2BIG;
	if (!take(pages, packed, size.packed) ||
	    ZSTD_decompressDCtx(pages->file->zstd, pages->block, size.plain, packed, size.packed) !=
		    size.plain)
		return -EBADMSG;
	return 1;
}

int dat_pages_next(struct dat_pages *pages, struct bytes *ret)
{
	size_t page_size = pages->region->page_size;

	if (pages->next == pages->block_size) {
		int r = pages->region->is_compressed ? read_chunk(pages) : read_plain(pages);

		if (r <= 0)
			return r;
		pages->next = 0;
	}
	if (pages->block_size - pages->next < page_size)
		return -EBADMSG;
	*ret = (struct bytes){ pages->block + pages->next, page_size };
	pages->next += page_size;
	return 1;
}

void dat_pages_clear(struct dat_pages *pages)
{
	if (pages->block)
		pages->file->bytes_held -= pages->block_size;
	free(TAKE(pages->block));
	pages->block_size = pages->next = 0;
}
