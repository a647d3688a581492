// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/senders.h"

#include "common/base/keyed_array.h"
#include "common/base/table.h"

#define SENDER_CACHE_MAX 65536
/* Senders share most of their names, such as the kind and the function. */
#define NAME_CACHE_MAX 4096
#define SQL_COLUMN(constant, key, ...) ", " key

struct known_name {
	uint64_t id;
	const char *text;
};

struct known_sender {
	struct sender sender;
	bool is_read;
	enum filter_verdict verdict;
	uint64_t id;
};

struct senders {
	struct query *query;
	struct keyed_array *known;
	struct table *names;
	sqlite3_stmt *select, *select_name;
	const struct known_sender *latest;
};

static void forget_senders(struct senders *senders)
{
	keyed_array_free(senders->known);
	senders->known =
		keyed_array_new(offsetof(struct known_sender, id), sizeof(uint64_t), SENDER_CACHE_MAX);
}

struct senders *senders_new(struct query *query)
{
	struct senders *senders = NEW(struct senders, 1);

	senders->query = query;
	forget_senders(senders);
	senders->names = table_new(sizeof(uint64_t), sizeof(struct known_name), NAME_CACHE_MAX);
	senders->select =
		db_prepare(query->db, "SELECT id" HIT_FIELDS(SQL_COLUMN) " FROM senders WHERE id = ?");
	senders->select_name = db_prepare(query->db, "SELECT text FROM names WHERE id = ?");
	return senders;
}

void senders_free(struct senders *senders)
{
	keyed_array_free(senders->known);
	table_free(senders->names);
	sqlite3_finalize(senders->select);
	sqlite3_finalize(senders->select_name);
	free(senders);
}

enum filter_verdict senders_verdict(const struct senders *senders)
{
	return senders->latest->verdict;
}

static int find_name(struct senders *senders, uint64_t id, const char **ret)
{
	struct query *query = senders->query;
	struct known_name *name = table_find(senders->names, &id);

	if (!name) {
		int r = db_step(query->db, db_bind(senders->select_name, "n", id), query->error);

		if (r < 0)
			return r;
		name = table_put_evicting(senders->names, &id);
		name->text = r > 0 ? names_intern(query->names, db_text(senders->select_name, 0)) : NULL;
	}
	*ret = name->text;
	return 0;
}

static int read_sender(struct senders *senders, uint64_t id, struct sender *sender)
{
	int found = db_step(senders->query->db, db_bind(senders->select, "n", id), senders->query->error);
	int r = MIN(found, 0);

	for (int i = 0; found > 0 && r == 0 && i < N_FIELDS; i++)
		r = find_name(senders, db_number(senders->select, i + 1), &sender->field[i]);
	return r;
}

int senders_find(struct senders *senders, uint64_t id, const struct sender **ret)
{
	struct query *query = senders->query;
	struct known_sender *known = keyed_array_put(senders->known, &id);

	if (!known) {
		forget_senders(senders);
		known = keyed_array_put(senders->known, &id);
	}
	if (!known->is_read) {
		int r = read_sender(senders, id, &known->sender);

		if (r < 0)
			return r;
		known->is_read = true;
		known->verdict = filter_judge(&query->request->filter, &known->sender);
	}
	senders->latest = known;
	*ret = &known->sender;
	return known->verdict == FILTER_PASSES;
}
