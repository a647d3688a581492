// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/base/ini.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>

#include "common/base/text.h"

#define BLANKS " \t"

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

static int parse_heading(char *text, struct ini_line *line, struct error *error)
{
	char *end = strchr(text, ']');

	if (!end || !is_blank_or_comment(end + 1))
		return fail(error, -EINVAL, "a heading is [Section], on a line of its own");
	*end = '\0';

	char *rest = text_trim(text + 1);

	line->type = strsep(&rest, BLANKS);
	line->key = line->value = NULL;
	return unquote(rest ?: end, &line->name, error);
}

/* The first = or :, unless a comment starts before it. NULL if there is none. */
static char *find_separator(char *text)
{
	for (char *at = text; *at && !(isspace((unsigned char)*at) && at[1] == ';'); at++)
		if (*at == '=' || *at == ':')
			return at;
	return NULL;
}

static int parse_pair(char *text, struct ini_line *line, struct error *error)
{
	char *separator = find_separator(text);

	if (!separator || separator == text)
		return fail(error, -EINVAL, "'%.60s' is not Key=value, a [Section] or a comment", text);
	*separator = '\0';
	line->key = text_trim(text);
	if (!line->type)
		return fail(error, -EINVAL, "%.60s= needs a [Section] heading above it", line->key);
	return unquote(separator + 1, &line->value, error);
}

static int read_line(char *text, struct ini_line *line, const struct ini_callbacks *callbacks,
		     struct error *error)
{
	if (strlen(text) > INI_LINE_MAX)
		return fail(error, -EINVAL, "the line is longer than %d bytes", INI_LINE_MAX);
	if (strchr(text, '\r'))
		return fail(error, -EINVAL,
			    "a carriage return is inside the line; end lines with LF or CRLF");
	if (is_blank_or_comment(text))
		return 0;
	if (*text == '[')
		return parse_heading(text, line, error)
			       ?: callbacks->section(callbacks->context, line, error);
	return parse_pair(text, line, error) ?: callbacks->key(callbacks->context, line, error);
}

/* On any line, because files that were joined each bring their own byte-order mark. */
static char *trim_line(char *text)
{
	text = text_trim(text);
	return text_trim((char *)(after_prefix(text, "\xef\xbb\xbf") ?: text));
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
	struct ini_line line = { .file = file };
	int r = check_encoding(text, length, &line.number, error);
	AUTO(string) copy = must(strndup(text, length));

	for (char *rest = copy; r >= 0 && rest;) {
		line.number++;
		r = read_line(trim_line(strsep(&rest, "\n")), &line, callbacks, error);
	}
	return r < 0 ? fail_at(&line, r, error) : 0;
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
