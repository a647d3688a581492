// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/span_features.h"

#include "common/db/format1_features.h"

#define IN_WINDOW " FROM coverage WHERE end_usec > ? AND start_usec < ? ORDER BY start_usec"

static void read_entry(json_object *entry, struct span_feature *span)
{
	span->ended_on = json_flag(entry, "available");
	span->reason = json_text(entry, "reason");
	if (!entry)
		span->state = FEATURE_WAS_ABSENT;
	else if (json_flag(entry, "may_vary"))
		span->state = FEATURE_MAY_HAVE_VARIED;
	else
		span->state = span->ended_on ? FEATURE_WAS_ON : FEATURE_WAS_OFF;
}

int span_features_read(sqlite3 *db, enum feature feature, uint64_t since_usec, uint64_t until_usec,
		       span_feature_visitor *visit, void *context, struct error *error)
{
	bool is_format1 = db_query_number(db, "PRAGMA user_version") == 1;
	AUTO(statement) spans = db_prepare(db, is_format1 ? "SELECT start_usec, end_usec" IN_WINDOW
							  : "SELECT start_usec, end_usec, (SELECT text FROM "
							    "names WHERE id = features)" IN_WINDOW);
	AUTO(string) parsed_text = NULL;
	AUTO(json) features = NULL;
	int r;

	db_bind(spans, "nn", since_usec, until_usec);
	while ((r = db_step(db, spans, error)) > 0) {
		uint64_t start_usec = db_number(spans, 0), end_usec = db_number(spans, 1);
		struct span_feature span = { .from_usec = MAX(start_usec, since_usec),
					     .to_usec = MIN(end_usec, until_usec) };
		AUTO(string) text = NULL;

		if (!is_format1)
			text = xstrdup(db_text(spans, 2) ?: "{}");
		else if ((r = format1_features(db, start_usec, end_usec, FEATURE_BIT(feature), &text,
					       error)) < 0)
			return r;
		/* Most spans have the features of the one before. */
		if (!streq(text, parsed_text)) {
			json_object_put(features);
			features = json_tokener_parse(text);
			free(parsed_text);
			parsed_text = TAKE(text);
		}
		read_entry(json_get(features, feature_info[feature].name), &span);
		visit(context, &span);
	}
	return r;
}
