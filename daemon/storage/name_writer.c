// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/name_writer.h"

#include "common/base/names.h"
#include "common/base/table.h"
#include "common/base/times.h"
#include "common/db/schema.h"

/* Past either, the ids that are remembered are dropped after the commit. */
#define KNOWN_SENDERS_MAX 32768
#define KNOWN_NAMES_MAX 131072

enum statement {
	DATA_VERSION,
	FIND_NAME,
	ADD_NAME,
	FIND_SENDER,
	ADD_SENDER,
	N_STATEMENTS,
};

#define SQL_SAME_(constant, key, ...) " AND " key " = ?"

static const char *const statement_sql[N_STATEMENTS] = {
	[DATA_VERSION] = "PRAGMA data_version",
	[FIND_NAME] = "SELECT id FROM names WHERE text = ?",
	[ADD_NAME] = "INSERT INTO names (text) VALUES (?)",
	[FIND_SENDER] = "SELECT id FROM senders WHERE digest = ?" HIT_FIELDS(SQL_SAME_),
	[ADD_SENDER] = "INSERT INTO senders (digest" SQL_SENDER_COLUMNS
		       ", other) VALUES (?" SQL_SENDER_PLACEHOLDERS ", ?)",
};

/* Database ids of what batches name, by address. They hold until a name is freed or a row is removed. */
struct known_name {
	const char *name;
	uint64_t id;
};

struct known_sender {
	struct sender sender;
	struct stored_sender stored;
	/* A sender that was folded may find room after a later refill than this. */
	uint64_t refill;
};

/* Bytes that new rows may still take. They fill up again as time passes. */
struct allowance {
	uint64_t usec;
	int64_t for_senders[N_CLASSES], for_stacks;
};

struct name_writer {
	struct transaction *transaction;
	const struct budget *budget;
	sqlite3_stmt *statements[N_STATEMENTS];
	struct table *names, *senders;
	uint64_t refills, names_epoch, data_version, names_added;
	bool has_lost_rows;
	struct allowance allowance, before_commit;
};

static const char other[] = NAME_OTHER;

static void note_change(void *context, int operation, UNUSED const char *database, const char *table,
			UNUSED sqlite3_int64 id)
{
	struct name_writer *writer = context;

	if (operation == SQLITE_DELETE && (streq(table, "names") || streq(table, "senders")))
		writer->has_lost_rows = true;
}

int name_writer_new(struct transaction *transaction, const struct budget *budget, struct name_writer **ret,
		    struct error *error)
{
	struct name_writer *writer = NEW(struct name_writer, 1);
	int r = 0;

	writer->transaction = transaction;
	writer->budget = budget;
	sqlite3_update_hook(transaction->db, note_change, writer);
	writer->names = table_new(sizeof(const char *), sizeof(struct known_name), SIZE_MAX);
	writer->senders = table_new(sizeof(struct sender), sizeof(struct known_sender), SIZE_MAX);
	for (enum statement which = 0; r == 0 && which < N_STATEMENTS; which++)
		if (!(writer->statements[which] = db_prepare(transaction->db, statement_sql[which])))
			r = db_fail(transaction->db, error);
	if (r < 0)
		name_writer_free(writer);
	else
		*ret = writer;
	return r;
}

void name_writer_free(struct name_writer *writer)
{
	if (!writer)
		return;
	FOREACH (statement, writer->statements)
		sqlite3_finalize(*statement);
	sqlite3_update_hook(writer->transaction->db, NULL, NULL);
	table_free(writer->names);
	table_free(writer->senders);
	free(writer);
}

static void refill(int64_t *bytes, const struct class_budget *budget, uint64_t minutes)
{
	int64_t full = (int64_t)budget->burst_bytes;

	if (minutes >= USEC_PER_DAY / USEC_PER_MINUTE)
		*bytes = full;
	else
		*bytes = MIN(full, *bytes + (int64_t)(budget->hourly_bytes / 60 * minutes));
}

static void forget_ids(struct name_writer *writer)
{
	table_clear(writer->names);
	table_clear(writer->senders);
}

/* The data version tells whether another connection has written. */
static void check_ids(struct name_writer *writer, uint64_t names_epoch)
{
	uint64_t data_version = transaction_run(writer->transaction, writer->statements[DATA_VERSION]);

	if (!names_epoch || names_epoch != writer->names_epoch || data_version != writer->data_version ||
	    writer->has_lost_rows)
		forget_ids(writer);
	writer->names_epoch = names_epoch;
	writer->data_version = data_version;
	writer->has_lost_rows = false;
}

void name_writer_begin(struct name_writer *writer, uint64_t now_usec, uint64_t names_epoch)
{
	struct allowance *allowance = &writer->allowance;
	uint64_t passed_usec = now_usec - MIN(now_usec, allowance->usec);
	uint64_t minutes = now_usec ? passed_usec / USEC_PER_MINUTE : UINT64_MAX;

	check_ids(writer, names_epoch);
	writer->refills += minutes > 0;
	writer->before_commit = *allowance;
	allowance->usec = now_usec - passed_usec % USEC_PER_MINUTE;
	for (enum hit_class which = 0; which < N_CLASSES; which++)
		refill(&allowance->for_senders[which], &writer->budget->of[which], minutes);
	refill(&allowance->for_stacks, &writer->budget->of[CLASS_SENT], minutes);
}

