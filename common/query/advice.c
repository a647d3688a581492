// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/advice.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "common/base/text.h"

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

/* One read that cannot block, since a site's catalogue can name any file. */
static char *read_value(const char *path, char *buffer, size_t size)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	ssize_t length = read(fd, buffer, size - 1);

	close(fd);
	if (length < 0)
		return NULL;
	buffer[length] = '\0';
	for (char *c = buffer; (c = strpbrk(c, "\t\n"));)
		*c = ' ';
	return hide_addresses(text_trim(buffer));
}

static void add_setting(json_object *settings, const char *path, bool with_value)
{
	char buffer[SETTING_MAX_BYTES];

	if (json_length(settings) == SETTINGS_MAX)
		return;

	json_object *setting = json_push(settings, json_new_object());

	set_escaped(setting, "file", path, SETTING_MAX_BYTES);
	set_escaped(setting, "value", with_value ? read_value(path, buffer, sizeof(buffer)) : NULL,
		    SETTING_MAX_BYTES);
}

static void add_present_settings(json_object *settings, const char *pattern)
{
	glob_t found = { 0 };

	if (glob(pattern, GLOB_NOCHECK, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			add_setting(settings, found.gl_pathv[i], true);
	globfree(&found);
}

static json_object *read_settings(const struct query *query, json_object *patterns,
				  const struct culprit *culprit)
{
	json_object *settings = json_new_array();

	JSON_FOREACH (item, patterns) {
		AUTO(string) pattern = placeholders_fill_path(json_object_get_string(item) ?: "", culprit);

		if (!pattern)
			continue;
		/* A file may come from another machine, and must not choose what its reader opens. */
		if (query->live_usec)
			add_present_settings(settings, pattern);
		else
			add_setting(settings, pattern, false);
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

json_object *advice_for(const struct query *query, json_object *catalogue, const char *cause,
			const char *functions, const struct culprit *culprit)
{
	static const char *const texts[] = { "step", "explanation", "remedy" };
	bool is_local = kind_is_local(culprit->sender->field[FIELD_KIND]);
	json_object *listed = streq(cause, CAUSE_UNKNOWN) ? NULL : json_get(catalogue, cause);
	AUTO(json) entry = json_object_get(listed) ?: admit_ignorance(cause, functions, is_local);
	json_object *advice = json_new_object();

	FOREACH (key, texts) {
		AUTO(string) text =
			json_text(entry, *key) ? placeholders_fill(json_text(entry, *key), culprit) : NULL;

		set_escaped(advice, *key, text, PROSE_MAX_BYTES);
	}
	json_set(advice, "settings", read_settings(query, json_get(entry, "settings"), culprit));
	return advice;
}
