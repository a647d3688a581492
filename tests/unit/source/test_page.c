// SPDX-License-Identifier: GPL-2.0-or-later
#include <kbuffer.h>

#include "daemon/source/decode/page.h"
#include "tests/unit/support/support.h"

#define HEADER(type, delta) ((uint32_t)(delta) << 5 | (type))
#define PADDING HEADER(29, 1)
#define TIME_EXTEND HEADER(30, 0)
#define MISSED (1UL << 31)
#define COUNTED (1UL << 30)

struct raw_page {
	uint64_t time_ns;
	unsigned long commit;
	uint32_t words[12];
};

static bool load(struct page *page, const struct raw_page *raw, struct stream *stream)
{
	return page_load(page, (struct bytes){ (const char *)raw, sizeof(*raw) }, stream);
}

TEST(every_kind_of_entry_is_read)
{
	const struct raw_page raw = {
		1000,
		MISSED | COUNTED | 40,
		{ HEADER(1, 5), 0xaa, PADDING, 4, TIME_EXTEND, 1, HEADER(0, 7), 12, 0xbb, 0xcc, 33 },
	};
	AUTO(page) page = page_new(sizeof(long));
	struct stream stream = { 0 };

	assert_true(load(page, &raw, &stream));
	assert_int_equal(stream.missed, 33);
	assert_int_equal(stream.time_ns, 1005);
	assert_ptr_equal(stream.record.data, &raw.words[1]);
	assert_int_equal(stream.record.size, 4);
	assert_true(page_next(page, &stream));
	assert_int_equal(stream.time_ns, 1005 + 1 + (1 << 27) + 7);
	assert_ptr_equal(stream.record.data, &raw.words[8]);
	assert_int_equal(stream.record.size, 8);
	assert_false(page_next(page, &stream));
}

TEST(an_empty_page_is_no_loss)
{
	const struct raw_page raw = { 1000, 0, { 0 } };
	AUTO(page) page = page_new(sizeof(long));
	struct stream stream = { 0 };

	assert_false(load(page, &raw, &stream));
	assert_int_equal(stream.missed, 0);
}

TEST(a_bad_page_gives_no_record_and_counts_as_loss)
{
	static const struct raw_page bad[] = {
		{ 0, 52, { HEADER(12, 0) } },
		{ 0, MISSED | COUNTED | 48, { HEADER(11, 0) } },
		{ 0, 8, { HEADER(2, 0) } },
		{ 0, 12, { HEADER(1, 0), 0, HEADER(1, 0) } },
		{ 0, 8, { HEADER(0, 0), 0 } },
		{ 0, 8, { HEADER(0, 0), 4 } },
		{ 0, 8, { HEADER(0, 0), UINT32_MAX - 3 } },
		{ 0, 8, { PADDING, 0 } },
		{ 0, 8, { PADDING, UINT32_MAX - 3 } },
	};
	AUTO(page) page = page_new(sizeof(long));

	FOREACH (raw, bad) {
		struct stream stream = { 0 };

		assert_false(load(page, raw, &stream));
		assert_true(stream.unreadable);
	}
	assert_false(page_load(page, (struct bytes){ "short", 5 }, &(struct stream){ 0 }));
}

/* Fills the words with whole entries of every kind, and returns how many bytes those take. */
static unsigned long add_random_entries(uint32_t *words, size_t room)
{
	size_t at = 0;

	while (at + 64 < room) {
		uint32_t type = (uint32_t)random_below(32), length = 8 + 4 * (uint32_t)random_below(50);
		bool has_length = type == 0 || type == 29;

		words[at] = HEADER(type, 1 + random_below(1 << 26));
		words[at + 1] = has_length ? length : (uint32_t)random_below(1000);
		at += has_length ? 1 + length / 4 : type >= 30 ? 2 : 1 + type;
	}
	return 4 * at;
}

TEST(random_pages_read_as_kbuffer_reads_them)
{
	struct kbuffer *peer = kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST);
	AUTO(page) page = page_new(sizeof(long));

	for (int round = 0; round < 300; round++) {
		struct {
			uint64_t time_ns;
			unsigned long commit;
			uint32_t words[1020];
		} raw = { .time_ns = random_below(UINT32_MAX) };
		struct stream stream = { 0 };
		unsigned long long time_ns;

		raw.commit = add_random_entries(raw.words, ARRAY_SIZE(raw.words));
		assert_int_equal(kbuffer_load_subbuffer(peer, &raw), 0);

		bool found = page_load(page, (struct bytes){ (const char *)&raw, sizeof(raw) }, &stream);

		for (void *record = kbuffer_read_event(peer, &time_ns); record;
		     record = kbuffer_next_event(peer, &time_ns)) {
			assert_true(found);
			assert_ptr_equal(stream.record.data, record);
			assert_int_equal(stream.record.size, kbuffer_event_size(peer));
			assert_int_equal(stream.time_ns, time_ns);
			found = page_next(page, &stream);
		}
		assert_false(found || stream.unreadable);
	}
	kbuffer_free(peer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_entry_is_read),
		cmocka_unit_test(random_pages_read_as_kbuffer_reads_them),
		cmocka_unit_test(an_empty_page_is_no_loss),
		cmocka_unit_test(a_bad_page_gives_no_record_and_counts_as_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
