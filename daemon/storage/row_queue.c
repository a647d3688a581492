// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/storage/row_queue.h"

/* Few, as a statement that changes more than 16 pages keeps its journal in a temporary file. */
#define ROWS_MAX 128

struct entry {
	struct queued_row row;
	size_t offset, size;
};

struct row_queue {
	struct transaction *transaction;
	sqlite3_stmt *statement;
	struct entry entries[ROWS_MAX];
	size_t count;
	uint8_t *bytes;
	size_t n_bytes, room;
};

struct queue_table {
	sqlite3_vtab base;
	const struct row_queue *queue;
};

struct queue_cursor {
	sqlite3_vtab_cursor base;
	const struct row_queue *queue;
	const struct entry *entry;
};

static int connect_table(sqlite3 *db, void *queue, UNUSED int argc, UNUSED const char *const *argv,
			 sqlite3_vtab **ret, UNUSED char **message)
{
	AUTO(string) sql = xstrdup("CREATE TABLE queued (");

	for (int i = 0; i < QUEUED_COLUMNS_MAX; i++)
		append(&sql, "c%d, ", i);
	append(&sql, "bytes)");

	int result = sqlite3_declare_vtab(db, sql);

	if (result != SQLITE_OK)
		return result;

	struct queue_table *table = NEW(struct queue_table, 1);

	table->queue = queue;
	*ret = &table->base;
	return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static int plan_scan(UNUSED sqlite3_vtab *table, UNUSED sqlite3_index_info *plan)
{
	return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **ret)
{
	struct queue_cursor *cursor = NEW(struct queue_cursor, 1);

	cursor->queue = ((struct queue_table *)table)->queue;
	*ret = &cursor->base;
	return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
	free(cursor);
	return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *base, UNUSED int plan, UNUSED const char *text, UNUSED int argc,
		      UNUSED sqlite3_value **argv)
{
	struct queue_cursor *cursor = (struct queue_cursor *)base;

	cursor->entry = cursor->queue->entries;
	return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
	((struct queue_cursor *)cursor)->entry++;
	return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
	const struct queue_cursor *cursor = (struct queue_cursor *)base;

	return cursor->entry == cursor->queue->entries + cursor->queue->count;
}

/* A column that is given no value is NULL. */
static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
	const struct queue_cursor *cursor = (struct queue_cursor *)base;
	const struct entry *entry = cursor->entry;

	if (column == QUEUED_COLUMNS_MAX) {
		if (entry->size)
			sqlite3_result_blob(context, cursor->queue->bytes + entry->offset, (int)entry->size,
					    SQLITE_STATIC);
	} else if (!(entry->row.nulls >> column & 1)) {
		sqlite3_result_int64(context, (sqlite3_int64)entry->row.values[column]);
	}
	return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *ret)
{
	const struct queue_cursor *cursor = (struct queue_cursor *)base;

	*ret = cursor->entry - cursor->queue->entries;
	return SQLITE_OK;
}

/* With no xCreate, the table exists on this connection alone, and is no part of the schema. */
static const sqlite3_module module = {
	.xConnect = connect_table,
	.xBestIndex = plan_scan,
	.xDisconnect = disconnect_table,
	.xOpen = open_cursor,
	.xClose = close_cursor,
	.xFilter = start_scan,
	.xNext = next_row,
	.xEof = is_at_end,
	.xColumn = read_column,
	.xRowid = read_rowid,
};

int row_queue_new(struct transaction *transaction, struct row_queue **ret, struct error *error)
{
	struct row_queue *queue = NEW(struct row_queue, 1);

	queue->transaction = transaction;
	if (sqlite3_create_module(transaction->db, "queued", &module, queue) != SQLITE_OK) {
		free(queue);
		return db_fail(transaction->db, error);
	}
	*ret = queue;
	return 0;
}

void row_queue_free(struct row_queue *queue)
{
	if (!queue)
		return;
	(void)sqlite3_create_module(queue->transaction->db, "queued", NULL, NULL);
	free(queue->bytes);
	free(queue);
}

void row_queue_flush(struct row_queue *queue)
{
	if (queue->count > 0)
		(void)transaction_run(queue->transaction, queue->statement);
	queue->count = queue->n_bytes = 0;
}

void row_queue_add(struct row_queue *queue, sqlite3_stmt *statement, const struct queued_row *row,
		   const uint8_t *bytes, size_t size)
{
	if (queue->statement != statement || queue->count == ROWS_MAX)
		row_queue_flush(queue);
	queue->statement = statement;
	queue->entries[queue->count++] = (struct entry){ *row, queue->n_bytes, size };
	if (size == 0)
		return;
	if (queue->n_bytes + size > queue->room) {
		queue->room = 2 * (queue->n_bytes + size);
		queue->bytes = must(realloc(queue->bytes, queue->room));
	}
	memcpy(queue->bytes + queue->n_bytes, bytes, size);
	queue->n_bytes += size;
}
