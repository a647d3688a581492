// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libtraceevent's kbuffer believes every length, so a page would have to be checked before it saw it. Noting
 * the records during that check takes a fifth of the instructions. A test holds the result to kbuffer's.
 */
#include "daemon/source/decode/page.h"

#include <kbuffer.h>

/* A page is a time, a long with its data's length and these flags, and the data. */
#define TIME_SIZE 8
#define MISSED_EVENTS (UINT32_C(1) << 31)
#define MISSED_COUNT_FOLLOWS (UINT32_C(1) << 30)
/* An entry starts with a word: 5 bits of type or length, and the time since the entry before. */
#define WORD UINT64_C(4)
#define TYPE_BITS 5
/* What an absolute time lacks, and takes from the page's. */
#define TIME_HIGH_BITS (UINT64_MAX << (TS_SHIFT + 32))

struct record {
	uint64_t time_ns;
	uint32_t offset, size;
};

struct page {
	size_t long_size;
	const char *bytes;
	struct record *records;
	size_t n_records, room, next;
	long long missed;
};

struct page *page_new(size_t long_size)
{
	struct page *page = NEW(struct page, 1);

	page->long_size = long_size;
	return page;
}

void page_free(struct page *page)
{
	if (page)
		free(page->records);
	free(page);
}

static uint32_t word_at(const char *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static uint32_t low_word_of_long(const char *at, size_t long_size)
{
	return word_at(BYTE_ORDER == LITTLE_ENDIAN ? at : at + long_size - WORD);
}

static void make_room(struct page *page, size_t n_records)
{
	if (n_records <= page->room)
		return;
	page->room = n_records;
	page->records = must(reallocarray(page->records, page->room, sizeof(*page->records)));
}

/* Returns whether the entries from `at` on end exactly at `end`. The shortest is two words. */
static bool read_entries(struct page *page, uint64_t at, uint64_t end)
{
	const char *bytes = page->bytes;
	uint64_t time_ns;

	make_room(page, 1 + end / (2 * WORD));

	struct record *record = page->records;

	memcpy(&time_ns, bytes, sizeof(time_ns));
	while (at + 2 * WORD <= end) {
		uint32_t head = word_at(bytes + at);
		uint64_t type = BYTE_ORDER == LITTLE_ENDIAN ? head & 31 : head >> TS_SHIFT;
		uint64_t delta_ns =
			BYTE_ORDER == LITTLE_ENDIAN ? head >> TYPE_BITS : head << TYPE_BITS >> TYPE_BITS;
		uint64_t second = word_at(bytes + at + WORD);

		at += WORD;
		if (type > 0 && type < KBUFFER_TYPE_PADDING) {
			*record++ =
				(struct record){ time_ns += delta_ns, (uint32_t)at, (uint32_t)(type * WORD) };
			at += type * WORD;
		} else if (type == KBUFFER_TYPE_TIME_EXTEND) {
			time_ns += second << TS_SHIFT | delta_ns;
			at += WORD;
		} else if (type == KBUFFER_TYPE_TIME_STAMP) {
			time_ns = (time_ns & TIME_HIGH_BITS) | second << TS_SHIFT | delta_ns;
			at += WORD;
		} else if (type == KBUFFER_TYPE_PADDING && second >= WORD && second % WORD == 0) {
			time_ns += delta_ns;
			at += second;
		} else if (type == 0 && second > WORD) {
			/* A long record's length counts its own word. */
			*record++ = (struct record){ time_ns += delta_ns, (uint32_t)(at + WORD),
						     (uint32_t)(roundup(second, WORD) - WORD) };
			at += roundup(second, WORD);
		} else {
			return false;
		}
	}
	page->n_records = (size_t)(record - page->records);
	return at == end;
}

static bool read_page(struct page *page, struct bytes bytes)
{
	size_t long_size = page->long_size, start = TIME_SIZE + long_size;

	page->bytes = bytes.data;
	page->n_records = page->next = 0;
	if (bytes.size < start)
		return false;

	uint32_t commit = low_word_of_long(bytes.data + TIME_SIZE, long_size);
	size_t end = start + (commit & ~(MISSED_EVENTS | MISSED_COUNT_FOLLOWS));

	if (end + (commit & MISSED_COUNT_FOLLOWS ? long_size : 0) > bytes.size)
		return false;
	page->missed = commit & MISSED_EVENTS ? -1 : 0;
	if (page->missed && (commit & MISSED_COUNT_FOLLOWS))
		page->missed = low_word_of_long(bytes.data + end, long_size);
	return read_entries(page, start, end);
}

bool page_load(struct page *page, struct bytes bytes, struct stream *stream)
{
	if (!read_page(page, bytes)) {
		stream->unreadable = true;
		return false;
	}
	stream->missed = stream->missed ?: page->missed;
	return page_next(page, stream);
}

bool page_next(struct page *page, struct stream *stream)
{
	if (page->next == page->n_records)
		return false;

	const struct record *record = &page->records[page->next++];

	stream->time_ns = record->time_ns;
	stream->record = (struct bytes){ page->bytes + record->offset, record->size };
	/* Among many CPUs, its turn comes when it has long left the cache. */
	__builtin_prefetch(stream->record.data);
	__builtin_prefetch(record + 1);
	return true;
}
