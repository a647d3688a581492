// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/placeholders.h"

#include "common/base/text.h"
#include "common/db/schema.h"
#include "common/query/setting_files.h"

int housekeeping_read(const struct query *query, struct cpuset *ret)
{
	AUTO(statement) cpus =
		db_prepare(query->db, "SELECT cpu FROM cpus WHERE online IS NOT 0 AND NOT isolated"
				      " AND (? OR (SELECT max(isolated) FROM cpus))");
	AUTO(string) listed = db_fact(query->db, FACT_VCPU_CPUS);
	struct cpuset vcpus;
	int r;

	if (cpuset_parse(listed ?: "", CPUS_MAX, &vcpus, query->error) < 0)
		return fail_within(query->error, -EBADMSG, "the list of virtual CPUs is damaged");
	*ret = (struct cpuset){ 0 };
	db_bind(cpus, "n", (uint64_t)!query->from_capture);
	while ((r = db_step(query->db, cpus, query->error)) > 0)
		cpuset_add(ret, (unsigned int)db_number(cpus, 0));
	cpuset_subtract(ret, &vcpus);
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

static char *each_cpu_value(const struct culprit *culprit)
{
	char *words = NULL;

	CPUSET_FOREACH (cpu, culprit->cpus)
		append(&words, "%s%u", words ? " " : "", cpu);
	return words;
}

/* A CPU that is hit need not be isolated, and is no place to move the sender to. */
static char *format_housekeeping(const struct culprit *culprit, char *(*format)(const struct cpuset *set))
{
	struct cpuset cpus = *culprit->housekeeping;

	cpuset_subtract(&cpus, culprit->cpus);
	return cpuset_is_empty(&cpus) ? NULL : format(&cpus);
}

static char *housekeeping_value(const struct culprit *culprit)
{
	return format_housekeeping(culprit, cpuset_format);
}

static char *housekeeping_mask_value(const struct culprit *culprit)
{
	return format_housekeeping(culprit, cpuset_format_mask);
}

/* Of several, which one is being read is unknown. A backquote would seem to end the command. */
static char *tracing_value(const struct culprit *culprit)
{
	if (json_length(culprit->tracers) != 1)
		return NULL;

	const char *folder = json_object_get_string(json_object_array_get_idx(culprit->tracers, 0));

	return strchr(folder, '`') ? NULL : shell_quote(folder);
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
	{ "{housekeeping_mask}", "MASK", housekeeping_mask_value },
	{ "{each_cpu}", "CPU", each_cpu_value },
	{ PLACEHOLDER_TRACING, "INSTANCE", tracing_value },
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

/* `name` is in `path`. In a glob, the value stands for itself. */
static void add_path(json_object *paths, const char *path, const char *name, const char *value)
{
	const char *place = strstr(path, name);
	AUTO(string) filled = xasprintf("%.*s", (int)(place - path), path);

	for (; *value; value++)
		append(&filled, "%s%c", strchr("*?[\\", *value) ? "\\" : "", *value);
	json_push_text(paths, "%s%s", filled, place + strlen(name));
}

json_object *placeholders_fill_path(const char *path, const struct culprit *culprit)
{
	AUTO(json) paths = json_new_array();
	AUTO(string) irq = irq_value(culprit);

	if (strstr(path, "{irq}")) {
		if (irq)
			add_path(paths, path, "{irq}", irq);
	} else if (strstr(path, "{cpu}")) {
		CPUSET_FOREACH (cpu, culprit->cpus) {
			AUTO(string) number = xasprintf("%u", cpu);

			add_path(paths, path, "{cpu}", number);
		}
	} else if (strstr(path, PLACEHOLDER_TRACING)) {
		JSON_FOREACH (folder, culprit->tracers)
			add_path(paths, path, PLACEHOLDER_TRACING, json_object_get_string(folder));
	} else {
		json_push_text(paths, "%s", path);
	}
	return json_length(paths) ? TAKE(paths) : NULL;
}