void name_writer_end(struct name_writer *writer)
{
	if (writer->transaction->result < 0 || table_count(writer->senders) > KNOWN_SENDERS_MAX ||
	    table_count(writer->names) > KNOWN_NAMES_MAX)
		forget_ids(writer);
	if (writer->transaction->result < 0)
		writer->allowance = writer->before_commit;
}

#define RUN(writer, which, ...)                                                                              \
	transaction_run((writer)->transaction, db_bind((writer)->statements[which], __VA_ARGS__))

static uint64_t added_id(struct name_writer *writer)
{
	return (uint64_t)sqlite3_last_insert_rowid(writer->transaction->db);
}

/* Adds a new name if there is an allowance to charge. Otherwise it is 0, like an unknown one. */
static uint64_t name_id(struct name_writer *writer, const char *name, int64_t *allowance)
{
	if (!name)
		return 0;

	struct known_name *known = table_put(writer->names, &name);

	if (!known->id && !(known->id = RUN(writer, FIND_NAME, "s", name)) && allowance) {
		RUN(writer, ADD_NAME, "s", name);
		known->id = added_id(writer);
		writer->names_added++;
		*allowance -= (int64_t)BYTES_PER_NAME(strlen(name));
	}
	return known->id;
}

uint64_t write_stack(struct name_writer *writer, const char *stack)
{
	int64_t *allowance = &writer->allowance.for_stacks;

	if (!stack)
		return 0;
	return name_id(writer, stack, *allowance > 0 ? allowance : NULL) ?: name_id(writer, other, allowance);
}

/* There are only a few sets of features, so they need no allowance. */
uint64_t write_features(struct name_writer *writer, const struct features *features)
{
	AUTO(json) described = features_to_json(features);
	const char *text = json_serialize(described);
	uint64_t id = RUN(writer, FIND_NAME, "s", text);

	if (id)
		return id;
	RUN(writer, ADD_NAME, "s", text);
	return added_id(writer);
}

static sqlite3_stmt *bind_sender(sqlite3_stmt *statement, const uint64_t ids[N_FIELDS])
{
	db_bind(statement, "n", sender_digest(ids, N_FIELDS));
	for (int i = 0; i < N_FIELDS; i++)
		sqlite3_bind_int64(statement, i + 2, (sqlite3_int64)ids[i]);
	return statement;
}

/* Adds a new sender if there is an allowance to charge. Otherwise it is 0. */
static uint64_t find_sender(struct name_writer *writer, const struct sender *sender, int64_t *allowance,
			    uint64_t folded_id)
{
	uint64_t ids[N_FIELDS], names_before = writer->names_added, id = 0;

	for (size_t i = 0; i < N_FIELDS; i++)
		if (!(ids[i] = name_id(writer, sender->field[i], allowance)) && sender->field[i])
			return 0;
	/* No stored sender has a name that is new. */
	if (writer->names_added == names_before)
		id = transaction_run(writer->transaction, bind_sender(writer->statements[FIND_SENDER], ids));
	if (id || !allowance)
		return id;
	sqlite3_bind_int64(bind_sender(writer->statements[ADD_SENDER], ids), N_FIELDS + 2,
			   (sqlite3_int64)folded_id);
	transaction_run(writer->transaction, writer->statements[ADD_SENDER]);
	*allowance -= (int64_t)BYTES_PER_ROW * (1 + N_TIERS);
	return added_id(writer);
}

/* There is one for each kind, so it is added whatever is left of the allowance. */
struct stored_sender write_folded_sender(struct name_writer *writer, enum hit_class class,
					 const struct sender *sender)
{
	struct sender folded = *sender;

	sender_fold(&folded, other);

	struct known_sender *known = table_put(writer->senders, &folded);

	if (!known->stored.id)
		known->stored = (struct stored_sender){
			find_sender(writer, &folded, &writer->allowance.for_senders[class], 0), true
		};
	return known->stored;
}

/*
 * A new sender past the allowance loses what tasks can choose freely and keeps what the kernel did, which
 * has few values. Past an overdraft for those it loses that too.
 */
struct stored_sender write_sender(struct name_writer *writer, enum hit_class class,
				  const struct sender *sender)
{
	struct known_sender *known = table_put(writer->senders, sender);

	if (known->stored.id && (!known->stored.is_folded || known->refill == writer->refills))
		return known->stored;

	int64_t *allowance = &writer->allowance.for_senders[class];
	int64_t overdraft = (int64_t)writer->budget->of[class].burst_bytes / 2;
	uint64_t folded_id = write_folded_sender(writer, class, sender).id;
	struct sender nameless = *sender;

	known->refill = writer->refills;
	known->stored = (struct stored_sender){
		find_sender(writer, sender, *allowance > 0 ? allowance : NULL, folded_id), false
	};
	if (known->stored.id)
		return known->stored;
	for (size_t i = 0; i < N_FIELDS; i++)
		if (fields[i].can_flood)
			nameless.field[i] = other;

	uint64_t id = find_sender(writer, &nameless, *allowance > -overdraft ? allowance : NULL, folded_id);

	return known->stored = (struct stored_sender){ id ?: folded_id, true };
}
