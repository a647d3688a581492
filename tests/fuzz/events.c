// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Formats and pages, through the decoder, the merge and the pipeline. The first line picks a kernel, and
 * each further line is one of:
 *
 *   CPU NS_LATER TID FLAGS EVENT [FIELD=VALUE]...   a page with that one record
 *   page CPU HEX                                    a page, byte by byte
 *   field EVENT FIELD OFFSET SIZE                   a change to the format that the decoder is given
 *   note JSON                                       the tasks of a hand-over note
 *   store                                           also commit the result, and query it
 */
#include <ctype.h>

#include "common/query/query.h"
#include "daemon/service/handover.h"
#include "daemon/source/decode/page.h"
#include "tests/fuzz/harness.h"

#define N_CPUS 4
#define PAGES_MAX 256
#define START_NS NSEC_PER_SEC
/* The record has the common fields, a word for each slot, and a text for each of the slots from SLOT_MASK on.
 */
#define SLOT_OFFSET(slot) (8 + 8 * (size_t)(slot))
#define TEXT_SIZE 48
#define TEXT_OFFSET(slot) (SLOT_OFFSET(N_SLOTS) + TEXT_SIZE * (size_t)((slot)-SLOT_MASK))
#define RECORD_SIZE TEXT_OFFSET(N_SLOTS)
#define SYMBOL_SIZE 256

static const char *const symbols[] = {
	NULL,
	"generic_smp_call_function_single_interrupt",
	"sched_ttwu_pending",
	"irq_work_queue_on",
	"delayed_work_timer_fn",
	"tick_receive_broadcast",
	"ipi_mb",
	"do_sync_core",
	"text_poke_bp_batch",
	"flush_tlb_func",
	"vmstat_update",
	"process_one_work",
};

struct cpu {
	struct stream stream;
	struct page *page;
	struct bytes pages[PAGES_MAX];
	size_t n_pages, n_read;
};

struct run {
	struct tep_handle *formats;
	struct cpu cpus[N_CPUS];
	uint64_t now_ns;
	json_object *note;
	bool stores;
	struct {
		struct tep_format_field *field, original;
	} changes[8];
	size_t n_changes;
};

static struct error error;

static const char *field_name(const struct event_spec *spec, enum slot slot)
{
	return spec->field[slot] ? spec->field[slot] + (*spec->field[slot] == '?') : NULL;
}

/* An event's id is its row in event_specs[], counted from 1. `lacks` has names between blanks. */
static struct tep_handle *make_formats(const char *lacks)
{
	struct tep_handle *formats = must(tep_alloc());

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(formats, 8);
	EVENT_SPEC_FOREACH (spec) {
		AUTO(string) padded = xasprintf(" %s ", spec->name);
		AUTO(string) text = NULL;

		if (strstr(lacks, padded))
			continue;
		append(&text,
		       "name: %s\nID: %td\nformat:\n"
		       "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		       "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		       "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
		       spec->name, spec - event_specs + 1);
		for (enum slot slot = 0; slot < N_SLOTS; slot++) {
			bool is_located = slot == SLOT_MASK || slot == SLOT_NAME;

			if (spec->field[slot])
				append(&text, "\tfield:%s %s;\toffset:%zu;\tsize:%d;\tsigned:0;\n",
				       is_located ? "__data_loc char[]" : "u64", field_name(spec, slot),
				       slot < SLOT_OLD_NAME ? SLOT_OFFSET(slot) : TEXT_OFFSET(slot),
				       is_located              ? 4
				       : slot == SLOT_OLD_NAME ? 16
							       : 8);
		}
		append(&text, "\nprint fmt: \"\"\n");
		require(tep_parse_event(formats, text, strlen(text), spec->system) == 0);
	}
	return formats;
}

static const char *find_symbol(UNUSED void *context, uint64_t address)
{
	return address / SYMBOL_SIZE < ARRAY_SIZE(symbols) ? symbols[address / SYMBOL_SIZE] : NULL;
}

static bool describe_task(UNUSED void *context, uint32_t tid, struct task_facts *facts)
{
	if (tid % 2)
		return false;
	*facts = (struct task_facts){ .pid = tid & ~3U,
				      .comm = "even",
				      .cgroup = "/system.slice/even.service" };
	return true;
}

static char *take_word(char **line)
{
	static char none[] = "";

	return strsep(line, " ") ?: none;
}

