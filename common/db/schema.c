// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/db/schema.h"

#include "common/base/hash.h"
#include "common/base/times.h"

const uint64_t tier_span_usec[N_TIERS] = { USEC_PER_SEC, USEC_PER_MINUTE, USEC_PER_HOUR, USEC_PER_DAY };

uint64_t sender_digest(const uint64_t *name_ids, size_t n_fields)
{
	while (n_fields > N_FIRST_FIELDS && name_ids[n_fields - 1] == 0)
		n_fields--;
	return XXH3_64bits(name_ids, n_fields * sizeof(*name_ids)) & INT32_MAX;
}

char *sql_for_class(enum hit_class class, const char *sql)
{
	char *text = NULL;

	for (;;) {
		size_t length = strcspn(sql, "@#");

		append(&text, "%.*s", (int)length, sql);
		sql += length;
		if (!*sql)
			return text;
		if (*sql++ == '@')
			append(&text, "%s", class == CLASS_LOCAL ? "local_" : "");
		else
			append(&text, "%s", class == CLASS_LOCAL ? "interrupts" : "ipis");
	}
}
