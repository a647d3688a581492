// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/later_pages.h"

#include "common/base/times.h"
#include "common/query/listing.h"

#define KEPT_ANSWERS_MAX 4
#define KEPT_MAX_BYTES (64 << 20)
#define KEPT_TIME_NS (5 * NSEC_PER_SEC)

struct kept {
	/* The method and the request, without its cursor. */
	char *question;
	/* The latest page without its rows. It shares no object with an answer, which another thread frees.
	 */
	json_object *meta;
	struct packed_rows *rows;
	size_t next;
	uint64_t used_ns;
};

/* The one that was used longest ago comes first. */
struct later_pages {
	struct kept kept[KEPT_ANSWERS_MAX + 1];
	size_t count;
};

static struct kept take_out(struct later_pages *pages, size_t index)
{
	struct kept kept = pages->kept[index];

	memmove(&pages->kept[index], &pages->kept[index + 1], (--pages->count - index) * sizeof(kept));
	return kept;
}

static void release(struct kept kept)
{
	free(kept.question);
	json_object_put(kept.meta);
	packed_rows_free(kept.rows);
}

static size_t total_bytes(const struct later_pages *pages)
{
	size_t bytes = 0;

	for (size_t i = 0; i < pages->count; i++)
		bytes += packed_rows_bytes(pages->kept[i].rows);
	return bytes;
}

static void put_in(struct later_pages *pages, struct kept kept)
{
	if (kept.next == packed_rows_count(kept.rows)) {
		release(kept);
		return;
	}
	kept.used_ns = clock_ns(CLOCK_MONOTONIC);
	pages->kept[pages->count++] = kept;
	while (pages->count > KEPT_ANSWERS_MAX || total_bytes(pages) > KEPT_MAX_BYTES)
		release(take_out(pages, 0));
}

struct later_pages *later_pages_new(void)
{
	return NEW(struct later_pages, 1);
}

void later_pages_free(struct later_pages *pages)
{
	while (pages && pages->count)
		release(take_out(pages, 0));
	free(pages);
}

static json_object *copy_without(json_object *object, const char *left_out)
{
	json_object *copy = json_new_object();

	if (!object)
		return copy;
	json_object_object_foreach (object, key, value)
		if (!streq(key, left_out))
			json_set(copy, key, json_copy(value));
	return copy;
}

static char *describe_question(const char *method, json_object *request)
{
	AUTO(json) keys = copy_without(request, "cursor");

	return xasprintf("%s %s", method, json_serialize(keys));
}

void later_pages_keep(struct later_pages *pages, const char *method, json_object *request,
		      json_object *answer, struct packed_rows *rest)
{
	put_in(pages, (struct kept){ .question = describe_question(method, request),
				     .meta = copy_without(answer, "rows"),
				     .rows = rest });
}

static json_object *cut_page(struct kept *kept)
{
	json_object *rows = json_new_array();
	size_t count = packed_rows_count(kept->rows);

	for (size_t bytes = 0; kept->next < count && !page_is_full(bytes); kept->next++)
		bytes += page_bytes_of(json_push(rows, packed_rows_get(kept->rows, kept->next)));
	if (kept->next < count)
		listing_advance_cursor(kept->meta, json_length(rows));
	else
		json_object_object_del(kept->meta, "cursor");

	json_object *page = json_copy(kept->meta);

	json_set(page, "rows", rows);
	return page;
}

json_object *later_pages_take(struct later_pages *pages, const char *method, json_object *request)
{
	AUTO(string) question = describe_question(method, request);

	/* The newest first: an older one may have been given up by its client. */
	for (size_t i = pages->count; i-- > 0;) {
		if (!streq(pages->kept[i].question, question) ||
		    !streq(json_text(pages->kept[i].meta, "cursor"), json_text(request, "cursor")))
			continue;

		struct kept kept = take_out(pages, i);
		json_object *page = cut_page(&kept);

		put_in(pages, kept);
		return page;
	}
	return NULL;
}

bool later_pages_expire(struct later_pages *pages)
{
	while (pages->count && clock_ns(CLOCK_MONOTONIC) - pages->kept[0].used_ns >= KEPT_TIME_NS)
		release(take_out(pages, 0));
	return pages->count > 0;
}