/* A number, or the start of a symbol's name. */
static uint64_t value_of(const char *word)
{
	for (size_t i = 1; isalpha((unsigned char)*word) && i < ARRAY_SIZE(symbols); i++)
		if (after_prefix(symbols[i], word))
			return i * SYMBOL_SIZE + 8;
	return strtoull(word, NULL, 0);
}

static void set_slot(char *record, enum slot slot, char *value)
{
	uint64_t number = value_of(value);

	if (slot < SLOT_MASK) {
		memcpy(record + SLOT_OFFSET(slot), &number, sizeof(number));
		return;
	}

	char *text = record + TEXT_OFFSET(slot);
	uint32_t location = TEXT_SIZE << 16 | (uint32_t)TEXT_OFFSET(slot);

	memcpy(record + SLOT_OFFSET(slot), &location, sizeof(location));
	if (slot == SLOT_NAME || slot == SLOT_OLD_NAME) {
		memcpy(text, value, strnlen(value, TEXT_SIZE));
		return;
	}
	for (size_t at = 0; value && at < TEXT_SIZE; at += sizeof(number)) {
		number = value_of(strsep(&value, ","));
		memcpy(text + at, &number, sizeof(number));
	}
}

/* Each page is an allocation of its exact size, so that ASan sees a read beyond it. */
static void add_page(struct run *run, uint64_t number, const void *bytes, size_t size)
{
	struct cpu *cpu = &run->cpus[number % N_CPUS];

	if (cpu->n_pages < PAGES_MAX)
		cpu->pages[cpu->n_pages++] = (struct bytes){ memcpy(NEW(char, size), bytes, size), size };
}

static void add_record(struct run *run, uint64_t cpu, char *line)
{
	struct {
		uint64_t time_ns;
		long commit;
		uint32_t header, length;
		char record[RECORD_SIZE];
	} page = { .commit = 8 + RECORD_SIZE, .length = 4 + RECORD_SIZE };

	page.time_ns = run->now_ns += value_of(take_word(&line)) % (UINT64_C(1) << 48);

	uint32_t tid = (uint32_t)value_of(take_word(&line));
	char flags = (char)value_of(take_word(&line));
	const struct tep_event *format = tep_find_event_by_name(run->formats, NULL, take_word(&line));

	if (!format)
		return;
	memcpy(page.record, &(uint16_t){ (uint16_t)format->id }, 2);
	page.record[2] = flags;
	memcpy(page.record + 4, &tid, sizeof(tid));
	while (line) {
		char *value = take_word(&line);
		const char *name = strsep(&value, "=");

		for (enum slot slot = 0; value && slot < N_SLOTS; slot++)
			if (streq(name, field_name(&event_specs[format->id - 1], slot)))
				set_slot(page.record, slot, value);
	}
	add_page(run, cpu, &page, sizeof(page));
}

static void change_field(struct run *run, char *line)
{
	struct tep_event *format = tep_find_event_by_name(run->formats, NULL, take_word(&line));
	struct tep_format_field *field = format ? tep_find_any_field(format, take_word(&line)) : NULL;

	if (!field || run->n_changes == ARRAY_SIZE(run->changes))
		return;
	run->changes[run->n_changes].field = field;
	run->changes[run->n_changes++].original = *field;
	field->offset = (int)value_of(take_word(&line));
	field->size = (int)value_of(take_word(&line));
}

static void read_line(struct run *run, char *line)
{
	const char *word = take_word(&line);

	if (streq(word, "page")) {
		uint64_t cpu = value_of(take_word(&line));

		if (line)
			add_page(run, cpu, line, from_hex(line));
	} else if (streq(word, "field")) {
		change_field(run, line);
	} else if (streq(word, "note")) {
		json_object_put(run->note);
		run->note = json_tokener_parse(line ?: "");
	} else if (streq(word, "store")) {
		run->stores = true;
	} else {
		add_record(run, value_of(word), line);
	}
}

static bool advance(struct stream *stream)
{
	struct cpu *cpu = (struct cpu *)stream;
	bool found = stream->has_record && page_next(cpu->page, stream);

	while (!found && cpu->n_read < cpu->n_pages)
		found = page_load(cpu->page, cpu->pages[cpu->n_read++], stream);
	if (!found)
		return false;

	struct bytes page = cpu->pages[cpu->n_read - 1];

	require(stream->record.data > page.data && stream->record.size > 0 &&
		stream->record.size < page.size);
	require(stream->record.data + stream->record.size <= page.data + page.size);
	return true;
}

