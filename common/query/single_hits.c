// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/single_hits.h"

#include "common/base/times.h"
#include "common/query/senders.h"

/* The columns from here on are the measures, in their order. */
#define FIRST_MEASURE 9

static sqlite3_stmt *select_where(const struct query *query, const char *condition)
{
	AUTO(string) sql = xstrdup("SELECT time_ns, id, cpu, sender, sender_cpu, pid, tid, stack, ipi");

	FOREACH (measure, measure_info)
		append(&sql, ", %s", measure->stored & IN_SINGLE_HITS ? measure->column : "NULL");
	append(&sql, " FROM events WHERE %sisolated >= ?1 AND %s", query->with_local ? "" : "NOT local AND ",
	       condition);
	return db_prepare(query->db, sql);
}

static sqlite3_stmt *select_range(struct query *query, const struct single_range *range)
{
	uint64_t since_ns = query->window.since_usec * NSEC_PER_USEC;
	uint64_t until_ns = query->window.until_usec * NSEC_PER_USEC;
	uint64_t isolated = query->request->only_isolated;

	if (range->order == ORDER_AS_STORED)
		return db_bind(select_where(query, "id > ?2 AND id <= ?3 ORDER BY id"), "nnn", isolated,
			       range->after.id, range->last.id);
	if (range->order == ORDER_LATEST_FIRST)
		return db_bind(select_where(query, "time_ns >= ?2 AND time_ns < ?3"
						   " ORDER BY time_ns DESC, id DESC"),
			       "nnn", isolated, since_ns, until_ns);
	return db_bind(select_where(query, "time_ns >= ?2 AND time_ns < ?3"
					   " AND (time_ns, id) > (?4, ?5) ORDER BY time_ns, id"),
		       "nnnnn", isolated, MAX(since_ns, range->after.time_ns), until_ns, range->after.time_ns,
		       range->after.id);
}

static struct single_hit read_hit(sqlite3_stmt *row, const struct sender *sender)
{
	struct single_hit hit = {
		.place = { db_number(row, 0), db_number(row, 1) },
		.cpu = (unsigned int)db_number(row, 2),
		.sender = *sender,
		.sender_cpu = (unsigned int)db_number(row, 4),
		.pid = (uint32_t)db_number(row, 5),
		.tid = (uint32_t)db_number(row, 6),
		.stack_id = db_number(row, 7),
		.ipi = db_number(row, 8),
	};

	for (int measure = 0; measure < N_MEASURES; measure++)
		if (!db_is_null(row, FIRST_MEASURE + measure)) {
			hit.measured |= MEASURE_BIT(measure);
			hit.ns[measure] = db_number(row, FIRST_MEASURE + measure);
		}
	return hit;
}

int scan_single_hits(struct query *query, const struct single_range *range,
		     int (*visit)(void *context, const struct single_hit *hit), void *context)
{
	AUTO(senders) senders = senders_new(query);
	AUTO(statement) rows = select_range(query, range);
	int r;

	while ((r = db_step(query->db, rows, query->error)) > 0) {
		const struct sender *sender;

		if (!request_wants_cpu(query->request, (unsigned int)db_number(rows, 2)) ||
		    (r = senders_find(senders, db_number(rows, 3), &sender)) == 0)
			continue;
		if (r < 0)
			return r;

		struct single_hit hit = read_hit(rows, sender);

		if ((r = visit(context, &hit)) != 0)
			return r;
	}
	return r;
}

int stack_read(struct query *query, uint64_t id, json_object **ret)
{
	AUTO(statement) row = db_prepare(query->db, "SELECT text FROM names WHERE id = ?");
	int r = db_step(query->db, db_bind(row, "n", id), query->error);

	*ret = r > 0 ? json_new_array() : NULL;
	for (const char *frame = r > 0 ? db_text(row, 0) : NULL; frame && *frame;) {
		size_t length = strcspn(frame, ";");

		json_push_text(*ret, "%s", names_intern_bytes(query->names, frame, length));
		frame += length + (frame[length] == ';');
	}
	return MIN(r, 0);
}
