// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/misspelt.h"

#include "common/base/text.h"

static bool is_unlisted_id(json_object *catalogue, const char *pattern)
{
	return !strpbrk(pattern, "*?[") && !streq(pattern, "-") && !streq(pattern, CAUSE_UNKNOWN) &&
	       !json_get(catalogue, pattern);
}

/* The history can hold a cause that the catalogue no longer has. 1 if it does, else 0. */
static int is_recorded(struct query *query, const char *cause)
{
	AUTO(statement) senders = db_prepare(
		query->db, "SELECT 1 FROM senders WHERE cause = (SELECT id FROM names WHERE text = ?)");

	return db_step(query->db, db_bind(senders, "s", cause), query->error);
}

static void add_remark(struct query *query, json_object *catalogue, const char *cause)
{
	struct suggestion nearest = { .word = cause };
	struct error remark;

	json_object_object_foreach (catalogue, id, entry) {
		(void)entry;
		suggest(&nearest, names_intern(query->names, id));
	}
	suggest(&nearest, CAUSE_UNKNOWN);
	error_format(&remark, "There is no cause '%.60s'", cause);
	suggestion_explain(&nearest, "", &remark);
	json_push_text(query->remarks, "%s%s", remark.text, strchr(remark.text, '?') ? "" : ".");
}

int misspelt_add_remark(struct query *query)
{
	const struct globs *asked = &query->request->filter.only[FIELD_CAUSE];
	AUTO(string) text = asked->count ? db_fact(query->db, "causes") : NULL;
	AUTO(json) catalogue = text ? json_tokener_parse(text) : NULL;

	if (!json_object_is_type(catalogue, json_type_object))
		return 0;
	for (size_t i = 0; i < asked->count; i++) {
		int r = is_unlisted_id(catalogue, asked->patterns[i]) ? is_recorded(query, asked->patterns[i])
								      : 1;

		if (r == 0)
			add_remark(query, catalogue, asked->patterns[i]);
		/* One remark is enough, and keeps the reply small. */
		if (r <= 0)
			return r;
	}
	return 0;
}
