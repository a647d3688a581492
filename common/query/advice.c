// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/advice.h"

#include "common/base/text.h"
#include "common/query/remedies.h"
#include "common/query/setting_files.h"
#include "common/query/trace_instances.h"

/* With these, one row takes less than the room that a full page leaves in a reply. */
#define PROSE_MAX_BYTES 8192
#define SETTINGS_MAX 32
#define SETTING_MAX_BYTES 1024

static void set_escaped(json_object *object, const char *key, const char *text, size_t size)
{
	AUTO(string) escaped = NEW(char, size);

	if (text)
		text_escape(escaped, size, text, strlen(text));
	json_set_text(object, key, text ? escaped : NULL);
}

/*
 * The daemon may see kernel addresses that those who ask may not, and a site's catalogue can name a file
 * such as /proc/modules. A mask of CPUs has a comma after every 8 digits.
 */
static char *hide_addresses(char *text)
{
	for (char *at = text; *at; at += *at != '\0') {
		size_t digits = strspn(at, "0123456789abcdefABCDEF");

		if (digits > 8 && strncasecmp(at, "ff", 2) == 0)
			memset(at, '?', digits);
		at += digits;
	}
	return text;
}

static void add_setting(json_object *settings, const char *path, bool with_value)
{
	char buffer[SETTING_MAX_BYTES];

	if (json_length(settings) == SETTINGS_MAX)
		return;

	json_object *setting = json_push(settings, json_new_object());
	char *value = with_value ? setting_file_read(path, buffer, sizeof(buffer)) : NULL;

	set_escaped(setting, "file", path, SETTING_MAX_BYTES);
	set_escaped(setting, "value", value ? hide_addresses(value) : NULL, SETTING_MAX_BYTES);
}

static void add_present_settings(json_object *settings, const char *pattern)
{
	AUTO(json) paths = setting_files_find(pattern);

	JSON_FOREACH (path, paths)
		add_setting(settings, json_object_get_string(path), true);
}

static json_object *read_settings(const struct query *query, json_object *listed,
				  const struct culprit *culprit)
{
	json_object *settings = json_new_array();

	JSON_FOREACH (item, listed) {
		AUTO(json) patterns = placeholders_fill_path(json_object_get_string(item) ?: "", culprit);

		/* A file may come from another machine, and must not choose what its reader opens. */
		JSON_FOREACH (pattern, patterns)
			if (query->live_usec)
				add_present_settings(settings, json_object_get_string(pattern));
			else
				add_setting(settings, json_object_get_string(pattern), false);
	}
	return settings;
}

static json_object *admit_ignorance(const char *cause, const char *functions, bool is_local)
{
	json_object *entry = json_new_object();
	AUTO(string) explanation = NULL;

	if (streq(cause, NAME_OTHER)) {
		json_set_text(entry, "explanation",
			      "A ring was full, or too many different senders came at once, so ipid counted "
			      "these hits without their sender, function or cause.");
		json_set_text(
			entry, "remedy",
			"Look at the other causes in this window: the same senders are likely among them.");
		return entry;
	}
	if (streq(cause, CAUSE_UNKNOWN))
		append(&explanation,
		       "No entry of the cause catalogue fits these hits, so ipid cannot say why they %s.",
		       is_local ? "came" : "were sent");
	else
		append(&explanation, "The cause catalogue no longer has the entry %s.", cause);
	append(&explanation, " They ran %s.", functions ?: "functions that the trace does not name");
	json_set_text(entry, "step", functions);
	json_set_text(entry, "explanation", explanation);

	AUTO(string) remedy = xasprintf(
		"None is known. %s; a file in /etc/ipid/causes.d can then describe the cause.",
		is_local ? "'ipictl events --all' lists them one by one"
			 : "The senders and their stacks in 'ipictl events --json' show what asked for them");

	json_set_text(entry, "remedy", remedy);
	return entry;
}

static void set_filled(json_object *advice, const char *key, const char *text, const struct culprit *culprit)
{
	AUTO(string) filled = text ? placeholders_fill(text, culprit) : NULL;

	set_escaped(advice, key, filled, PROSE_MAX_BYTES);
}

json_object *advice_for(const struct query *query, json_object *catalogue, const char *cause,
			const char *functions, const struct culprit *culprit)
{
	bool is_local = kind_is_local(culprit->sender->field[FIELD_KIND]);
	json_object *listed = streq(cause, CAUSE_UNKNOWN) ? NULL : json_get(catalogue, cause);
	AUTO(json) entry = json_object_get(listed) ?: admit_ignorance(cause, functions, is_local);
	bool needs_tracers = query->live_usec && strstr(json_serialize(entry), PLACEHOLDER_TRACING);
	AUTO(json) tracers = needs_tracers ? trace_instances_on("", culprit->cpus) : NULL;
	struct culprit known = *culprit;

	known.tracers = tracers;

	AUTO(string) remedy = remedies_choose(entry, &known, query->live_usec);
	json_object *advice = json_new_object();

	set_filled(advice, "step", json_text(entry, "step"), &known);
	set_filled(advice, "explanation", json_text(entry, "explanation"), &known);
	set_filled(advice, "remedy", remedy, &known);
	json_set(advice, "settings", read_settings(query, json_get(entry, "settings"), &known));
	return advice;
}
