// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwinder/frame_names.h"

#include <dwarf.h>
/* Else libiberty declares it again, in another form. */
#define HAVE_DECL_BASENAME 1
/* It has functions of these names too. Those of common/ are meant. */
#define xstrdup libiberty_xstrdup
#define xasprintf libiberty_xasprintf
#define xvasprintf libiberty_xvasprintf
/* Debian keeps it in a folder, and binutils itself does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#undef xstrdup
#undef xasprintf
#undef xvasprintf

#include "common/base/text.h"
#include "common/model/user_stack.h"

/* Longer ones, as of templates, are cut. */
#define FUNCTION_BYTES_MAX 256
#define FILE_BYTES_MAX 128
/* Damaged debug information can nest a function in itself. */
#define NAMED_SCOPES_MAX 32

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

/* What has the entry's name, and stands in its class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
	static const unsigned int links[] = { DW_AT_abstract_origin, DW_AT_abstract_origin,
					      DW_AT_specification };

	FOREACH (link, links) {
		Dwarf_Die target;

		if (dwarf_formref_die(dwarf_attr(&entry, *link, &(Dwarf_Attribute){ 0 }), &target))
			entry = target;
	}
	return entry;
}

/* GCC gives no symbol to a lambda or to a template over a local type. Its bare name would not say std::. */
static char *full_name(Dwarf_Die entry)
{
	char *name = NULL;

	for (int depth = 0; depth < NAMED_SCOPES_MAX; depth++) {
		const char *symbol = text_of(&entry, DW_AT_linkage_name);
		const char *own = symbol ?: text_of(&entry, DW_AT_name);

		if (own) {
			AUTO(string) outer = plain_name(own);
			AUTO(string) inner = name;

			name = inner ? xasprintf("%s::%s", outer, inner) : TAKE(outer);
		}

		Dwarf_Die declaration = declaration_of(entry), *scopes = NULL;
		/* Those are the entry itself, what it stands in, and last its unit. */
		bool is_nested = name && !symbol && dwarf_getscopes_die(&declaration, &scopes) > 2;

		if (is_nested)
			entry = scopes[1];
		free(scopes);
		if (!is_nested)
			break;
	}
	return name ?: xstrdup("[inlined]");
}

struct scope_search {
	uint64_t address;
	/* The function, and then the blocks and inlined functions within it. */
	Dwarf_Die *scopes;
	size_t count;
};

/* dwarf_getscopes() finds nothing within a namespace, which is where clang and rustc put functions. */
static int search_function(Dwarf_Die *function, void *context)
{
	struct scope_search *search = context;
	Dwarf_Die entry = *function;

	if (dwarf_haspc(function, search->address) <= 0)
		return DWARF_CB_OK;
	for (int end = 0; !end;)
		if (dwarf_haspc(&entry, search->address) > 0) {
			search->scopes = grow(search->scopes, search->count, sizeof(entry));
			search->scopes[search->count] = entry;
			end = dwarf_child(&search->scopes[search->count++], &entry);
		} else {
			end = dwarf_siblingof(&entry, &entry);
		}
	return DWARF_CB_ABORT;
}

/* Adds the inlined functions, and leaves in `line` where the outermost of them was called. */
static void add_inlined(char **frames, Dwarf_Die *unit, uint64_t address, const char *object,
			struct source_line *line)
{
	struct scope_search search = { .address = address };
	Dwarf_Files *files = NULL;

	(void)dwarf_getfuncs(unit, search_function, &search, 0);
	(void)dwarf_getsrcfiles(unit, &files, NULL);
	while (search.count > 0) {
		Dwarf_Die *scope = &search.scopes[--search.count];

		if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
			continue;

		AUTO(string) name = full_name(*scope);

		add(frames, name, object, *line);
		line->file = dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL);
		line->number = number_of(scope, DW_AT_call_line);
	}
	free(search.scopes);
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
