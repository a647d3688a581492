// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/status.h"

int query_status(struct query *query)
{
	const char *path = sqlite3_db_filename(query->db, "main");
	AUTO(string) text = db_fact(query->db, "status");
	AUTO(json) status = json_tokener_parse(text ?: "{}");
	AUTO(string) host_text = db_fact(query->db, "host");
	AUTO(json) host = json_tokener_parse(host_text ?: "null");

	if (!json_object_is_type(status, json_type_object))
		return fail(query->error, -EBADMSG, "%s: the recorded status is damaged", path);
	json_object_object_del(query->answer, "truncated");
	json_object_object_foreach (status, key, value)
		json_set(query->answer, key, json_object_get(value));
	if (json_object_is_type(host, json_type_object))
		json_set(query->answer, "host_facts", TAKE(host));
	json_set_text(query->answer, "source", query->from_capture ? "capture" : "live");
	json_set_number(query->answer, "database_bytes",
			db_file_bytes(query->db, SQLITE_FCNTL_FILE_POINTER) +
				db_file_bytes(query->db, SQLITE_FCNTL_JOURNAL_POINTER));
	return 0;
}
