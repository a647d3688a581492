// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/kallsyms.h"

/* The file has no sizes. An address further than this from a symbol is in code that the file lacks. */
#define FUNCTION_MAX_BYTES 65536
#define NO_NAME UINT32_MAX

struct symbol {
	uint64_t address;
	uint32_t name;
} __attribute__((packed));

struct kallsyms {
	struct symbol *symbols;
	size_t count;
	/* Every name with its NUL, one after another. */
	char *names;
	size_t names_size;
	uint64_t text_start, text_end;
	bool is_snapshot;
};

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	/* Of several names for one address the first in the file wins, so it is sorted last. */
	return COMPARE(a->address, b->address) ?: COMPARE(b->name, a->name);
}

static void add_line(struct kallsyms *symbols, FILE *names, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (address == 0 || strlen(rest) < 4)
		return;

	const char *name = rest + 3;
	/* BPF programs come and go with no notice, so on a live kernel their names would go stale. */
	bool is_code = strchr("tTwW", rest[1]) && (symbols->is_snapshot || !strstr(name, "\t[bpf]"));

	if (streq(name, "_stext\n"))
		symbols->text_start = address;
	if (streq(name, "_etext\n"))
		symbols->text_end = address;

	/* Padding before a function, which is a third of all symbols; and arm64's marks for disassemblers. */
	if (after_prefix(name, "__pfx_") || after_prefix(name, "__cfi_") || *name == '$')
		return;
	/* Of a run of data symbols only the first is needed: it ends the function before it. */
	if (!is_code && (symbols->count == 0 || symbols->symbols[symbols->count - 1].name == NO_NAME))
		return;
	symbols->symbols = grow(symbols->symbols, symbols->count, sizeof(struct symbol));
	symbols->symbols[symbols->count++] =
		(struct symbol){ address, is_code ? (uint32_t)ftell(names) : NO_NAME };
	if (is_code)
		(void)fprintf(names, "%.*s%c", (int)strcspn(name, " \t\n"), name, '\0');
}

/* NULL if no line gives an address. */
static struct kallsyms *read_symbols(FILE *file, bool is_snapshot)
{
	AUTO(kallsyms) symbols = NEW(struct kallsyms, 1);
	FILE *names = must(open_memstream(&symbols->names, &symbols->names_size));
	char line[1024];

	symbols->is_snapshot = is_snapshot;
	while (fgets(line, sizeof(line), file))
		add_line(symbols, names, line);
	if (fclose(names) != 0)
		must(NULL);
	if (symbols->count == 0)
		return NULL;
	symbols->names = must(realloc(symbols->names, symbols->names_size + 1));
	qsort(symbols->symbols, symbols->count, sizeof(struct symbol), compare_symbols);
	return TAKE(symbols);
}

struct kallsyms *kallsyms_from_snapshot(const char *text, size_t size)
{
	AUTO(file) file = must(fmemopen((void *)text, size, "r"));

	return read_symbols(file, true);
}

int kallsyms_load(const char *path, struct kallsyms **ret, struct error *error)
{
	AUTO(file) file = fopen(path, "re");

	if (!file)
		return fail(error, -EIO, "cannot read %s: %m; ipid needs a kernel with CONFIG_KALLSYMS",
			    path);

	struct kallsyms *symbols = read_symbols(file, false);

	if (!symbols)
		return fail(error, -EPERM,
			    "%s hides its addresses, so no function can be named; run ipid with CAP_SYSLOG,"
			    " and set kernel.kptr_restrict to 0 or 1",
			    path);
	*ret = symbols;
	return 0;
}

void kallsyms_free(struct kallsyms *symbols)
{
	if (!symbols)
		return;
	free(symbols->symbols);
	free(symbols->names);
	free(symbols);
}

const char *kallsyms_find(const struct kallsyms *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;

	struct symbol found = symbols->symbols[low - 1];

	return found.name == NO_NAME || address - found.address > FUNCTION_MAX_BYTES
		       ? NULL
		       : symbols->names + found.name;
}

uint64_t kallsyms_address_of(const struct kallsyms *symbols, const char *name)
{
	for (const struct symbol *symbol = symbols->symbols; symbol < symbols->symbols + symbols->count;
	     symbol++)
		if (symbol->name != NO_NAME && streq(symbols->names + symbol->name, name))
			return symbol->address;
	return 0;
}

bool kallsyms_is_built_in(const struct kallsyms *symbols, uint64_t address)
{
	return address >= symbols->text_start && address < symbols->text_end;
}
