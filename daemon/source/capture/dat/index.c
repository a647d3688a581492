// SPDX-License-Identifier: GPL-2.0-or-later
/* The layouts are in trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5). */
#include "daemon/source/capture/dat/index.h"

#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "daemon/source/capture/dat/cursor.h"

#define MAGIC_SIZE 10
#define LABEL_SIZE 10
#define SECTION_OPTIONS 0
#define SECTION_IS_COMPRESSED 1
#define PAGE_SIZE_MIN 256
#define PAGE_SIZE_MAX (1 << 20)
/* The recorder writes one for each CPU of each buffer, and a few more. */
#define OPTIONS_MAX (2 * DAT_BUFFERS_MAX * CPUS_MAX)
#define CLOCK_LIST_MAX_BYTES 256
#define STATISTICS_MAX_BYTES (128 << 20)

enum {
	OPTION_DONE = 0,
	OPTION_DATE = 1,
	OPTION_CPU_STATISTICS = 2,
	OPTION_BUFFER = 3,
	OPTION_CLOCK = 4,
	OPTION_OFFSET = 7,
	OPTION_CPU_COUNT = 8,
	OPTION_TSC_TO_NS = 14,
	/* Where DAT_HEADERS is. An option and the section that it points at have the same id. */
	OPTION_FIRST_SECTION = 16,
};

struct reader {
	struct cursor cursor;
	struct dat_index *index;
	bool is_v7, has_clocks;
	/* From the header of version 6; version 7 has its own for each buffer. */
	uint32_t page_size, n_cpus;
	/* Where the tables of version 6 are, beside the top-level one. */
	uint64_t instances[DAT_BUFFERS_MAX];
	unsigned int n_instances, n_options;
	size_t statistics_size;
};

static bool take_label(struct cursor *cursor, const char *expected)
{
	char label[LABEL_SIZE];
	uint64_t start = cursor->at;

	cursor_read(cursor, label, sizeof(label));
	if (memcmp(label, expected, sizeof(label)) == 0)
		return true;
	cursor_seek(cursor, start);
	return false;
}

/* Goes to a section of version 7, and leaves the cursor at its content. */
static struct dat_section enter_section(struct cursor *cursor, uint64_t offset, uint16_t id)
{
	struct dat_section section;

	cursor_seek(cursor, offset);
	if (cursor_u16(cursor) != id)
		cursor->failed = true;
	section.is_compressed = cursor_u16(cursor) & SECTION_IS_COMPRESSED;
	/* Its description. */
	cursor_skip(cursor, sizeof(uint32_t));
	section.size = cursor_u64(cursor);
	section.offset = cursor->at;
	return section;
}

/* Takes the offset and the size that both versions end a CPU's entry with. */
static void take_region(struct cursor *cursor, struct dat_index *index, struct dat_region region)
{
	region.buffer = index->n_buffers;
	region.offset = cursor_u64(cursor);
	region.size = cursor_u64(cursor);
	if (region.size == 0)
		return;
	cursor->failed |= region.offset > cursor->end || region.size > cursor->end - region.offset ||
			  region.page_size < PAGE_SIZE_MIN || region.page_size > PAGE_SIZE_MAX;
	index->regions = grow(index->regions, index->n_regions, sizeof(region));
	index->regions[index->n_regions++] = region;
}

/* A name, or the kernel's list of them with the chosen one in brackets. */
static void note_clock(struct dat_index *index, const char *text)
{
	static const char *const counting[] = { "counter", "uptime", "x86-tsc", "ppc-tb" };
	const char *name = strchr(text, '[') ? strchr(text, '[') + 1 : text;

	FOREACH (clock, counting)
		index->has_counting_clock |= after_prefix(name, *clock) != NULL;
	index->has_coarse_clock |= after_prefix(name, "uptime") != NULL;
}

/* The list follows the table of CPUs. Some writers leave it out, so nothing there is damage. */
static void take_v6_clock(struct cursor cursor, struct dat_index *index)
{
	uint64_t size = cursor_u64(&cursor);
	AUTO(string) text = cursor_text(&cursor, MIN(size, CLOCK_LIST_MAX_BYTES));

	note_clock(index, text);
}

static void take_v6_buffer(struct reader *reader)
{
	struct cursor *cursor = &reader->cursor;

	if (!take_label(cursor, "flyrecord"))
		cursor->failed = true;
	for (unsigned int cpu = 0; cpu < reader->n_cpus && !cursor->failed; cpu++)
		take_region(cursor, reader->index,
			    (struct dat_region){ .cpu = cpu, .page_size = reader->page_size });
	if (reader->has_clocks)
		take_v6_clock(*cursor, reader->index);
	reader->index->n_buffers++;
}

