// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/senders.h"

#include "common/base/table.h"

#define SENDER_CACHE_MAX 65536
#define SQL_NAME(constant, key, ...) ", (SELECT text FROM names WHERE id = senders." key ")"

struct known_sender {
	uint64_t id;
	struct sender sender;
	bool passes, is_undecided;
};

struct senders {
	struct query *query;
	struct table *known;
	sqlite3_stmt *select;
	const struct known_sender *latest;
};

struct senders *senders_new(struct query *query)
{
	struct senders *senders = NEW(struct senders, 1);

	senders->query = query;
	senders->known = table_new(sizeof(uint64_t), sizeof(struct known_sender), SENDER_CACHE_MAX);
	senders->select =
		db_prepare(query->db, "SELECT id" HIT_FIELDS(SQL_NAME) " FROM senders WHERE id = ?");
	return senders;
}

void senders_free(struct senders *senders)
{
	table_free(senders->known);
	sqlite3_finalize(senders->select);
	free(senders);
}

static bool might_pass(const struct filter *filter, const struct sender *sender)
{
	struct filter rest = *filter;

	for (size_t i = 0; i < N_FIELDS; i++)
		if (streq(sender->field[i], NAME_OTHER))
			rest.only[i].count = 0;
	return filter_passes(&rest, sender);
}

bool senders_is_undecided(const struct senders *senders)
{
	return senders->latest->is_undecided;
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
		known->passes = filter_passes(&query->request->filter, &known->sender);
		known->is_undecided = !known->passes && might_pass(&query->request->filter, &known->sender);
	}
	senders->latest = known;
	*ret = &known->sender;
	return known->passes;
}
