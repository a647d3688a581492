// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/kept.h"

#include "common/base/times.h"

#define SELECT_KEPT                                                                                          \
	"SELECT time_ns, id, cpu, sender, sender_cpu, pid, tid, stack, ipi, delay_ns, stolen_ns, osnoise_ns" \
	" FROM events WHERE isolated >= ?1 AND "

static sqlite3_stmt *select_range(struct query *query, const struct kept_range *range)
{
	uint64_t since_ns = query->window.since_usec * NSEC_PER_USEC;
	uint64_t until_ns = query->window.until_usec * NSEC_PER_USEC;
	uint64_t isolated = query->only_isolated;

	if (range->order == KEPT_AS_STORED)
		return db_bind(db_prepare(query->db, SELECT_KEPT "id > ?2 AND id <= ?3 ORDER BY id"), "nnn",
			       isolated, range->after.id, range->last.id);
	if (range->order == KEPT_LATEST_FIRST)
		return db_bind(db_prepare(query->db, SELECT_KEPT "time_ns >= ?2 AND time_ns < ?3"
								 " ORDER BY time_ns DESC, id DESC"),
			       "nnn", isolated, since_ns, until_ns);
	return db_bind(db_prepare(query->db,
				  SELECT_KEPT "time_ns >= ?2 AND time_ns < ?3"
					      " AND (time_ns, id) > (?4, ?5) ORDER BY time_ns, id"),
		       "nnnnn", isolated, MAX(since_ns, range->after.time_ns), until_ns, range->after.time_ns,
		       range->after.id);
}

static struct measured read_measured(sqlite3_stmt *row, int column)
{
	return (struct measured){ !db_is_null(row, column), db_number(row, column) };
}

static struct kept_hit read_hit(sqlite3_stmt *row, const struct sender *sender)
{
	return (struct kept_hit){
		.place = { db_number(row, 0), db_number(row, 1) },
		.cpu = (unsigned int)db_number(row, 2),
		.sender = *sender,
		.sender_cpu = (unsigned int)db_number(row, 4),
		.pid = (uint32_t)db_number(row, 5),
		.tid = (uint32_t)db_number(row, 6),
		.stack_id = db_number(row, 7),
		.ipi = db_number(row, 8),
		.delay = read_measured(row, 9),
		.stolen = read_measured(row, 10),
		.osnoise = read_measured(row, 11),
	};
}

int scan_kept(struct query *query, const struct kept_range *range,
	      int (*visit)(void *context, const struct kept_hit *hit), void *context)
{
	AUTO(senders) senders = senders_new(query);
	AUTO(statement) rows = select_range(query, range);
	int r;

	while ((r = db_step(query->db, rows, query->error)) > 0) {
		const struct sender *sender;

		if (!query_wants_cpu(query, (unsigned int)db_number(rows, 2)) ||
		    (r = senders_find(senders, db_number(rows, 3), &sender)) == 0)
			continue;
		if (r < 0)
			return r;

		struct kept_hit hit = read_hit(rows, sender);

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
