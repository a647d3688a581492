// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/cpus.h"

#include "common/query/kernel_counts.h"
#include "common/query/listing.h"
#include "common/query/scan.h"

struct cpu_row {
	unsigned int cpu;
	bool listed, online_known, online, watched, isolated, has_kernel_ipis;
	const char *isolated_by;
	struct totals totals;
	uint64_t kernel_ipis;
};

struct cpu_rows {
	struct cpu_row *at;
	size_t count;
};

static int read_cpus(struct query *query, struct cpu_rows *rows)
{
	AUTO(statement) select =
		db_prepare(query->db, "SELECT cpu, online, watched, isolated, isolated_by FROM cpus");
	int r;

	while ((r = db_step(query->db, select, query->error)) > 0) {
		uint64_t cpu = db_number(select, 0);
		bool watched = db_number(select, 2);
		bool isolated = db_number(select, 3);

		if (cpu < rows->count)
			rows->at[cpu] = (struct cpu_row){
				.cpu = (unsigned int)cpu,
				.listed = request_wants_cpu(query->request, (unsigned int)cpu) &&
					  (isolated || !query->request->only_isolated),
				.online_known = !db_is_null(select, 1),
				.online = db_number(select, 1),
				.watched = watched,
				.isolated = isolated,
				.isolated_by = names_intern(query->names, db_text(select, 4) ?: ""),
				.has_kernel_ipis = watched && !query->from_capture,
			};
	}
	return r;
}

static void add_kernel_ipis(void *context, unsigned int cpu, uint64_t count)
{
	struct cpu_rows *rows = context;

	if (cpu < rows->count) {
		rows->at[cpu].kernel_ipis += count;
		rows->at[cpu].has_kernel_ipis = true;
	}
}

static int read_kernel_ipis(struct query *query, struct cpu_rows *rows)
{
	return kernel_counts_visit(query, CLASS_SENT, query->window.since_usec, query->window.until_usec,
				   add_kernel_ipis, rows);
}

static int add_bucket(void *context, const struct bucket *bucket)
{
	struct cpu_rows *rows = context;

	if (bucket->cpu < rows->count)
		totals_add(&rows->at[bucket->cpu].totals, &bucket->totals);
	return 0;
}

static json_object *split_words(const char *list)
{
	json_object *words = json_new_array();

	for (size_t length; (length = strcspn(list, ",")) > 0; list += length + (list[length] != '\0'))
		json_push_text(words, "%.*s", (int)length, list);
	return words;
}

static json_object *cpu_cell(const void *source, const char *key)
{
	const struct cpu_row *row = source;
	/* Nothing counted on a CPU that is not watched is no zero. */
	bool counted = row->watched || row->totals.hits;
	const struct number_cell numbers[] = {
		{ "cpu", true, row->cpu },
		{ "online", row->online_known, row->online },
		{ "watched", true, row->watched },
		{ "isolated", true, row->isolated },
		{ "hits", counted, row->totals.hits },
		{ "ipis", counted, row->totals.ipis },
		{ "interrupts", counted, row->totals.interrupts },
		{ "kernel_ipis", row->has_kernel_ipis, row->kernel_ipis },
		{ 0 },
	};

	return streq(key, "isolated_by") ? split_words(row->isolated_by) : pick_cell(key, numbers, NULL);
}

int query_cpus(struct query *query)
{
	size_t count = MIN(CPUS_MAX, db_query_number(query->db, "SELECT max(cpu) + 1 FROM cpus"));
	struct cpu_rows rows = { NEW(struct cpu_row, count), count };
	struct listing listing = {
		.columns = { "cpu", "online", "watched", "isolated", "isolated_by", "hits", "ipis",
			     "kernel_ipis", "interrupts" },
		.n_columns = 9,
		.default_sort = "cpu",
		.rows = NEW(void *, count),
		.cell = cpu_cell,
	};
	int r = read_cpus(query, &rows) ?: read_kernel_ipis(query, &rows) ?: scan_buckets(query, add_bucket, &rows);

	for (size_t cpu = 0; cpu < count; cpu++)
		if (rows.at[cpu].listed)
			listing.rows[listing.n_rows++] = &rows.at[cpu];
	r = r ?: listing_answer(query, &listing);
	free(listing.rows);
	free(rows.at);
	return r;
}
