// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/remedy_list.h"

#include <strings.h>

#include "common/base/text.h"
#include "common/query/conditions.h"
#include "daemon/config/cause_values.h"

/* With these, all of a cause's remedies fit in one answer's text. */
#define REMEDIES_MAX 8
#define REMEDY_NAME_MAX 60
#define REMEDY_TEXT_MAX 600
#define CONDITIONS_MAX 8
#define CONDITION_MAX 1024

struct remedy {
	char *name, *text, *file;
	unsigned int line;
	json_object *applies_if, *in_force_if;
	struct globs user_frames;
	bool disabled;
};

static void remedy_clear(struct remedy *remedy)
{
	free(remedy->name);
	free(remedy->text);
	free(remedy->file);
	json_object_put(remedy->applies_if);
	json_object_put(remedy->in_force_if);
	globs_clear(&remedy->user_frames);
}

int remedy_list_begin(struct remedy_list *list, const char *name, const struct ini_line *heading,
		      struct remedy **ret, struct error *error)
{
	AUTO(string) escaped = NULL;
	size_t i = 0;

	if (cause_set_text(&escaped, false, name, REMEDY_NAME_MAX, error) < 0)
		return fail(error, -EINVAL, "write [Remedy CAUSE NAME], with a name of 1 to %d bytes",
			    REMEDY_NAME_MAX);
	while (i < list->count && !streq(list->all[i].name, escaped))
		i++;
	if (i == REMEDIES_MAX)
		return fail(error, -EINVAL, "a cause can have %d remedies at most", REMEDIES_MAX);
	if (i == list->count)
		list->all = grow(list->all, list->count++, sizeof(*list->all));
	else if (streq(list->all[i].file, heading->file))
		return fail(error, -EINVAL, "the remedy '%s' is already on line %u", escaped,
			    list->all[i].line);
	else
		remedy_clear(&list->all[i]);
	list->all[i] = (struct remedy){ .name = TAKE(escaped),
					.file = xstrdup(heading->file),
					.line = heading->number,
					.applies_if = json_new_array(),
					.in_force_if = json_new_array() };
	*ret = &list->all[i];
	return 0;
}

static int add_condition(json_object *conditions, const char *value, struct error *error)
{
	AUTO(string) spaced = xstrdup(value);
	AUTO(string) condition = NULL;

	for (char *tab = spaced; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	if (json_length(conditions) == CONDITIONS_MAX)
		return fail(error, -EINVAL, "more than %d conditions", CONDITIONS_MAX);
	if (cause_set_text(&condition, false, spaced, CONDITION_MAX, error) < 0 ||
	    condition_check(spaced, error) < 0)
		return -EINVAL;
	json_push_text(conditions, "%s", condition);
	return 0;
}

static int set_text(struct remedy *remedy, const char *value, struct error *error)
{
	return cause_set_text(&remedy->text, remedy->text, value, REMEDY_TEXT_MAX, error);
}

static int set_if(struct remedy *remedy, const char *value, struct error *error)
{
	return add_condition(remedy->applies_if, value, error);
}

static int set_in_force(struct remedy *remedy, const char *value, struct error *error)
{
	return add_condition(remedy->in_force_if, value, error);
}

/* A frame has blanks in it, as a task's name can. */
static int set_user_frames(struct remedy *remedy, const char *value, struct error *error)
{
	return cause_set_globs(&remedy->user_frames, FIELD_COMM, value, error);
}

static int set_enabled(struct remedy *remedy, const char *value, struct error *error)
{
	bool enabled = true;
	int r = parse_bool(value, &enabled, error);

	remedy->disabled = !enabled;
	return r;
}

int remedy_set(struct remedy *remedy, const char *key, const char *value, struct error *error)
{
	static const struct {
		const char *name;
		int (*set)(struct remedy *remedy, const char *value, struct error *error);
	} setters[] = {
		{ "Text", set_text },        { "If", set_if },
		{ "InForce", set_in_force }, { "UserFrames", set_user_frames },
		{ "Enabled", set_enabled },
	};

	FOREACH (setter, setters)
		if (strcasecmp(setter->name, key) == 0)
			return setter->set(remedy, value, error) < 0
				       ? fail_within(error, -EINVAL, "%s", setter->name)
				       : 0;
	return fail(error, -EINVAL,
		    "a remedy has no key '%.100s', only Text, If, InForce, UserFrames and Enabled", key);
}

void remedy_list_keep_only(struct remedy_list *list, const char *file)
{
	for (size_t i = 0; i < list->count; i++)
		list->all[i].disabled |= !streq(list->all[i].file, file);
}

int remedy_list_check(const struct remedy_list *list, struct error *error)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct remedy *remedy = &list->all[i];

		if (!remedy->text && !remedy->disabled)
			return fail(error, -EINVAL, "%s:%u: the remedy '%s' needs Text=", remedy->file,
				    remedy->line, remedy->name);
	}
	return 0;
}

json_object *remedy_list_describe(const struct remedy_list *list)
{
	json_object *all = json_new_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct remedy *remedy = &list->all[i];

		if (remedy->disabled)
			continue;

		json_object *entry = json_push(all, json_new_object());
		json_object *frames = json_set(entry, "user_frames", json_new_array());

		json_set_text(entry, "name", remedy->name);
		json_set_text(entry, "text", remedy->text);
		json_set(entry, "if", json_copy(remedy->applies_if));
		json_set(entry, "in_force", json_copy(remedy->in_force_if));
		for (size_t j = 0; j < remedy->user_frames.count; j++)
			json_push_text(frames, "%s", remedy->user_frames.patterns[j]);
	}
	return all;
}

void remedy_list_clear(struct remedy_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		remedy_clear(&list->all[i]);
	free(list->all);
}
