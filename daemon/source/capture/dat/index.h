// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a trace.dat keeps its sections and each CPU's pages, and what its options say about them. */
#pragma once

#include "common/base/util.h"

#define DAT_BUFFERS_MAX 64

/* In the order of version 6, which is also that of their ids in version 7. */
enum dat_section_id {
	DAT_HEADERS,
	DAT_FTRACE_FORMATS,
	DAT_EVENT_FORMATS,
	DAT_SYMBOLS,
	DAT_CONSTANT_TEXTS,
	DAT_TASKS,
	N_DAT_SECTIONS,
};

/* It lies within the file. The offset is 0 for one that the file lacks. */
struct dat_section {
	uint64_t offset, size;
	bool is_compressed;
};

struct dat_region {
	/* The top-level buffer and the instances, numbered as they come. */
	unsigned int buffer, cpu;
	uint64_t offset, size;
	uint32_t page_size;
	bool is_compressed;
};

struct dat_index {
	struct dat_section sections[N_DAT_SECTIONS];
	/* From 1 to CPUS_MAX, and above the CPU of every region. */
	unsigned int n_cpus;
	struct dat_region *regions;
	size_t n_regions;
	unsigned int n_buffers;
	/* The `stats` files that the recorder saved, joined; or NULL. */
	char *statistics;
	/* A time is the page's, times `multiplier` and shifted right if that is not 0, plus the offset. */
	uint32_t multiplier, shift;
	uint64_t offset_ns;
	/* Some buffer's clock does not count nanoseconds; and that is the kernel's tick. */
	bool has_counting_clock, has_coarse_clock;
};

/* An error's text goes on from the file's name. */
int dat_index_read(int fd, uint64_t file_size, struct dat_index *ret, struct error *error);
/* Also after a failed read. */
void dat_index_clear(struct dat_index *index);

static inline uint64_t dat_index_time_ns(const struct dat_index *index, uint64_t time)
{
	uint64_t high = (time >> 32) * index->multiplier, low = (time & UINT32_MAX) * index->multiplier;

	return (index->multiplier ? (high << (32 - index->shift)) + (low >> index->shift) : time) +
	       index->offset_ns;
}
