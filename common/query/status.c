// SPDX-License-Identifier: GPL-2.0-or-later
/* Status: what the daemon last recorded about itself, and the database's size. */
#include <sys/stat.h>

#include "common/query/internal.h"

static uint64_t file_bytes(const char *path, const char *suffix)
{
	AUTO(string) full = xasprintf("%s%s", path, suffix);
	struct stat status;

	return stat(full, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int query_status(struct query *query)
{
	const char *path = sqlite3_db_filename(query->db, "main");
	AUTO(string) text = db_fact(query->db, "status");
	AUTO(json) status = json_tokener_parse(text ?: "{}");

	if (!json_object_is_type(status, json_type_object))
		return fail(query->error, -EBADMSG, "%s: the recorded status is damaged", path);
	json_object_object_del(query->answer, "truncated");
	json_object_object_foreach (status, key, value)
		json_set(query->answer, key, json_object_get(value));
	json_set_text(query->answer, "source", query->from_capture ? "capture" : "live");
	json_set_number(query->answer, "database_bytes", file_bytes(path, "") + file_bytes(path, "-wal"));
	return 0;
}