static void take_v7_buffer(struct cursor *cursor, struct dat_index *index)
{
	uint64_t offset = cursor_u64(cursor), start = cursor->at;
	struct dat_region region = { .is_compressed =
					     enter_section(cursor, offset, OPTION_BUFFER).is_compressed };

	cursor_seek(cursor, start);
	/* Its name. */
	(void)cursor_word(cursor);
	note_clock(index, cursor_word(cursor).text);
	region.page_size = cursor_u32(cursor);

	uint32_t n_cpus = cursor_u32(cursor);

	cursor->failed |= n_cpus > CPUS_MAX;
	while (n_cpus-- > 0 && !cursor->failed && index->n_buffers < DAT_BUFFERS_MAX) {
		region.cpu = cursor_u32(cursor);
		take_region(cursor, index, region);
	}
	index->n_buffers++;
}

static void take_v7_section(struct cursor *cursor, struct dat_index *index, uint16_t id)
{
	struct dat_section section = enter_section(cursor, cursor_u64(cursor), id);

	cursor_skip(cursor, section.size);
	index->sections[id - OPTION_FIRST_SECTION] = section;
}

static void take_statistics(struct reader *reader, uint32_t size)
{
	char **all = &reader->index->statistics;

	if ((reader->cursor.failed |= reader->statistics_size + size > STATISTICS_MAX_BYTES))
		return;
	*all = must(realloc(*all, reader->statistics_size + size + 1));

	char *added = *all + reader->statistics_size;

	cursor_read(&reader->cursor, added, size);
	added[size] = '\0';
	reader->statistics_size += strlen(added);
}

static void take_option(struct reader *reader, uint16_t id)
{
	struct cursor *cursor = &reader->cursor;
	struct dat_index *index = reader->index;
	uint32_t size = cursor_u32(cursor);
	uint64_t next = cursor->at + size;

	if ((cursor->failed |= next > cursor->end || ++reader->n_options > OPTIONS_MAX))
		return;
	if (id == OPTION_DATE || id == OPTION_OFFSET) {
		uint64_t amount = (uint64_t)strtoll(cursor_word(cursor).text, NULL, 0);

		index->offset_ns += id == OPTION_DATE ? amount * NSEC_PER_USEC : amount;
	} else if (id == OPTION_CPU_STATISTICS) {
		take_statistics(reader, size);
	} else if (id == OPTION_CLOCK) {
		reader->has_clocks = true;
	} else if (id == OPTION_CPU_COUNT) {
		index->n_cpus = cursor_u32(cursor);
	} else if (id == OPTION_TSC_TO_NS) {
		index->multiplier = cursor_u32(cursor);
		index->shift = cursor_u32(cursor);
		cursor->failed |= index->shift > 32;
	} else if (id == OPTION_BUFFER && reader->is_v7) {
		take_v7_buffer(cursor, index);
	} else if (id == OPTION_BUFFER) {
		reader->instances[reader->n_instances++ % DAT_BUFFERS_MAX] = cursor_u64(cursor);
	} else if (reader->is_v7 && id >= OPTION_FIRST_SECTION &&
		   id < OPTION_FIRST_SECTION + N_DAT_SECTIONS) {
		take_v7_section(cursor, index, id);
	}
	cursor_seek(cursor, next);
}

static void take_options(struct reader *reader)
{
	for (uint16_t id; (id = cursor_u16(&reader->cursor)) != OPTION_DONE;)
		take_option(reader, id);
}

static void skip_formats(struct cursor *cursor)
{
	for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--)
		cursor_skip(cursor, cursor_u64(cursor));
}

/* Version 6 gives no size for a whole section. */
static void skip_v6_section(struct cursor *cursor, enum dat_section_id id)
{
	if (id == DAT_HEADERS) {
		/* The formats of a page's header and of an entry's. */
		for (int i = 0; i < 2; i++) {
			(void)cursor_word(cursor);
			cursor_skip(cursor, cursor_u64(cursor));
		}
	} else if (id == DAT_FTRACE_FORMATS) {
		skip_formats(cursor);
	} else if (id == DAT_EVENT_FORMATS) {
		for (uint32_t systems = cursor_u32(cursor); systems > 0 && !cursor->failed; systems--) {
			(void)cursor_word(cursor);
			skip_formats(cursor);
		}
	} else {
		cursor_skip(cursor, id == DAT_TASKS ? cursor_u64(cursor) : cursor_u32(cursor));
	}
}

