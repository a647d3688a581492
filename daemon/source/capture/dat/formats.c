// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/dat/formats.h"

#include <ctype.h>

#define NAME_LENGTH_MAX 255
/* Seven digits reach past the end of the largest page. */
#define DIGITS_MAX 7

struct field {
	const char *name;
	/* The type, reduced to where the data is. */
	const char *type;
	unsigned int offset, size;
};

static bool is_in_name(char c)
{
	return isascii(c) && (isalnum(c) || c == '_');
}

static bool is_name(const char *text)
{
	size_t length = 0;

	while (is_in_name(text[length]))
		length++;
	/* The library's tokenizer replaces a few names that end so with quoted text. */
	return length > 0 && length <= NAME_LENGTH_MAX && !text[length] && !strstr(text, "_PR_FMT");
}

/* Cuts the next piece off `*rest`. Returns what follows its label, or "" if it has another. */
static char *take_value(char **rest, const char *separator, const char *label)
{
	static char none[1];
	char *piece = strsep(rest, separator);

	if (!piece)
		return none;
	piece += strspn(piece, " \t");
	if (!after_prefix(piece, label))
		return none;
	piece += strlen(label);
	return piece + strspn(piece, " \t");
}

static bool read_number(const char *text, unsigned int *ret)
{
	size_t length = strspn(text, "0123456789");

	if (length == 0 || length > DIGITS_MAX || text[length])
		return false;
	*ret = (unsigned int)strtoul(text, NULL, 10);
	return true;
}

static const char *reduce_type(const char *declaration)
{
	if (after_prefix(declaration, "__data_loc"))
		return "__data_loc char[]";
	if (after_prefix(declaration, "__rel_loc"))
		return "__rel_loc char[]";
	return "char";
}

/* The name is the last word, before any array bounds: "char comm[16]", "__data_loc char[] path". */
static const char *cut_out_name(char *declaration)
{
	char *end = declaration + strlen(declaration);

	while (end > declaration && end[-1] == ']')
		do
			end--;
		while (end > declaration && *end != '[');
	*end = '\0';
	while (end > declaration && is_in_name(end[-1]))
		end--;
	return end;
}

/* A line is like "field:char comm[16]; offset:8; size:16; signed:0;". */
static bool read_field(char *line, struct field *field)
{
	char *declaration = take_value(&line, ";", "field:");

	field->type = reduce_type(declaration);
	field->name = cut_out_name(declaration);
	return is_name(field->name) && read_number(take_value(&line, ";", "offset:"), &field->offset) &&
	       read_number(take_value(&line, ";", "size:"), &field->size);
}

/* Copies the lines of fields up to the next empty line. Returns whether all could be read. */
static bool copy_fields(struct dat_formats *formats, char **rest, FILE *out)
{
	bool is_whole = true;
	struct field field;

	for (char *line; (line = strsep(rest, "\n")) && *line;) {
		if (!read_field(line, &field))
			is_whole = false;
		else if (++formats->n_fields <= FORMAT_FIELDS_MAX)
			(void)fprintf(out, "\tfield:%s %s;\toffset:%u;\tsize:%u;\tsigned:0;\n", field.type,
				      field.name, field.offset, field.size);
	}
	(void)fputc('\n', out);
	return is_whole;
}

static bool copy_format(struct dat_formats *formats, char *text, FILE *out)
{
	const char *name = take_value(&text, "\n", "name:");
	unsigned int id;

	if (!is_name(name) || !read_number(take_value(&text, "\n", "ID:"), &id) ||
	    !streq(strsep(&text, "\n"), "format:"))
		return false;
	(void)fprintf(out, "name: %s\nID: %u\nformat:\n", name, id);
	if (!copy_fields(formats, &text, out))
		return false;
	(void)copy_fields(formats, &text, out);
	(void)fputs("print fmt: \"\"\n", out);
	return true;
}

bool dat_formats_add(struct dat_formats *formats, const char *system, char *text)
{
	AUTO(string) checked = NULL;
	size_t size = 0;
	FILE *out = must(open_memstream(&checked, &size));
	bool is_usable = copy_format(formats, text, out);

	if (fclose(out) != 0)
		must(NULL);
	if (++formats->n_formats > FORMATS_MAX || formats->n_fields > FORMAT_FIELDS_MAX)
		return false;
	if (is_usable)
		(void)tep_parse_event(formats->handle, checked, size, system);
	return true;
}

size_t dat_formats_long_size(char *text)
{
	struct field field;

	for (char *line; (line = strsep(&text, "\n"));)
		if (read_field(line, &field) && streq(field.name, "commit"))
			return field.size;
	return 0;
}
