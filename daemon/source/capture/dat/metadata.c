// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/dat/metadata.h"

#include <zstd.h>

#include "daemon/source/capture/dat/cursor.h"

/* The largest is the symbols: 8 MiB for Debian's kernel. */
#define SECTION_MAX_BYTES (128 << 20)
/* The kernel saves up to 32,768. */
#define TASKS_MAX 131072

struct task {
	uint32_t tid;
	char comm[sizeof(((struct task_facts *)NULL)->comm)];
};

/* Each returns false past a limit of its own, and leaves the cursor `failed` at damage. */
typedef bool section_parser(struct cursor *cursor, struct dat_metadata *metadata);

static bool parse_headers(struct cursor *cursor, struct dat_metadata *metadata)
{
	bool is_labelled = streq(cursor_word(cursor).text, "header_page");
	AUTO(string) text = cursor_text(cursor, cursor_u64(cursor));

	metadata->long_size = dat_formats_long_size(text);
	cursor->failed |= !is_labelled || (metadata->long_size != 4 && metadata->long_size != 8);
	return true;
}

static bool parse_system(struct cursor *cursor, struct dat_metadata *metadata, const char *system)
{
	for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--) {
		AUTO(string) text = cursor_text(cursor, cursor_u64(cursor));

		if (!dat_formats_add(&metadata->formats, system, text))
			return false;
	}
	return true;
}

static bool parse_ftrace_formats(struct cursor *cursor, struct dat_metadata *metadata)
{
	return parse_system(cursor, metadata, "ftrace");
}

static bool parse_event_formats(struct cursor *cursor, struct dat_metadata *metadata)
{
	for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--)
		if (!parse_system(cursor, metadata, cursor_word(cursor).text))
			return false;
	return true;
}

static bool parse_symbols(struct cursor *cursor, struct dat_metadata *metadata)
{
	uint32_t size = cursor_u32(cursor);
	const char *text = cursor->memory + cursor->at;

	cursor_skip(cursor, size);
	if (!cursor->failed)
		metadata->symbols = kallsyms_from_snapshot(text, size);
	return true;
}

static bool parse_constant_texts(struct cursor *cursor, struct dat_metadata *metadata)
{
	metadata->constant_texts = cursor_text(cursor, cursor_u32(cursor));
	return true;
}

static void add_task(struct dat_metadata *metadata, uint32_t tid, const char *comm)
{
	struct task *task = table_put(metadata->tasks, &tid);

	if (task && !*task->comm)
		(void)snprintf(task->comm, sizeof(task->comm), "%s", comm);
}

/* A line is a thread's id and its name. As in trace-cmd, the list ends at a line that has no id. */
static bool parse_tasks(struct cursor *cursor, struct dat_metadata *metadata)
{
	AUTO(string) text = cursor_text(cursor, cursor_u64(cursor));

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *comm;
		uint32_t tid = (uint32_t)strtoul(line, &comm, 10);

		if (*line && comm == line)
			break;
		comm += strspn(comm, " \t");
		if (*comm && !streq(comm, "<...>"))
			add_task(metadata, tid, comm);
	}
	return true;
}

static const struct {
	const char *name;
	section_parser *parse;
} sections[N_DAT_SECTIONS] = {
	[DAT_HEADERS] = { "page format", parse_headers },
	[DAT_FTRACE_FORMATS] = { "ftrace formats", parse_ftrace_formats },
	[DAT_EVENT_FORMATS] = { "event formats", parse_event_formats },
	[DAT_SYMBOLS] = { "symbols", parse_symbols },
	[DAT_CONSTANT_TEXTS] = { "constant texts", parse_constant_texts },
	[DAT_TASKS] = { "task names", parse_tasks },
};

/* Returns the section's content, unpacked, or a negative errno. */
static int load_section(int fd, const struct dat_section *section, char **ret, uint64_t *ret_size)
{
	struct cursor file = { .fd = fd, .at = section->offset, .end = section->offset + section->size };
	uint64_t stored_size = section->is_compressed ? cursor_u32(&file) : section->size;
	uint64_t size = section->is_compressed ? cursor_u32(&file) : section->size;

	if (MAX(stored_size, size) > SECTION_MAX_BYTES)
		return -E2BIG;

	AUTO(string) content = cursor_text(&file, stored_size);

	if (file.failed)
		return -EBADMSG;
	if (section->is_compressed) {
		AUTO(string) packed = TAKE(content);

		content = must(malloc(size + 1));
		if (ZSTD_decompress(content, size, packed, stored_size) != size)
			return -EBADMSG;
	}
	*ret = TAKE(content);
	*ret_size = size;
	return 0;
}

static int read_section(int fd, const struct dat_index *index, enum dat_section_id id,
			struct dat_metadata *metadata, struct error *error)
{
	AUTO(string) content = NULL;
	uint64_t size = 0;
	int r = load_section(fd, &index->sections[id], &content, &size);
	struct cursor cursor = { .memory = content, .end = size };

	if (r == -E2BIG)
		return fail(error, r, "has over %d MiB of %s, which is more than ipid reads",
			    SECTION_MAX_BYTES >> 20, sections[id].name);
	if (r == 0 && !sections[id].parse(&cursor, metadata))
		return fail(error, -E2BIG,
			    "has too many event formats; ipid reads up to %d, with %d fields in all",
			    FORMATS_MAX, FORMAT_FIELDS_MAX);
	if (r < 0 || cursor.failed)
		return fail(error, -EBADMSG, "is damaged: its %s cannot be read", sections[id].name);
	return 0;
}

int dat_metadata_read(int fd, const struct dat_index *index, struct dat_metadata *ret, struct error *error)
{
	int r = 0;

	tep_set_loglevel(TEP_LOG_NONE);
	*ret = (struct dat_metadata){
		.formats.handle = must(tep_alloc()),
		.tasks = table_new(sizeof(uint32_t), sizeof(struct task), TASKS_MAX),
	};
	add_task(ret, 0, "<idle>");
	/* The pages cannot be read without their format. Any other section may be left out. */
	for (enum dat_section_id id = 0; r == 0 && id < N_DAT_SECTIONS; id++)
		if (index->sections[id].offset || id == DAT_HEADERS)
			r = read_section(fd, index, id, ret, error);
	return r;
}

void dat_metadata_clear(struct dat_metadata *metadata)
{
	tep_unref(metadata->formats.handle);
	free(metadata->constant_texts);
	kallsyms_free(metadata->symbols);
	table_free(metadata->tasks);
	*metadata = (struct dat_metadata){ 0 };
}

static const char *find_symbol(void *context, uint64_t address)
{
	const struct dat_metadata *metadata = context;

	return metadata->symbols ? kallsyms_find(metadata->symbols, address) : NULL;
}

/* A capture holds each task's last name, and nothing else about it. */
static bool describe_task(void *context, uint32_t tid, struct task_facts *facts)
{
	const struct dat_metadata *metadata = context;
	const struct task *task = table_find(metadata->tasks, &tid);

	if (task)
		memcpy(facts->comm, task->comm, sizeof(facts->comm));
	return task;
}

struct host dat_metadata_host(struct dat_metadata *metadata)
{
	return (struct host){ .find_symbol = find_symbol,
			      .describe_task = describe_task,
			      .address_size = metadata->long_size,
			      .context = metadata };
}