/* Every hit that the analysis made comes back from a query, under printable names. */
static void store_and_ask(struct pipeline *pipeline)
{
	AUTO(string) path = scratch_path("events.db");
	AUTO(batch) batch = pipeline_take_batch(pipeline);
	AUTO(store) store = NULL;
	AUTO(db) db = NULL;
	AUTO(json) request = json_tokener_parse("{'limit': 0, 'by': ['comm', 'victim', 'cgroup', 'unit']}");
	AUTO(json) answer = NULL;
	uint64_t hits = 0;

	require(store_open(path, STORE_REPLAY, &store, &error) == 0);
	require(store_commit(store, batch, &error) == 0);
	require(db_open_reader(path, &db, &error) == 0);
	require(query_run(db, "Top", request, 0, &answer, &error) == 0);
	require_printable_json(answer);
	JSON_FOREACH (row, json_get(answer, "rows"))
		hits += json_number(row, "hits");
	require(hits == analysis_hits(pipeline_analysis(pipeline)));
}

static void play(struct run *run)
{
	static struct config *config;
	struct topology topology = { .possible = { { 0xf } },
				     .watched = { { 0xe } },
				     .isolated = { { 0xc } } };
	struct dialect dialect = { 0 };

	if (!config)
		require(config_load(NULL, false, N_CPUS, &config, &error) == 0 &&
			causes_load(NULL, &config->causes, &error) == 0);
	require(dialect_choose(run->formats, &dialect));

	AUTO(pipeline) pipeline = pipeline_new(&(struct pipeline_setup){
		.host = { .find_symbol = find_symbol, .describe_task = describe_task },
		.capabilities = &dialect.capabilities,
		.config = config,
		.topology = &topology,
		.from_capture = true,
		.start_ns = START_NS,
	});
	AUTO(decoder) decoder = decoder_new(run->formats, "0x1 : \"Function call interrupts\"\n");
	AUTO(merge) merge = merge_new(decoder);
	uint64_t end_ns = run->now_ns + 1;

	handover_restore_tasks(run->note, pipeline_analysis(pipeline));
	handover_restore_contention(run->note, pipeline);
	FOREACH (cpu, run->cpus)
		merge_add(merge, &cpu->stream);
	for (uint64_t reached_ns = 0; reached_ns < end_ns;) {
		reached_ns = merge_run(merge, end_ns, 8, pipeline_sink(pipeline));
		(void)pipeline_advance(pipeline, reached_ns);
	}
	pipeline_finish(pipeline, end_ns + NSEC_PER_USEC);
	if (run->stores)
		store_and_ask(pipeline);
	dialect_clear(&dialect);
}

static void run_script(struct tep_handle *formats, char *text)
{
	struct run run = { .formats = formats, .now_ns = START_NS };

	for (unsigned int cpu = 0; cpu < N_CPUS; cpu++) {
		run.cpus[cpu].stream = (struct stream){ .advance = advance, .cpu = cpu };
		run.cpus[cpu].page = page_new(sizeof(long));
	}
	while (text)
		read_line(&run, strsep(&text, "\n"));
	play(&run);
	while (run.n_changes-- > 0)
		*run.changes[run.n_changes].field = run.changes[run.n_changes].original;
	FOREACH (cpu, run.cpus) {
		page_free(cpu->page);
		while (cpu->n_pages > 0)
			free((void *)cpu->pages[--cpu->n_pages].data);
	}
	json_object_put(run.note);
}

#define KERNEL(name, lacks)                                                                                  \
	static void name(char *text, UNUSED size_t size)                                                     \
	{                                                                                                    \
		static struct tep_handle *formats;                                                           \
                                                                                                             \
		if (!formats)                                                                                \
			formats = make_formats(lacks);                                                       \
		run_script(formats, text);                                                                   \
	}                                                                                                    \
	struct needs_semicolon

KERNEL(with_csd, "");
KERNEL(with_callbacks, " csd_queue_cpu ");
KERNEL(with_masks, " csd_queue_cpu ipi_send_cpu ");
KERNEL(with_kprobes, " csd_queue_cpu ipi_send_cpu ipi_send_cpumask ");
KERNEL(on_arm64, " call_function_entry ");

const struct parser parsers[] = {
	{ "csd", with_csd },        { "callback", with_callbacks }, { "mask", with_masks },
	{ "kprobe", with_kprobes }, { "arm64", on_arm64 },          { 0 },
};
