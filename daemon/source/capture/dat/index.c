// SPDX-License-Identifier: GPL-2.0-or-later
/* The layouts are in trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5). */
#include "daemon/source/capture/dat/index.h"

#include <unistd.h>

#include "common/base/cpuset.h"
#include "common/base/times.h"

#define MAGIC_SIZE 10
#define LABEL_SIZE 10
#define SECTION_IS_COMPRESSED 1
#define PAGE_SIZE_MIN 256
#define PAGE_SIZE_MAX (1 << 20)
/* The recorder writes one for each CPU of each buffer, and a few more. */
#define OPTIONS_MAX (2 * DAT_BUFFERS_MAX * CPUS_MAX)
#define STATISTICS_MAX_BYTES (128 << 20)

enum {
	OPTION_DONE = 0,
	OPTION_DATE = 1,
	OPTION_CPU_STATISTICS = 2,
	OPTION_BUFFER = 3,
	OPTION_OFFSET = 7,
	OPTION_TSC_TO_NS = 14,
};

/* Once `failed`, every read gives zeros, so only loops have to look. */
struct reader {
	int fd;
	uint64_t at, end;
	bool failed;

	struct dat_index *index;
	bool is_v7;
	/* From the header; version 7 has its own for each buffer. */
	uint32_t page_size, n_cpus;
	/* Where the tables of version 6 are, beside the top-level one. */
	uint64_t instances[DAT_BUFFERS_MAX];
	unsigned int n_instances, n_options;
	size_t statistics_size;
};

static void seek(struct reader *reader, uint64_t at)
{
	reader->failed |= at > reader->end;
	reader->at = MIN(at, reader->end);
}

static void skip(struct reader *reader, uint64_t size)
{
	seek(reader, reader->at + MIN(size, reader->end + 1));
}

static void take(struct reader *reader, void *out, size_t size)
{
	reader->failed = reader->failed || pread(reader->fd, out, size, (off_t)reader->at) != (ssize_t)size;
	if (reader->failed)
		memset(out, 0, size);
	skip(reader, size);
}

#define TAKE_NUMBER(reader, type)                                                                            \
	({                                                                                                   \
		type number_;                                                                                \
		take((reader), &number_, sizeof(number_));                                                   \
		number_;                                                                                     \
	})

struct word {
	char text[256];
};

static struct word take_word(struct reader *reader)
{
	struct word word = { "" };
	ssize_t got =
		reader->failed ? 0 : pread(reader->fd, word.text, sizeof(word.text) - 1, (off_t)reader->at);

	reader->failed |= (ssize_t)strlen(word.text) >= got;
	skip(reader, strlen(word.text) + 1);
	return word;
}

static bool take_label(struct reader *reader, const char *expected)
{
	char label[LABEL_SIZE];
	uint64_t start = reader->at;

	take(reader, label, sizeof(label));
	if (memcmp(label, expected, sizeof(label)) == 0)
		return true;
	seek(reader, start);
	return false;
}

/* Takes the offset and the size that both versions end a CPU's entry with. */
static void take_region(struct reader *reader, struct dat_region region)
{
	struct dat_index *index = reader->index;

	region.buffer = index->n_buffers;
	region.offset = TAKE_NUMBER(reader, uint64_t);
	region.size = TAKE_NUMBER(reader, uint64_t);
	if (region.size == 0)
		return;
	reader->failed |= region.offset > reader->end || region.size > reader->end - region.offset ||
			  region.page_size < PAGE_SIZE_MIN || region.page_size > PAGE_SIZE_MAX;
	index->regions = grow(index->regions, index->n_regions, sizeof(region));
	index->regions[index->n_regions++] = region;
}

static void take_v6_buffer(struct reader *reader)
{
	reader->failed |= !take_label(reader, "flyrecord");
	for (unsigned int cpu = 0; cpu < reader->n_cpus && !reader->failed; cpu++)
		take_region(reader, (struct dat_region){ .cpu = cpu, .page_size = reader->page_size });
	reader->index->n_buffers++;
}

static void take_v7_buffer(struct reader *reader, uint64_t section)
{
	uint64_t start = reader->at;
	struct dat_region region = { 0 };

	seek(reader, section);
	skip(reader, sizeof(uint16_t));
	region.is_compressed = TAKE_NUMBER(reader, uint16_t) & SECTION_IS_COMPRESSED;
	seek(reader, start);
	/* Its name and its clock. */
	(void)take_word(reader);
	(void)take_word(reader);
	region.page_size = TAKE_NUMBER(reader, uint32_t);

	uint32_t n_cpus = TAKE_NUMBER(reader, uint32_t);

	reader->failed |= n_cpus > CPUS_MAX;
	while (n_cpus-- > 0 && !reader->failed && reader->index->n_buffers < DAT_BUFFERS_MAX) {
		region.cpu = TAKE_NUMBER(reader, uint32_t);
		take_region(reader, region);
	}
	reader->index->n_buffers++;
}

static void take_statistics(struct reader *reader, uint32_t size)
{
	char **all = &reader->index->statistics;

	if ((reader->failed |= reader->statistics_size + size > STATISTICS_MAX_BYTES))
		return;
	*all = must(realloc(*all, reader->statistics_size + size + 1));

	char *added = *all + reader->statistics_size;

	take(reader, added, size);
	added[size] = '\0';
	reader->statistics_size += strlen(added);
}

