// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading what could be seen in each span of the coverage, from a file of any format. */
#pragma once

#include "common/db/sql.h"
#include "common/model/feature.h"

struct span_feature {
	/* The part of the span that is in the window. */
	uint64_t from_usec, to_usec;
	enum {
		FEATURE_WAS_ON,
		FEATURE_WAS_OFF,
		/* The span does not list it, as for a feature that is newer than the span. */
		FEATURE_WAS_ABSENT,
		/* From format 1: it can have been on for a part of the span. */
		FEATURE_MAY_HAVE_VARIED,
	} state;
	/* At the span's end: whether it was known to be on, and why it was off, or NULL. */
	bool ended_on;
	const char *reason;
};

typedef void span_feature_visitor(void *context, const struct span_feature *span);

/* Calls `visit` for each span that reaches into the window, in time order. */
int span_features_read(sqlite3 *db, enum feature feature, uint64_t since_usec, uint64_t until_usec,
		       span_feature_visitor *visit, void *context, struct error *error);
