// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/column.h"

#include <strings.h>

#include "common/base/text.h"
#include "common/model/measure.h"

static const struct column columns[] = {
	/* Before their rows from the field table, which would make them text. */
	{ "irq", "IRQ", COLUMN_ID },
	{ "vcpu", "VCPU", COLUMN_ID },
/* clang-format off */
#define X(constant, key, rule_key, heading, ...) { key, heading, COLUMN_TEXT },
	HIT_FIELDS(X)
#undef X
#define X(constant, name, heading, ...) { name "_ns", heading, COLUMN_NS },
	HIT_MEASURES(X)
#undef X
	{ "cpu", "CPU", COLUMN_ID },
	/* clang-format on */
	{ "hits", "HITS", COLUMN_COUNT },
	{ "ipis", "IPIS", COLUMN_COUNT },
	{ "max_ns", "MAX", COLUMN_NS },
	{ "first_usec", "FIRST", COLUMN_TIME },
	{ "last_usec", "LAST", COLUMN_TIME },
	{ "pid", "PID", COLUMN_ID },
	{ "tid", "TID", COLUMN_ID },
	{ "time_usec", "TIME", COLUMN_TIME },
	{ "time_ns", "TIME NS", COLUMN_COUNT },
	{ "sender_cpu", "SENDER CPU", COLUMN_ID },
	{ "ipi", "IPI", COLUMN_BOOL },
	{ "stack", "STACK", COLUMN_LIST },
	{ "user_stack", "USER STACK", COLUMN_LIST },
	{ "callers", "CALLERS", COLUMN_LIST },
	{ "callers_note", "CALLERS NOTE", COLUMN_TEXT },
	{ "sampled", "SAMPLED", COLUMN_BOOL },
	{ "rate", "RATE", COLUMN_COUNT },
	{ "period_ns", "PERIOD", COLUMN_NS },
	{ "cpus", "CPUS", COLUMN_TEXT },
	{ "senders", "SENDERS", COLUMN_LIST },
	{ "chain", "CHAIN", COLUMN_TEXT },
	{ "explanation", "EXPLANATION", COLUMN_TEXT },
	{ "remedy", "REMEDY", COLUMN_TEXT },
	{ "settings", "SETTINGS", COLUMN_LIST },
	{ "took_ns", "TOOK", COLUMN_NS },
	{ "explained_ns", "EXPLAINED", COLUMN_NS },
	{ "state", "STATE", COLUMN_TEXT },
	{ "culprit", "CULPRIT", COLUMN_TEXT },
	{ "suspect", "SUSPECT", COLUMN_TEXT },
	{ "suspect_cause", "SUSPECT CAUSE", COLUMN_TEXT },
	{ "note", "NOTE", COLUMN_TEXT },
	{ "omitted_hits", "OMITTED HITS", COLUMN_COUNT },
	{ "omitted_ns", "OMITTED", COLUMN_NS },
	{ "interruptions", "INTERRUPTIONS", COLUMN_LIST },
	{ "rule", "RULE", COLUMN_TEXT },
	{ "condition", "CONDITION", COLUMN_TEXT },
	{ "held_back", "HELD BACK", COLUMN_BOOL },
	{ "message", "MESSAGE", COLUMN_TEXT },
	{ "source", "SOURCE", COLUMN_TEXT },
	{ "single_ns", "SINGLE", COLUMN_NS },
	{ "new", "NEW", COLUMN_BOOL },
	{ "stuck", "STUCK", COLUMN_BOOL },
	{ "window_ns", "WINDOW", COLUMN_NS },
	{ "cooldown_ns", "COOLDOWN", COLUMN_NS },
	{ "priority", "PRIORITY", COLUMN_TEXT },
	{ "unmatchable", "UNMATCHABLE", COLUMN_TEXT },
	{ "ipis_only", "IPIS ONLY", COLUMN_BOOL },
	{ "all", "ALL", COLUMN_BOOL },
	{ "grace_ns", "GRACE", COLUMN_NS },
	{ "active", "ACTIVE", COLUMN_TEXT },
	{ "routine", "ROUTINE", COLUMN_BOOL },
	{ "waiting", "WAITING", COLUMN_BOOL },
	{ "filters", "FILTERS", COLUMN_LIST },
	{ "online", "ONLINE", COLUMN_BOOL },
	/* Moments in a timeline and durations in other histograms. Either way they sort upwards. */
	{ "from", "FROM", COLUMN_TIME },
	{ "to", "TO", COLUMN_TIME },
	{ "count", "COUNT", COLUMN_COUNT },
	{ "counts", "COUNTS", COLUMN_LIST },
	{ "states", "STATES", COLUMN_TEXT },
	{ "observed_usec", "OBSERVED", COLUMN_COUNT },
	{ "complete", "COMPLETE", COLUMN_BOOL },
	{ "watched", "WATCHED", COLUMN_BOOL },
	{ "isolated", "ISOLATED", COLUMN_BOOL },
	{ "isolated_by", "ISOLATED BY", COLUMN_LIST },
	{ "kernel_ipis", "KERNEL IPIS", COLUMN_COUNT },
	{ "interrupts", "INTERRUPTS", COLUMN_COUNT },
	{ "kernel_interrupts", "KERNEL", COLUMN_COUNT },
	{ "kinds", "KINDS", COLUMN_LIST },
	{ "mostly", "MOSTLY", COLUMN_LIST },
	{ "host", "HOST", COLUMN_TEXT },
	{ "hosts", "HOSTS", COLUMN_COUNT },
	{ "worst_host", "WORST HOST", COLUMN_TEXT },
	{ "worst_host_hits", "WORST HOST HITS", COLUMN_COUNT },
	{ "worst_cpu", "WORST CPU", COLUMN_ID },
};

const struct column *column_find(const char *key)
{
	FOREACH (column, columns)
		if (key && *column->key == *key && streq(column->key, key))
			return column;
	return NULL;
}

int field_parse(const char *key, enum field *ret, struct error *error)
{
	struct suggestion nearest = { .word = key };

	FOREACH (field, fields) {
		AUTO(string) dashed = text_with_dashes(field->key);

		if (strcasecmp(field->key, key) == 0 || strcasecmp(dashed, key) == 0) {
			*ret = (enum field)(field - fields);
			return 0;
		}
		suggest(&nearest, field->key);
	}
	if (column_find(key))
		return fail(error, -EINVAL, "'%s' is a column, but no field to group by", key);
	error_format(error, "'%.100s' is not a field", key);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}
