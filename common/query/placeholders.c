// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/placeholders.h"

#include "common/base/text.h"

int housekeeping_read(const struct query *query, struct cpuset *ret)
{
	AUTO(statement) cpus =
		db_prepare(query->db, "SELECT cpu FROM cpus WHERE online IS NOT 0 AND NOT isolated"
				      " AND (? OR (SELECT max(isolated) FROM cpus))");
	int r;

	*ret = (struct cpuset){ 0 };
	db_bind(cpus, "n", (uint64_t)!query->from_capture);
	while ((r = db_step(query->db, cpus, query->error)) > 0)
		cpuset_add(ret, (unsigned int)db_number(cpus, 0));
	return r;
}

static char *irq_value(const struct culprit *culprit)
{
	AUTO(json) number = field_to_json(FIELD_IRQ, culprit->sender->field[FIELD_IRQ]);

	return number ? xstrdup(json_object_get_string(number)) : NULL;
}

static char *tid_value(const struct culprit *culprit)
{
	return culprit->tid ? xasprintf("%" PRIu32, culprit->tid) : NULL;
}

/* Anyone can name a unit. No quoting would keep a leading dash from being read as an option. */
static char *unit_value(const struct culprit *culprit)
{
	const char *unit = culprit->sender->field[FIELD_UNIT];

	return unit && *unit != '-' && !streq(unit, NAME_OTHER) ? shell_quote(unit) : NULL;
}

static char *cpu_value(const struct culprit *culprit)
{
	return cpuset_is_empty(culprit->cpus) ? NULL : cpuset_format(culprit->cpus);
}

/* A CPU that is hit need not be isolated, and is no place to move the sender to. */
static char *housekeeping_value(const struct culprit *culprit)
{
	struct cpuset cpus = *culprit->housekeeping;

	cpuset_subtract(&cpus, culprit->cpus);
	return cpuset_is_empty(&cpus) ? NULL : cpuset_format(&cpus);
}

static const struct placeholder {
	const char *name, *if_unknown;
	char *(*value)(const struct culprit *culprit);
} placeholders[] = {
	{ "{irq}", "IRQ", irq_value },
	{ "{tid}", "TID", tid_value },
	{ "{unit}", "UNIT", unit_value },
	{ "{cpu}", "CPU", cpu_value },
	{ "{housekeeping}", "HOUSEKEEPING", housekeeping_value },
};

static const struct placeholder *find_at(const char *text)
{
	FOREACH (placeholder, placeholders)
		if (after_prefix(text, placeholder->name))
			return placeholder;
	return NULL;
}

/* One pass, so that braces in a value stay as they are. */
char *placeholders_fill(const char *text, const struct culprit *culprit)
{
	char *filled = xstrdup("");

	while (*text) {
		const struct placeholder *found = find_at(text);
		AUTO(string) value = found ? found->value(culprit) : NULL;
		size_t length = found ? strlen(found->name) : 1 + strcspn(text + 1, "{");

		if (found)
			append(&filled, "%s", value ?: found->if_unknown);
		else
			append(&filled, "%.*s", (int)length, text);
		text += length;
	}
	return filled;
}

char *placeholders_fill_path(const char *path, const struct culprit *culprit)
{
	const char *place = strstr(path, "{irq}");
	AUTO(string) irq = irq_value(culprit);

	if (!place)
		return xstrdup(path);
	return irq ? xasprintf("%.*s%s%s", (int)(place - path), path, irq, place + strlen("{irq}")) : NULL;
}
