// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/fuzz/harness.h"

#include <ctype.h>
#include <ftw.h>
#include <locale.h>
#include <sys/stat.h>
#include <wchar.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = size ? memchr(data, '\n', size) : NULL;

	for (const struct parser *parser = parsers; end && parser->name; parser++) {
		size_t length = strlen(parser->name);

		if (length != (size_t)(end - data) || memcmp(data, parser->name, length) != 0)
			continue;
		size -= length + 1;
		/* An editor ends a seed with a newline. */
		size -= size && end[size] == '\n';

		AUTO(string) text = NEW(char, size + 1);

		parser->run(memcpy(text, end + 1, size), size);
		return 0;
	}
	return -1;
}

void broken(const char *file, int line, const char *condition)
{
	(void)fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
	abort();
}

/* By the C library's decoder, as a second opinion on the project's. */
void require_printable(const char *text)
{
	static locale_t utf8;

	if (!utf8)
		utf8 = must(newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL));

	locale_t previous = uselocale(utf8);
	mbstate_t state = { 0 };

	for (size_t left = strlen(text); left > 0;) {
		wchar_t c;
		size_t length = mbrtowc(&c, text, left, &state);

		require(length <= left);
		require(c >= 0x20 && (c < 0x7f || c >= 0xa0) && c <= 0x10ffff);
		text += length;
		left -= length;
	}
	uselocale(previous);
}

void require_printable_json(json_object *value)
{
	if (json_object_is_type(value, json_type_string))
		require_printable(json_object_get_string(value));
	JSON_FOREACH (item, value)
		require_printable_json(item);
	if (!json_object_is_type(value, json_type_object))
		return;
	json_object_object_foreach (value, key, member) {
		require_printable(key);
		require_printable_json(member);
	}
}

bool accepted(int code, struct error *error)
{
	require(code >= 0 || *error->text);
	*error->text = '\0';
	return code >= 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static void remove_scratch(void)
{
	(void)nftw(scratch(), remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch(void)
{
	static char *folder;

	if (!folder) {
		folder = xasprintf("%s/ipid-fuzz-XXXXXX", temporary_folder("/tmp"));
		require(mkdtemp(folder) && atexit(remove_scratch) == 0);
	}
	return folder;
}

char *scratch_path(const char *name)
{
	return xasprintf("%s/%s", scratch(), name);
}

void scratch_write(const char *name, const char *text, size_t size)
{
	AUTO(string) path = scratch_path(name);
	AUTO(file) file = fopen(path, "we");

	for (char *slash = path + strlen(scratch()); !file && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		require(mkdir(path, 0700) == 0 || errno == EEXIST);
		*slash = '/';
	}
	if (!file)
		file = fopen(path, "we");
	require(file && fwrite(text, 1, size, file) == size);
}

/* The linker's --wrap sends the project's calls here. */
char *__real_read_file(const char *path, size_t limit);
char *__wrap_read_file(const char *path, size_t limit);

char *__wrap_read_file(const char *path, size_t limit)
{
	AUTO(string) moved = after_prefix(path, "/proc/") ? scratch_path(path + 1) : NULL;

	return __real_read_file(moved ?: path, limit);
}

size_t from_hex(char *text)
{
	size_t size = 0;

	for (const char *at = text; *at; at++)
		if (isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
			char pair[] = { at[0], at[1], '\0' };

			text[size++] = (char)strtoul(pair, NULL, 16);
			at++;
		}
	return size;
}
