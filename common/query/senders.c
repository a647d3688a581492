// SPDX-License-Identifier: GPL-2.0-or-later
/* The stored senders that a scan meets, each read and filtered once. */
#include "common/query/internal.h"
#include "common/table.h"

#define SENDER_CACHE_MAX 65536

struct known_sender {
	uint64_t id;
	struct sender sender;
	bool passes;
};

struct senders {
	struct query *query;
	struct table *known;
	sqlite3_stmt *select;
};

struct senders *senders_new(struct query *query)
{
	struct senders *senders = NEW(struct senders, 1);

	senders->query = query;
	senders->known = table_new(sizeof(uint64_t), sizeof(struct known_sender), SENDER_CACHE_MAX);
	senders->select =
		db_prepare(query->db, "SELECT id" SQL_SENDER_COLUMNS " FROM sender_names WHERE id = ?");
	return senders;
}

void senders_free(struct senders *senders)
{
	table_free(senders->known);
	sqlite3_finalize(senders->select);
	free(senders);
}

int senders_find(struct senders *senders, uint64_t id, const struct sender **ret)
{
	struct query *query = senders->query;
	struct known_sender *known = table_find(senders->known, &id);

	if (!known) {
		int r = db_step(query->db, db_bind(senders->select, "n", id), query->error);

		if (r < 0)
			return r;
		known = table_put_evicting(senders->known, &id);
		for (int i = 0; r > 0 && i < N_FIELDS; i++)
			known->sender.field[i] = names_intern(query->names, db_text(senders->select, i + 1));
		known->passes = filter_passes(&query->filter, &known->sender);
	}
	*ret = &known->sender;
	return known->passes;
}
