// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/frame_names.h"

#include <dwarf.h>
/* Else libiberty declares it again, in another form. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "common/base/text.h"
#include "common/model/user_stack.h"

/* Longer ones, as of templates, are cut. */
#define FUNCTION_BYTES_MAX 256
#define FILE_BYTES_MAX 128

struct source_line {
	const char *file;
	Dwarf_Word number;
};

/* Those of `separators` are escaped too. */
static void add_part(char **frame, const char *text, size_t size, const char *separators)
{
	AUTO(string) safe = NEW(char, size);

	text_escape(safe, size, text, strlen(text));
	for (const char *at = safe; *at;) {
		size_t plain = strcspn(at, separators);

		append(frame, "%.*s", (int)plain, at);
		at += plain;
		if (*at)
			append(frame, "\\x%02x", *at++);
	}
}

static void add(char **frames, const char *function, const char *object, struct source_line line)
{
	append(frames, "%s", *frames ? ";" : "");
	add_part(frames, function, FUNCTION_BYTES_MAX, ";");
	append(frames, FRAME_IN);
	add_part(frames, object, FILE_BYTES_MAX, "; ");
	if (line.file && line.number) {
		append(frames, FRAME_AT);
		add_part(frames, basename(line.file), FILE_BYTES_MAX, "; ");
		append(frames, ":%" PRIu64, line.number);
	}
}

/* Of C++ and Rust, with no parameters. Of C, without a version or the compiler's ".isra.0" and ".cold". */
static char *plain_name(const char *symbol)
{
	static const char *const suffixes[] = { "@",     ".isra",     ".part.", ".constprop",
						".cold", ".lto_priv", ".llvm." };
	AUTO(string) name = xstrdup(symbol);

	FOREACH (suffix, suffixes) {
		char *at = strstr(name, *suffix);

		if (at && at != name)
			*at = '\0';
	}
	/* Rust's older names are valid in C++ too, so Rust comes first. */
	return rust_demangle(name, 0) ?: cplus_demangle_v3(name, 0) ?: TAKE(name);
}

/* A function such as free() has several symbols. Its callers know the one with no underscore first. */
static const char *find_symbol(Dwfl_Module *module, uint64_t address)
{
	GElf_Sym found, other;
	GElf_Off offset;
	const char *name = dwfl_module_addrinfo(module, address, &offset, &found, NULL, NULL, NULL);

	/* In a stripped file, the nearest symbol is mostly another function's. */
	if (!name || !*name || offset >= found.st_size)
		return NULL;
	if (after_prefix(name, "_Z") || after_prefix(name, "_R") ||
	    (*name != '_' && !after_prefix(name, "cfree")))
		return name;
	for (int i = dwfl_module_getsymtab_first_global(module); i < dwfl_module_getsymtab(module); i++) {
		GElf_Addr start;
		const char *alias = dwfl_module_getsym_info(module, i, &other, &start, NULL, NULL, NULL);

		if (alias && start == address - offset && other.st_size == found.st_size && *alias &&
		    *alias != '_' && !after_prefix(alias, "cfree"))
			return alias;
	}
	return name;
}

static const char *text_of(Dwarf_Die *entry, unsigned int attribute)
{
	return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &(Dwarf_Attribute){ 0 }));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned int attribute)
{
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, attribute, &(Dwarf_Attribute){ 0 }), &number) == 0 ? number
												    : 0;
}

/* clang writes no index of addresses. */
static bool find_unit(Dwfl_Module *module, uint64_t address, Dwarf_Die *unit, Dwarf_Addr *ret_bias)
{
	Dwarf *dwarf = dwfl_module_getdwarf(module, ret_bias);

	if (!dwarf || dwarf_addrdie(dwarf, address - *ret_bias, unit))
		return dwarf;
	for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0;)
		if (dwarf_haspc(unit, address - *ret_bias) > 0)
			return true;
	return false;
}

/* Adds the inlined functions, and leaves in `line` where the outermost of them was called. */
static void add_inlined(char **frames, Dwarf_Die *unit, uint64_t address, const char *object,
			struct source_line *line)
{
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	Dwarf_Files *files = NULL;
	int count =
		dwarf_getscopes(unit, address, &innermost) > 0 ? dwarf_getscopes_die(innermost, &scopes) : 0;

	(void)dwarf_getsrcfiles(unit, &files, NULL);
	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;

		const char *symbol =
			text_of(&scopes[i], DW_AT_linkage_name) ?: text_of(&scopes[i], DW_AT_name);
		AUTO(string) name = plain_name(symbol ?: "[inlined]");

		add(frames, name, object, *line);
		line->file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
		line->number = number_of(&scopes[i], DW_AT_call_line);
	}
	free(innermost);
	free(scopes);
}

struct named_code frame_name(Dwfl_Module *module, uint64_t address)
{
	const char *object = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
	const char *symbol = find_symbol(module, address);
	struct source_line line = { 0 };
	char *frames = NULL;
	Dwarf_Addr bias = 0;
	Dwarf_Die unit;

	if (find_unit(module, address, &unit, &bias)) {
		Dwarf_Line *found = dwarf_getsrc_die(&unit, address - bias);
		int number;

		if (dwarf_lineno(found, &number) == 0)
			line = (struct source_line){ dwarf_linesrc(found, NULL, NULL), (Dwarf_Word)number };
		add_inlined(&frames, &unit, address - bias, object, &line);
	}
	(void)dwfl_module_getelf(module, &bias);

	AUTO(string) name = symbol ? plain_name(symbol) : xasprintf("0x%" PRIx64, address - bias);

	add(&frames, name, object, line);
	/* No stack has room for more. */
	frames[strnlen(frames, NAME_MAX_BYTES)] = '\0';
	return (struct named_code){ must(realloc(frames, strlen(frames) + 1)),
				    !symbol && !(line.file && line.number) };
}

/* Each line is "START SIZE NAME". Code that is compiled anew can take an earlier one's place. */
char *frame_name_jit(int fd, uint64_t address)
{
	AUTO(file) file = must(fdopen(fd, "r"));
	AUTO(string) line = NULL;
	AUTO(string) name = NULL;
	char *frame = NULL;

	for (size_t room = 0; getline(&line, &room, file) > 0;) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, &rest, 16);

		if (address - start < size && strchr(rest, '\n')) {
			free(name);
			name = xstrdup(text_trim(rest));
		}
	}
	if (name && *name)
		add(&frame, name, FRAME_JIT, (struct source_line){ 0 });
	return frame;
}

void frame_build_id(Dwfl_Module *module, char hex[2 * BUILD_ID_BYTES_MAX + 1])
{
	const unsigned char *id;
	int size = dwfl_module_build_id(module, &id, &(GElf_Addr){ 0 });

	*hex = '\0';
	for (ptrdiff_t i = 0; i < MIN(size, BUILD_ID_BYTES_MAX); i++)
		(void)snprintf(hex + 2 * i, 3, "%02x", id[i]);
}
