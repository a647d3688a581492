// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/causes.h"

#include <strings.h>

#include "common/base/ini.h"
#include "common/base/text.h"
#include "common/query/setting_files.h"
#include "daemon/config/cause.h"
#include "daemon/config/cause_values.h"
#include "daemon/shipped_causes.h"

#define CAUSES_MAX 1024
#define ID_MAX 48
#define STEP_MAX 60
#define PROSE_MAX 2000
#define SETTINGS_MAX 16

struct loader {
	struct causes *causes;
	struct cause *cause;
	/* Set in a [Remedy] section. */
	struct remedy *remedy;
	/* Whether this section has set them yet: a first line replaces, further ones continue. */
	bool in_explanation, in_remedy;
};

static int set_prose(char **text, bool *begun, const char *value, struct error *error)
{
	bool continues = *begun;

	*begun = true;
	return cause_set_text(text, continues, value, PROSE_MAX, error);
}

static int set_functions(struct loader *loader, const char *value, struct error *error)
{
	return cause_set_globs(&loader->cause->functions, FIELD_FUNCTION, value, error);
}

static int set_callsites(struct loader *loader, const char *value, struct error *error)
{
	return cause_set_globs(&loader->cause->callsites, FIELD_CALLSITE, value, error);
}

static int set_frames(struct loader *loader, const char *value, struct error *error)
{
	return cause_set_globs(&loader->cause->frames, FIELD_FUNCTION, value, error);
}

static int set_comms(struct loader *loader, const char *value, struct error *error)
{
	return cause_set_globs(&loader->cause->comms, FIELD_COMM, value, error);
}

static int set_reasons(struct loader *loader, const char *value, struct error *error)
{
	return cause_set_globs(&loader->cause->reasons, FIELD_FUNCTION, value, error);
}

static int set_kinds(struct loader *loader, const char *value, struct error *error)
{
	AUTO(string) copy = xstrdup(value);

	if (!*value)
		loader->cause->kinds = 0;
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ", \t");
		enum kind kind = kind_find(name);

		if (!*name)
			continue;
		if (kind == N_KINDS || class_of_kind(kind) != CLASS_LOCAL)
			return fail(error, -EINVAL, "'%.100s' is none of %s; leave the key out for sent hits",
				    name, &(LOCAL_KINDS(KIND_AFTER_COMMA))[2]);
		loader->cause->kinds |= 1U << kind;
	}
	return 0;
}

static int set_own(struct loader *loader, const char *value, struct error *error)
{
	return parse_bool(value, &loader->cause->own, error);
}

static int set_enabled(struct loader *loader, const char *value, struct error *error)
{
	bool enabled = true;
	int r = parse_bool(value, &enabled, error);

	loader->cause->disabled = !enabled;
	return r;
}

static int set_step(struct loader *loader, const char *value, struct error *error)
{
	return cause_set_text(&loader->cause->step, false, value, STEP_MAX, error);
}

static int set_explanation(struct loader *loader, const char *value, struct error *error)
{
	return set_prose(&loader->cause->explanation, &loader->in_explanation, value, error);
}

/* A site that writes its own remedy wants none of the shipped ones beside it. */
static int set_remedy(struct loader *loader, const char *value, struct error *error)
{
	remedy_list_keep_only(&loader->cause->remedies, loader->cause->file);
	return set_prose(&loader->cause->remedy, &loader->in_remedy, value, error);
}

static int set_settings(struct loader *loader, const char *value, struct error *error)
{
	json_object *settings = loader->cause->settings;
	AUTO(string) copy = xstrdup(value);

	if (!*value)
		(void)json_object_array_del_idx(settings, 0, json_length(settings));
	for (char *rest = copy; rest;) {
		const char *path = strsep(&rest, ", \t");

		if (!*path)
			continue;
		if (setting_file_check(path, error) < 0)
			return -EINVAL;
		if (json_length(settings) == SETTINGS_MAX)
			return fail(error, -EINVAL, "more than %d files", SETTINGS_MAX);
		json_push_text(settings, "%s", path);
	}
	return 0;
}