static void take_option(struct reader *reader, uint16_t id)
{
	struct dat_index *index = reader->index;
	uint32_t size = TAKE_NUMBER(reader, uint32_t);
	uint64_t next = reader->at + size;

	if ((reader->failed |= next > reader->end || ++reader->n_options > OPTIONS_MAX))
		return;
	if (id == OPTION_DATE || id == OPTION_OFFSET) {
		uint64_t amount = (uint64_t)strtoll(take_word(reader).text, NULL, 0);

		index->offset_ns += id == OPTION_DATE ? amount * NSEC_PER_USEC : amount;
	} else if (id == OPTION_CPU_STATISTICS) {
		take_statistics(reader, size);
	} else if (id == OPTION_TSC_TO_NS) {
		index->multiplier = TAKE_NUMBER(reader, uint32_t);
		index->shift = TAKE_NUMBER(reader, uint32_t);
		reader->failed |= index->shift > 32;
	} else if (id == OPTION_BUFFER && reader->is_v7) {
		take_v7_buffer(reader, TAKE_NUMBER(reader, uint64_t));
	} else if (id == OPTION_BUFFER) {
		reader->instances[reader->n_instances++ % DAT_BUFFERS_MAX] = TAKE_NUMBER(reader, uint64_t);
	}
	seek(reader, next);
}

static void take_options(struct reader *reader)
{
	for (uint16_t id; (id = TAKE_NUMBER(reader, uint16_t)) != OPTION_DONE;)
		take_option(reader, id);
}

static void skip_formats(struct reader *reader)
{
	for (uint32_t left = TAKE_NUMBER(reader, uint32_t); left > 0 && !reader->failed; left--)
		skip(reader, TAKE_NUMBER(reader, uint64_t));
}

static void read_v6(struct reader *reader)
{
	/* The formats of a page's header and of an entry's. */
	for (int i = 0; i < 2; i++) {
		(void)take_word(reader);
		skip(reader, TAKE_NUMBER(reader, uint64_t));
	}
	skip_formats(reader);
	for (uint32_t systems = TAKE_NUMBER(reader, uint32_t); systems > 0 && !reader->failed; systems--) {
		(void)take_word(reader);
		skip_formats(reader);
	}
	/* Symbols, constant texts, and task names. */
	skip(reader, TAKE_NUMBER(reader, uint32_t));
	skip(reader, TAKE_NUMBER(reader, uint32_t));
	skip(reader, TAKE_NUMBER(reader, uint64_t));
	reader->n_cpus = TAKE_NUMBER(reader, uint32_t);
	reader->failed |= reader->n_cpus > CPUS_MAX;
	if (take_label(reader, "options  "))
		take_options(reader);
	if (reader->n_instances >= DAT_BUFFERS_MAX) {
		reader->index->n_buffers = 1 + reader->n_instances;
		return;
	}
	take_v6_buffer(reader);
	for (unsigned int i = 0; i < reader->n_instances; i++) {
		seek(reader, reader->instances[i]);
		take_v6_buffer(reader);
	}
}

/* Each section of options ends with the place of the next, which lies further on. */
static void read_v7(struct reader *reader)
{
	for (uint64_t section; (section = TAKE_NUMBER(reader, uint64_t));) {
		reader->failed |= section < reader->at;
		seek(reader, section);
		/* Its id and its flags, which is to say options that are not compressed; its name; its size.
		 */
		reader->failed |= TAKE_NUMBER(reader, uint32_t) != 0;
		skip(reader, sizeof(uint32_t) + sizeof(uint64_t));
		take_options(reader);
		skip(reader, sizeof(uint32_t));
	}
}

int dat_index_read(int fd, uint64_t file_size, struct dat_index *ret, struct error *error)
{
	struct reader reader = { .fd = fd, .end = file_size, .index = ret };

	*ret = (struct dat_index){ 0 };
	seek(&reader, MAGIC_SIZE);
	reader.is_v7 = !streq(take_word(&reader).text, "6");
	/* The byte order and the size of a long. */
	skip(&reader, 2);
	reader.page_size = TAKE_NUMBER(&reader, uint32_t);
	if (reader.is_v7) {
		struct word compression = take_word(&reader);

		if (!reader.failed && !streq(compression.text, "none") && !streq(compression.text, "zstd"))
			return fail(error, -EMEDIUMTYPE,
				    "is compressed with %.20s; where it was made, run: trace-cmd convert "
				    "--compression none",
				    compression.text);
		(void)take_word(&reader);
	}
	(reader.is_v7 ? read_v7 : read_v6)(&reader);
	if (ret->n_buffers > DAT_BUFFERS_MAX)
		return fail(error, -E2BIG, "has %u instances; ipid reads up to %d", ret->n_buffers - 1,
			    DAT_BUFFERS_MAX - 1);
	return reader.failed ? fail(error, -EBADMSG, DAT_DAMAGED) : 0;
}

void dat_index_clear(struct dat_index *index)
{
	free(index->regions);
	free(index->statistics);
	*index = (struct dat_index){ 0 };
}
