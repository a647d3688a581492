// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A new file is made as format 1 and then converted like an old one, so both have the same schema.
 * A step that was released is never edited: a change of the format is a further step.
 *
 * Fields and measures need no step of their own, as their columns follow their tables. Adding such a column
 * rewrites no row.
 */
#include "common/db/formats.h"

#include "common/db/format1.h"
#include "common/db/format2.h"
#include "common/db/migration.h"
#include "common/db/schema.h"
#include "common/model/measure.h"

static migration_step *const steps[] = { format1_create, format2_convert };

_Static_assert(ARRAY_SIZE(steps) == SCHEMA_VERSION, "each format has one step");

static const char *field_column(size_t index)
{
	return fields[index].key;
}

static const char *measure_column(size_t index)
{
	return measure_info[index].stored & IN_SINGLE_HITS ? measure_info[index].column : NULL;
}

/* A table whose columns follow a table in the code. */
static const struct growing_table {
	const char *name;
	/* The column of this row of the code's table, or NULL if it has none. */
	const char *(*column)(size_t index);
	size_t first, end;
	const char *definition, *unknown;
} growing_tables[] = {
	{ "senders", field_column, N_FIRST_FIELDS, N_FIELDS, "INTEGER NOT NULL DEFAULT 0", "0" },
	{ "events", measure_column, N_FIRST_MEASURES, N_MEASURES, "INTEGER", "NULL" },
};

/* Appends, for each column that the table lacks, a view's column or the statement that adds it. */
static void list_missing(sqlite3 *db, const struct growing_table *table, bool for_view, char **sql)
{
	for (size_t i = table->first; i < table->end; i++) {
		const char *column = table->column(i);

		if (!column || sqlite3_table_column_metadata(db, "main", table->name, column, NULL, NULL,
							     NULL, NULL, NULL) == SQLITE_OK)
			continue;
		if (for_view)
			append(sql, ", %s AS %s", table->unknown, column);
		else
			append(sql, "ALTER TABLE %s ADD COLUMN %s %s;", table->name, column,
			       table->definition);
	}
}

/* NULL if no column is missing. */
static char *sql_to_add_columns(sqlite3 *db)
{
	char *sql = NULL;

	FOREACH (table, growing_tables)
		list_missing(db, table, false, &sql);
	return sql;
}

static int add_columns(sqlite3 *db, struct error *error)
{
	AUTO(string) sql = sql_to_add_columns(db);

	return sql ? db_exec(db, sql, error) : 0;
}

int formats_upgrade(sqlite3 *db, struct error *error)
{
	static const struct migration migration = { steps, ARRAY_SIZE(steps), add_columns };
	AUTO(string) missing = sql_to_add_columns(db);

	if (!missing && db_query_number(db, "PRAGMA user_version") == SCHEMA_VERSION)
		return 0;
	return migrate(db, &migration, error);
}

/* A temporary view hides the table of its name. Once the table has the column, `*` gives it first. */
int formats_adapt_reader(sqlite3 *db, struct error *error)
{
	bool is_format1 = db_query_number(db, "PRAGMA user_version") == 1;

	FOREACH (table, growing_tables) {
		AUTO(string) columns = NULL;

		list_missing(db, table, true, &columns);
		if (is_format1 && streq(table->name, "events"))
			append(&columns, ", 0 AS local, NULL AS interrupt, NULL AS user_stack, 0 AS worth");
		if (!columns)
			continue;

		AUTO(string) sql = xasprintf("CREATE TEMP VIEW %s AS SELECT *%s FROM main.%s", table->name,
					     columns, table->name);
		int r = db_exec(db, sql, error);

		if (r < 0)
			return r;
	}
	return is_format1 ? format2_adapt_reader(db, error) : 0;
}

int formats_follow_conversion(sqlite3 *db, struct error *error)
{
	uint64_t format;
	int r = db_read_number(db, "PRAGMA user_version", &format, error);

	if (r < 0 || format == 1 ||
	    !db_query_number(db, "SELECT 1 FROM sqlite_temp_master WHERE name = 'unrolled'"))
		return r;

	AUTO(statement) views = db_prepare(db, "SELECT name FROM sqlite_temp_master WHERE type = 'view'");
	AUTO(string) sql = xstrdup("PRAGMA query_only = OFF;");

	while ((r = db_step(db, views, error)) > 0)
		append(&sql, "DROP VIEW temp.%s;", db_text(views, 0));
	append(&sql, "PRAGMA query_only = ON");
	return r ?: db_exec(db, sql, error);
}