static int on_key(void *context, const struct ini_line *line, struct error *error)
{
	static const struct {
		const char *name;
		int (*set)(struct loader *loader, const char *value, struct error *error);
	} keys[] = {
		{ "Functions", set_functions },
		{ "Callsites", set_callsites },
		{ "Frames", set_frames },
		{ "Kinds", set_kinds },
		{ "Comms", set_comms },
		{ "Reasons", set_reasons },
		{ "Own", set_own },
		{ "Enabled", set_enabled },
		{ "Step", set_step },
		{ "Explanation", set_explanation },
		{ "Remedy", set_remedy },
		{ "Settings", set_settings },
	};
	struct suggestion nearest = { .word = line->key };
	struct remedy *remedy = ((struct loader *)context)->remedy;

	if (remedy)
		return remedy_set(remedy, line->key, line->value, error);
	FOREACH (key, keys) {
		if (strcasecmp(key->name, line->key) == 0) {
			int r = key->set(context, line->value, error);

			return r < 0 ? fail_within(error, r, "%s", key->name) : 0;
		}
	}
	FOREACH (key, keys)
		suggest(&nearest, key->name);
	error_format(error, "a cause has no key '%.100s'", line->key);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

static int check_id(const char *id, struct error *error)
{
	size_t length = strlen(id);

	if (length == 0 || length > ID_MAX || *id == '-' ||
	    id[strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789-_")])
		return fail(
			error, -EINVAL,
			"'%.100s' is not an id: write 1 to %d of a-z, 0-9, _ and -, and do not start with -",
			id, ID_MAX);
	if (streq(id, CAUSE_UNKNOWN))
		return fail(error, -EINVAL, "the id " CAUSE_UNKNOWN " is for hits that no cause fits");
	return 0;
}

static int begin_remedy(struct loader *loader, const struct ini_line *line, struct error *error)
{
	size_t length = strcspn(line->name, " \t");
	AUTO(string) id = must(strndup(line->name, length));
	const char *name = line->name + length + strspn(line->name + length, " \t");
	struct suggestion nearest = { .word = id };

	for (size_t i = 0; i < loader->causes->count; i++) {
		struct cause *cause = &loader->causes->all[i];

		if (streq(cause->id, id))
			return remedy_list_begin(&cause->remedies, name, line, &loader->remedy, error);
	}
	for (size_t i = 0; i < loader->causes->count; i++)
		suggest(&nearest, loader->causes->all[i].id);
	error_format(error, "no cause '%.100s' comes before this [Remedy CAUSE NAME]", id);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

static int on_section(void *context, const struct ini_line *line, struct error *error)
{
	struct causes *causes = ((struct loader *)context)->causes;
	size_t i = 0;

	if (strcasecmp(line->type, "Remedy") == 0)
		return begin_remedy(context, line, error);
	if (strcasecmp(line->type, "Cause") != 0)
		return fail(error, -EINVAL,
			    "there is no section [%.100s]; write [Cause ID] or [Remedy CAUSE NAME]",
			    line->type);

	int r = check_id(line->name, error);

	if (r < 0)
		return r;
	while (i < causes->count && !streq(causes->all[i].id, line->name))
		i++;
	if (i == CAUSES_MAX)
		return fail(error, -EINVAL, "more than %d causes", CAUSES_MAX);
	if (i == causes->count) {
		causes->all = grow(causes->all, causes->count++, sizeof(*causes->all));
		causes->all[i] = (struct cause){ .id = xstrdup(line->name),
						 .settings = json_new_array(),
						 .number = i };
	}

	struct cause *cause = &causes->all[i];

	if (streq(cause->file, line->file))
		return fail(error, -EINVAL, "the cause %s is already on line %u", cause->id, cause->line);
	free(cause->file);
	cause->file = xstrdup(line->file);
	cause->line = line->number;
	*(struct loader *)context = (struct loader){ .causes = causes, .cause = cause };
	return 0;
}

static const char *missing_key(const struct cause *cause)
{
	if (!cause->kinds && (cause->comms.count || cause->reasons.count))
		return "Kinds";
	if (!cause->kinds && !cause->functions.count)
		return "Functions";
	if (!cause->explanation)
		return "Explanation";
	return cause->remedy || cause->remedies.count ? NULL : "Remedy";
}

static int check_complete(const struct causes *causes, struct error *error)
{
	for (size_t i = 0; i < causes->count; i++) {
		const struct cause *cause = &causes->all[i];
		const char *key = missing_key(cause);

		if (remedy_list_check(&cause->remedies, error) < 0)
			return -EINVAL;
		if (!key)
			continue;

		/* A section that was meant to amend a cause, under a misspelt id, ends up here. */
		struct suggestion nearest = { .word = cause->id };

		for (size_t earlier = 0; earlier < i; earlier++)
			suggest(&nearest, causes->all[earlier].id);
		error_format(error, "%s:%u: the cause %s needs %s=", cause->file, cause->line, cause->id,
			     key);
		if (!cause->shipped)
			suggestion_explain(&nearest, "the cause ", error);
		return -EINVAL;
	}
	return 0;
}

static bool is_narrow(const struct cause *cause)
{
	return cause->frames.count || cause->comms.count;
}

/*
 * Of the causes that fit a hit, the most specific wins: Own=yes, then Frames= or Comms=, then the rest. Among
 * equals, a site's come before the shipped ones, and each in the order written.
 */
static int compare_precedence(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	if (a->own != b->own)
		return a->own ? -1 : 1;
	if (is_narrow(a) != is_narrow(b))
		return is_narrow(a) ? -1 : 1;
	return COMPARE(a->shipped, b->shipped) ?: COMPARE(a->number, b->number);
}

int causes_load(const char *folder, struct causes **ret, struct error *error)
{
	AUTO(causes) causes = NEW(struct causes, 1);
	struct loader loader = { .causes = causes };
	struct ini_callbacks callbacks = { .section = on_section, .key = on_key, .context = &loader };
	int r = ini_read_text("causes.conf", SHIPPED_CAUSES, sizeof(SHIPPED_CAUSES) - 1, &callbacks, error);

	for (size_t i = 0; i < causes->count; i++)
		causes->all[i].shipped = true;
	if (r >= 0 && folder)
		r = ini_read_folder(folder, &callbacks, error);
	if (r >= 0)
		r = check_complete(causes, error);
	if (r < 0)
		return r;
	if (causes->count)
		qsort(causes->all, causes->count, sizeof(*causes->all), compare_precedence);
	*ret = TAKE(causes);
	return 0;
}

void causes_free(struct causes *causes)
{
	if (!causes)
		return;
	for (size_t i = 0; i < causes->count; i++) {
		struct cause *cause = &causes->all[i];

		free(cause->id);
		free(cause->step);
		free(cause->explanation);
		free(cause->remedy);
		free(cause->file);
		globs_clear(&cause->functions);
		remedy_list_clear(&cause->remedies);
		globs_clear(&cause->callsites);
		globs_clear(&cause->frames);
		globs_clear(&cause->comms);
		globs_clear(&cause->reasons);
		json_object_put(cause->settings);
	}
	free(causes->all);
	free(causes);
}

bool causes_is_local(const struct causes *causes, const char *id)
{
	for (size_t i = 0; i < causes->count; i++)
		if (streq(causes->all[i].id, id))
			return causes->all[i].kinds;
	return false;
}

/* Disabled causes too: stored hits may still carry their ids. */
json_object *causes_describe(const struct causes *causes)
{
	json_object *all = json_new_object();

	for (size_t i = 0; i < causes->count; i++) {
		const struct cause *cause = &causes->all[i];
		json_object *entry = json_set(all, cause->id, json_new_object());

		json_set_text(entry, "step", cause->step ?: cause->id);
		json_set_text(entry, "explanation", cause->explanation);
		json_set_text(entry, "remedy", cause->remedy);
		json_set(entry, "remedies", remedy_list_describe(&cause->remedies));
		json_set_bool(entry, "local", cause->kinds);

		json_object *names = json_set(entry, "kinds", json_new_array());

		for (enum kind kind = 0; kind < N_KINDS; kind++)
			if (cause->kinds & 1U << kind)
				json_push_text(names, "%s", kinds[kind].name);

		/* A copy: the result may go to another thread, and json-c's reference counts are not atomic.
		 */
		json_object *settings = json_set(entry, "settings", json_new_array());

		JSON_FOREACH (path, cause->settings)
			json_push_text(settings, "%s", json_object_get_string(path));

		json_object *functions = json_set(entry, "stack_functions", json_new_array());

		for (size_t j = 0; !cause->kinds && cause->frames.count && j < cause->functions.count; j++)
			json_push_text(functions, "%s", cause->functions.patterns[j]);
	}
	return all;
}
