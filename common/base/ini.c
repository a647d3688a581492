// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * inih reports no headings, cuts them at 50 bytes and lines at 200, and joins an indented line to the one
 * above; only some distributions let a program change that. So it gets its lines from next_line(),
 * trimmed and without the headings, and each value is taken from the uncut line.
 */
#include "common/base/ini.h"

#include <dirent.h>
#include <fnmatch.h>
#include <ini.h>

#include "common/base/text.h"

#define BLANKS " \t"

struct reader {
	const struct ini_callbacks *callbacks;
	struct error *error;
	int result;
	char *unread;
	char *text;
	/* The current line went to inih, which has not yet found a key in it. */
	bool awaits_key;
	struct ini_line line;
};

static bool is_blank_or_comment(const char *text)
{
	return strchr("#;", text[strspn(text, BLANKS)]);
}

static int unquote(char *text, const char **ret, struct error *error)
{
	char *start = text + strspn(text, BLANKS);

	if (*start != '"' && *start != '\'') {
		for (char *at = text; *at; at++)
			if (strchr(BLANKS, *at) && (at[1] == '#' || at[1] == ';')) {
				*at = '\0';
				break;
			}
		*ret = text_trim(text);
		return 0;
	}

	char *end = strchr(start + 1, *start);

	if (!end)
		return fail(error, -EINVAL, "the closing %c is missing", *start);
	if (!is_blank_or_comment(end + 1))
		return fail(error, -EINVAL,
			    "text follows the closing %c; quote the whole value, or repeat the key", *start);
	*end = '\0';
	*ret = start + 1;
	return 0;
}

static int take_heading(struct reader *reader)
{
	char *end = strchr(reader->text, ']');

	if (!end || !is_blank_or_comment(end + 1))
		return fail(reader->error, -EINVAL, "a heading is [Section], on a line of its own");
	*end = '\0';

	char *rest = text_trim(reader->text + 1);

	reader->line.type = strsep(&rest, BLANKS);
	reader->line.key = reader->line.value = NULL;

	int r = unquote(rest ?: end, &reader->line.name, reader->error);

	return r < 0 ? r
		     : reader->callbacks->section(reader->callbacks->context, &reader->line, reader->error);
}

static char *next_line(char *buffer, int size, void *context)
{
	struct reader *reader = context;

	while (reader->result >= 0 && !reader->awaits_key && reader->unread) {
		reader->text = text_trim(strsep(&reader->unread, "\n"));
		reader->line.number++;
		if (strlen(reader->text) > INI_LINE_MAX) {
			reader->result = fail(reader->error, -EINVAL, "the line is longer than %d bytes",
					      INI_LINE_MAX);
		} else if (strchr(reader->text, '\r')) {
			reader->result =
				fail(reader->error, -EINVAL,
				     "a carriage return is inside the line; end lines with LF or CRLF");
		} else if (*reader->text == '[') {
			reader->result = take_heading(reader);
		} else if (!is_blank_or_comment(reader->text)) {
			/* Newer versions of inih take a full buffer for a line that is too long. */
			(void)snprintf(buffer, (size_t)size, "%.*s\n", size - 3, reader->text);
			reader->awaits_key = true;
			return buffer;
		}
	}
	return NULL;
}

static int take_key(struct reader *reader, const char *key)
{
	if (!reader->line.type)
		return fail(reader->error, -EINVAL, "%.60s= needs a [Section] heading above it", key);
	reader->line.key = key;

	int r = unquote(reader->text + strcspn(reader->text, "=:") + 1, &reader->line.value, reader->error);

	return r < 0 ? r : reader->callbacks->key(reader->callbacks->context, &reader->line, reader->error);
}

static int on_pair(void *context, UNUSED const char *section, const char *key, const char *cut_value)
{
	struct reader *reader = context;

	if (key && *key && cut_value) {
		reader->awaits_key = false;
		reader->result = take_key(reader, key);
	}
	return reader->result >= 0;
}

static int check_encoding(const char *text, size_t length, unsigned int *ret_line, struct error *error)
{
	const char *nul = memchr(text, '\0', length);

	if (length >= 2 &&
	    (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 || !text[0] != !text[1])) {
		*ret_line = 1;
		return fail(error, -EINVAL, "the file is UTF-16; save it as UTF-8");
	}
	if (!nul)
		return 0;
	*ret_line = 1;
	for (const char *at = text; at < nul; at++)
		*ret_line += *at == '\n';
	return fail(error, -EINVAL, "the line holds a NUL byte; this is not a text file");
}

/* Messages quote the file, which can hold any bytes. */
static int fail_at(const struct ini_line *line, int code, struct error *error)
{
	error_prepend(error, "%s:%u", line->file, line->number);

	struct error raw = *error;

	text_escape(error->text, sizeof(error->text), raw.text, strlen(raw.text));
	return code;
}

int ini_read_text(const char *file, const char *text, size_t length, const struct ini_callbacks *callbacks,
		  struct error *error)
{
	struct reader reader = { .callbacks = callbacks, .error = error, .line.file = file };
	int r = check_encoding(text, length, &reader.line.number, error);

	if (r < 0)
		return fail_at(&reader.line, r, error);

	AUTO(string) copy = must(strndup(text, length));

	reader.unread = (char *)(after_prefix(copy, "\xef\xbb\xbf") ?: copy);
	if (ini_parse_stream(next_line, &reader, on_pair, &reader) < 0)
		return fail(error, -ENOMEM, "%s: out of memory", file);
	if (reader.awaits_key)
		reader.result = fail(error, -EINVAL, "'%.60s' is not Key=value, a [Section] or a comment",
				     reader.text);
	return reader.result < 0 ? fail_at(&reader.line, reader.result, error) : 0;
}

int ini_read_file(const char *path, const struct ini_callbacks *callbacks, struct error *error)
{
	/* Not read_file(): only the length tells UTF-16 from a file that ends early. */
	AUTO(string) text = must(malloc(INI_FILE_MAX + 1));
	AUTO(file) file = fopen(path, "re");
	size_t length = file ? fread(text, 1, INI_FILE_MAX + 1, file) : 0;

	if (!file || ferror(file)) {
		int code = negative_errno();

		return fail(error, code, "%s: cannot read it: %s", path, strerror(-code));
	}
	if (length > INI_FILE_MAX)
		return fail(error, -EINVAL, "%s: the file is larger than %d MiB", path, INI_FILE_MAX >> 20);
	return ini_read_text(path, text, length, callbacks, error);
}

static int is_drop_in(const struct dirent *entry)
{
	return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0;
}

/* alphasort() would depend on the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

int ini_read_folder(const char *folder, const struct ini_callbacks *callbacks, struct error *error)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, is_drop_in, compare_names);
	int r = 0;

	if (count < 0) {
		r = negative_errno();
		return r == -ENOENT ? 0 : fail(error, r, "%s: cannot read it: %s", folder, strerror(-r));
	}
	for (int i = 0; i < count; i++) {
		AUTO(string) file = xasprintf("%s/%s", folder, entries[i]->d_name);

		if (r >= 0)
			r = ini_read_file(file, callbacks, error);
		if (r == -ENOENT)
			r = 0;
		free(entries[i]);
	}
	free(entries);
	return r;
}
