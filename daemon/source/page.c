// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Invariant: kbuffer sees only sound pages. It believes every length, so a wrong one would send it out of
 * the page, or round in a circle inside one call.
 */
#include "daemon/source/page.h"

#include <kbuffer.h>

/* A page is a time, a long with its data's length and these flags, and the data. */
#define TIME_SIZE 8
#define MISSED_EVENTS (UINT32_C(1) << 31)
#define MISSED_COUNT_FOLLOWS (UINT32_C(1) << 30)
#define WORD UINT64_C(4)

struct page {
	struct kbuffer *kbuffer;
};

struct page *page_new(void)
{
	struct page *page = NEW(struct page, 1);

	page->kbuffer = must(kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST));
	return page;
}

void page_free(struct page *page)
{
	if (page)
		kbuffer_free(page->kbuffer);
	free(page);
}

static uint32_t word_at(const char *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

/* With its header; 0 if it cannot be an entry. */
static uint64_t entry_size(const char *entry, size_t room)
{
	/* The shortest is a header and one word. */
	if (room < WORD + WORD)
		return 0;

	uint64_t type = BYTE_ORDER == LITTLE_ENDIAN ? word_at(entry) & 31 : word_at(entry) >> TS_SHIFT;
	uint64_t length = word_at(entry + WORD);

	switch (type) {
	case KBUFFER_TYPE_TIME_EXTEND:
	case KBUFFER_TYPE_TIME_STAMP:
		return WORD + WORD;
	case KBUFFER_TYPE_PADDING:
		return length >= WORD && length % WORD == 0 ? WORD + length : 0;
	case 0:
		/* The length counts its own word. */
		return length > WORD ? WORD + roundup(length, WORD) : 0;
	default:
		return WORD + type * WORD;
	}
}

bool page_is_sound(struct bytes bytes, size_t long_size)
{
	size_t at = TIME_SIZE + long_size;

	if (bytes.size < at)
		return false;

	uint32_t commit = word_at(bytes.data + (BYTE_ORDER == LITTLE_ENDIAN ? TIME_SIZE : at - WORD));
	size_t end = at + (commit & ~(MISSED_EVENTS | MISSED_COUNT_FOLLOWS));

	if (end + (commit & MISSED_COUNT_FOLLOWS ? long_size : 0) > bytes.size)
		return false;
	while (at < end) {
		uint64_t size = entry_size(bytes.data + at, end - at);

		if (size == 0 || size > end - at)
			return false;
		at += (size_t)size;
	}
	return true;
}

static bool offer(struct page *page, const void *record, uint64_t time_ns, struct stream *stream)
{
	if (!record)
		return false;
	stream->time_ns = time_ns;
	stream->record = (struct bytes){ record, (size_t)kbuffer_event_size(page->kbuffer) };
	return true;
}

bool page_load(struct page *page, struct bytes bytes, struct stream *stream)
{
	if (!page_is_sound(bytes, sizeof(long)) ||
	    kbuffer_load_subbuffer(page->kbuffer, (void *)bytes.data) < 0) {
		stream->unreadable = true;
		return false;
	}
	stream->missed = stream->missed ?: kbuffer_missed_events(page->kbuffer);

	unsigned long long time_ns = 0;
	const void *record = kbuffer_read_event(page->kbuffer, &time_ns);

	return offer(page, record, time_ns, stream);
}

bool page_next(struct page *page, struct stream *stream)
{
	unsigned long long time_ns = 0;
	const void *record = kbuffer_next_event(page->kbuffer, &time_ns);

	return offer(page, record, time_ns, stream);
}