static void read_v6(struct reader *reader)
{
	struct cursor *cursor = &reader->cursor;
	struct dat_index *index = reader->index;

	for (enum dat_section_id id = 0; id < N_DAT_SECTIONS; id++) {
		uint64_t start = cursor->at;

		skip_v6_section(cursor, id);
		index->sections[id] = (struct dat_section){ .offset = start, .size = cursor->at - start };
	}
	index->n_cpus = reader->n_cpus = cursor_u32(cursor);
	if (reader->n_cpus > CPUS_MAX)
		return;
	if (take_label(cursor, "options  "))
		take_options(reader);
	if (reader->n_instances >= DAT_BUFFERS_MAX) {
		index->n_buffers = 1 + reader->n_instances;
		return;
	}
	take_v6_buffer(reader);
	for (unsigned int i = 0; i < reader->n_instances; i++) {
		cursor_seek(cursor, reader->instances[i]);
		take_v6_buffer(reader);
	}
}

/* Each section of options ends with the place of the next, which lies further on. */
static void read_v7(struct reader *reader)
{
	struct cursor *cursor = &reader->cursor;

	for (uint64_t offset; (offset = cursor_u64(cursor));) {
		cursor->failed |= offset < cursor->at;
		/* The recorder never compresses options. */
		if (enter_section(cursor, offset, SECTION_OPTIONS).is_compressed)
			cursor->failed = true;
		take_options(reader);
		cursor_skip(cursor, sizeof(uint32_t));
	}
}

/* Fails only for a file of a kind that ipid does not read. Damage leaves the cursor `failed`. */
static int read_header(struct reader *reader, struct error *error)
{
	struct cursor *cursor = &reader->cursor;
	struct {
		uint8_t is_big_endian, user_long_size;
	} machine;

	cursor_seek(cursor, MAGIC_SIZE);

	unsigned long version = strtoul(cursor_word(cursor).text, NULL, 10);

	cursor_read(cursor, &machine, sizeof(machine));
	reader->page_size = cursor_u32(cursor);
	reader->is_v7 = version == 7;
	if ((cursor->failed |= version == 0 || machine.is_big_endian > 1))
		return 0;
	if (version != 6 && version != 7)
		return fail(error, -EMEDIUMTYPE, "is a trace.dat of version %lu; ipid reads versions 6 and 7",
			    version);
	if (machine.is_big_endian != (BYTE_ORDER == BIG_ENDIAN))
		return fail(error, -EMEDIUMTYPE,
			    "is from a machine of the other byte order; read it on such a machine");
	if (!reader->is_v7)
		return 0;

	struct cursor_word compression = cursor_word(cursor);
	char name[32];

	/* The compressor's version. */
	(void)cursor_word(cursor);
	if (cursor->failed || streq(compression.text, "none") || streq(compression.text, "zstd"))
		return 0;
	text_escape(name, sizeof(name), compression.text, strlen(compression.text));
	return fail(error, -EMEDIUMTYPE,
		    "is compressed with %s; where it was made, run: trace-cmd convert --compression none",
		    name);
}

static int check_cpus(const struct dat_index *index, struct error *error)
{
	if (index->n_cpus < 1 || index->n_cpus > CPUS_MAX)
		return fail(error, -EBADMSG, "names %u CPUs; ipid reads 1 to %u", index->n_cpus, CPUS_MAX);
	for (size_t i = 0; i < index->n_regions; i++)
		if (index->regions[i].cpu >= index->n_cpus)
			return fail(error, -EBADMSG, "is damaged: it names %u CPUs, but has data of CPU %u",
				    index->n_cpus, index->regions[i].cpu);
	return 0;
}

int dat_index_read(int fd, uint64_t file_size, struct dat_index *ret, struct error *error)
{
	struct reader reader = { .cursor = { .fd = fd, .end = file_size }, .index = ret };
	int r;

	*ret = (struct dat_index){ 0 };
	if ((r = read_header(&reader, error)) < 0)
		return r;
	(reader.is_v7 ? read_v7 : read_v6)(&reader);
	if (ret->n_buffers > DAT_BUFFERS_MAX)
		return fail(error, -E2BIG, "has %u instances; ipid reads up to %d", ret->n_buffers - 1,
			    DAT_BUFFERS_MAX - 1);
	if (reader.cursor.failed)
		return fail(error, -EBADMSG,
			    "is damaged or cut short; see whether trace-cmd report reads it");
	return check_cpus(ret, error);
}

void dat_index_clear(struct dat_index *index)
{
	free(index->regions);
	free(index->statistics);
	*index = (struct dat_index){ 0 };
}
