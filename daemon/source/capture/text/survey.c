// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/survey.h"

#include "common/base/times.h"
#include "daemon/source/capture/progress.h"

#define LINES_NAMED 1000
/* An event that interrupts the writing of another can be a little out of order. */
#define CPU_STEP_BACK_MAX_NS (10 * NSEC_PER_MSEC)

struct surveyor {
	struct survey survey;
	struct capture *capture;
	struct text_lines *lines;
	uint64_t line_number, n_events, n_written, first_unreadable, first_encoded;
	/* The most that a target needs. A header's count overrules it. */
	unsigned int n_targets;
	/* What the header, the masks and the symbols say of the notation. */
	enum notation by_header, by_masks, by_symbols;
	bool masks_disagree;
	/* The first line whose mask can be either, and the CPUs that such masks need in each notation. */
	uint64_t first_ambiguous;
	unsigned int n_cpus_if[N_NOTATIONS];
	uint64_t first_with_both_bases;
	bool has_overrun, has_raw_lines;
	/* Of a clock that is not in seconds: the latest reading, and the lines that repeat the one before. */
	uint64_t ticks, n_same_ticks;
	struct cpu_lines {
		uint64_t count, first_ns, last_ns;
	} of[CPUS_MAX];
};

static void raise_to_mask(unsigned int *n_cpus, struct bytes text, enum notation notation)
{
	struct cpuset set;

	if (mask_parse(text, notation, &set))
		*n_cpus = MAX(*n_cpus, cpuset_end(&set));
}

static void note_mask(struct surveyor *surveyor, const struct line *line, struct bytes text)
{
	enum notation notation = mask_notation(text);

	surveyor->survey.masks_name_queue_handler |= strstr(line->body, QUEUE_HANDLER) != NULL;
	if (notation) {
		surveyor->masks_disagree |= surveyor->by_masks && surveyor->by_masks != notation;
		surveyor->by_masks = notation;
		raise_to_mask(&surveyor->n_targets, text, notation);
		return;
	}
	surveyor->first_ambiguous = surveyor->first_ambiguous ?: surveyor->line_number;
	for (notation = NOTATION_HEX; notation < N_NOTATIONS; notation++)
		raise_to_mask(&surveyor->n_cpus_if[notation], text, notation);
	/* Only the kernel prints a symbol's size, and only it has a tgid column. */
	if (strstr(line->body, "/0x") || (line->pid && !line->is_from_perf))
		surveyor->by_symbols = NOTATION_HEX;
	else if (!surveyor->by_symbols && strstr(line->body, "+0x"))
		surveyor->by_symbols = NOTATION_LIST;
}

static void note_fields(struct surveyor *surveyor, const struct line *line, const struct event_spec *spec,
			struct text_tasks *tasks)
{
	struct survey *survey = &surveyor->survey;
	bool makes_hits = event_spec_makes_hits(spec);

	survey->has_renames |= spec->type == EVENT_RENAME;
	if (!survey_can_use(survey, spec))
		return;
	if (!makes_hits)
		event_set_add(&surveyor->capture->dialect.present, spec);
	if (!makes_hits && !line->comm_may_be_cut)
		return;

	struct event event = { .type = spec->type, .tid = line->tid };

	if (!text_lines_read(surveyor->lines, line, spec, NULL, &event)) {
		if (!surveyor->first_encoded && strstr(line->body, "=3D"))
			surveyor->first_encoded = surveyor->line_number;
		if (!surveyor->first_with_both_bases && after_prefix(line->body, "cpu=0x") &&
		    strstr(line->body, " ("))
			surveyor->first_with_both_bases = surveyor->line_number;
		if (makes_hits && !surveyor->first_unreadable)
			surveyor->first_unreadable = surveyor->line_number;
		return;
	}
	event_set_add(&surveyor->capture->dialect.present, spec);
	text_tasks_complete(tasks, &event);
	if (event.mask.data && !mask_is_raw(event.mask, line->body))
		note_mask(surveyor, line, event.mask);
	else if (!event.mask.data && event.target < CPUS_MAX)
		surveyor->n_targets = MAX(surveyor->n_targets, (unsigned int)event.target + 1);
}

/* Returns false if its time runs backwards, as where a reply quotes the trace once more. */
static bool note_on_cpu(struct cpu_lines *cpu, uint64_t time_ns)
{
	bool starts_again = time_ns == cpu->first_ns && cpu->last_ns > time_ns + NSEC_PER_USEC;

	if (cpu->count++ == 0)
		cpu->first_ns = time_ns;
	cpu->last_ns = MAX(cpu->last_ns, time_ns);
	return !starts_again && time_ns + CPU_STEP_BACK_MAX_NS >= cpu->last_ns;
}

/* Returns false if time runs backwards by more than buffers that are read at once can explain. */
static bool note_event(struct surveyor *surveyor, const struct line *line)
{
	struct survey *survey = &surveyor->survey;
	uint64_t time_ns = line_time_ns(line);

	/* Without a column for the CPU, the lines of all CPUs are together. */
	bool is_in_order = note_on_cpu(&surveyor->of[line->cpu], time_ns) || line->form < FORM_GRAPH;

	surveyor->n_events++;
	if (line->form == FORM_COUNTED) {
		surveyor->n_same_ticks += line->time_ns == surveyor->ticks;
		surveyor->ticks = line->time_ns;
	}
	survey->cuts_names |= line->comm_may_be_cut;
	survey->first_line = survey->first_line ?: surveyor->line_number;
	survey->n_cpus = MAX(survey->n_cpus, line->cpu + 1);
	if (surveyor->of[line->cpu].count > surveyor->of[survey->busiest_cpu].count)
		survey->busiest_cpu = line->cpu;
	survey->first_ns = MIN(survey->first_ns, time_ns);
	survey->last_ns = MAX(survey->last_ns, time_ns);
	survey->last_line = surveyor->line_number;
	survey->is_from_perf |= line->is_from_perf && line->kind != LINE_NAMELESS;
	return is_in_order && time_ns + NSEC_PER_SEC >= survey->last_ns;
}

static void note_other(struct surveyor *surveyor, const struct line *line)
{
	struct survey *survey = &surveyor->survey;

	survey->stated_cpus = MAX(survey->stated_cpus, line->n_cpus);
	surveyor->has_raw_lines |= !surveyor->n_events && strstr(line->body, " type: ");
	if (line->kind == LINE_KERNEL_HEADER) {
		surveyor->by_header = NOTATION_HEX;
		surveyor->n_written = MIN(surveyor->n_written + MIN(line->count, RECORDS_MAX), RECORDS_MAX);
	} else if (line->kind == LINE_REPORT_HEADER) {
		surveyor->by_header = NOTATION_LIST;
		survey->is_from_report = line->n_cpus;
	} else if (line->kind == LINE_OVERRUN) {
		surveyor->has_overrun = true;
	} else if (line->kind == LINE_LOSS) {
		survey->n_cpus = MAX(survey->n_cpus, line->cpu + 1);
	} else if (line->kind == LINE_OTHER && !surveyor->first_unreadable && looks_like_event(line->body)) {
		surveyor->first_unreadable = surveyor->line_number;
	}
}

static bool has_any_event(const struct dialect *dialect)
{
	EVENT_SPEC_FOREACH (spec)
		if (dialect_has_event(dialect, spec))
			return true;
	return false;
}

static int judge(struct surveyor *surveyor, struct error *error)
{
	struct capture *capture = surveyor->capture;
	struct survey *survey = &surveyor->survey;

	if (surveyor->first_encoded)
		return fail(error, -EBADMSG,
			    "%s:%" PRIu64 ": this is a mail in quoted-printable; run: python3 -m quopri -d "
			    "<%s | ipictl top --from -",
			    capture->path, surveyor->first_encoded, capture->word);
	if (surveyor->first_with_both_bases)
		return fail(error, -EBADMSG,
			    "%s:%" PRIu64
			    ": this was printed with the trace option fields, which has no symbols; "
			    "run: echo 0 >/sys/kernel/tracing/options/fields",
			    capture->path, surveyor->first_with_both_bases);
	capture->first_unreadable_line = surveyor->first_unreadable;
	if (survey->form <= FORM_LOG && !has_any_event(&capture->dialect) && !surveyor->by_header &&
	    !surveyor->first_unreadable)
		return fail(error, -EMEDIUMTYPE,
			    "%s holds no IPI event: it is neither a trace.dat file nor the text of a trace; "
			    "record with: " RECORD_COMMAND,
			    capture->path);
	if (!has_any_event(&capture->dialect) && !surveyor->n_events && surveyor->has_raw_lines)
		return fail(error, -EBADMSG,
			    "%s was printed with the trace option raw or hex, which leaves out the events' "
			    "names; "
			    "run: echo 0 | tee /sys/kernel/tracing/options/{raw,hex}",
			    capture->path);
	if (!has_any_event(&capture->dialect))
		return capture_lacks_ipi_events(capture, error);
	if (!surveyor->masks_disagree)
		survey->notation = surveyor->by_masks ?: surveyor->by_header ?: surveyor->by_symbols;
	if (surveyor->first_ambiguous && !survey->notation)
		return fail(error, -EBADMSG,
			    "%s:%" PRIu64 ": cannot tell whether this cpumask is hex, as the kernel prints "
			    "it, or a CPU's number, as"
			    " trace-cmd does; keep the header, '# tracer: nop' or 'cpus=N', and one form in "
			    "a file",
			    capture->path, surveyor->first_ambiguous);
	survey->missing = surveyor->n_written - MIN(surveyor->n_written, surveyor->n_events);
	survey->missing = MAX(survey->missing, surveyor->has_overrun);
	survey->has_coarse_clock = surveyor->n_same_ticks * 2 > surveyor->n_events;
	survey->n_cpus =
		MAX(survey->n_cpus,
		    survey->stated_cpus ?: MAX(surveyor->n_targets, surveyor->n_cpus_if[survey->notation]));
	return 0;
}

static void note_held(struct surveyor *surveyor, const struct line *line)
{
	static const char nameless[] = "lines of a tracer";

	if (line->kind == LINE_EVENT)
		capture_note_held(surveyor->capture, line->name);
	else if (line->kind == LINE_NAMELESS && !grammar_is_cut_name(line))
		capture_note_held(surveyor->capture, (struct bytes){ nameless, strlen(nameless) });
	else if (line->kind == LINE_NAMELESS && !surveyor->first_unreadable)
		surveyor->first_unreadable = line->number;
}

/* What came before is then prose, or damage. */
static void start_again(struct surveyor *surveyor, enum line_form form)
{
	struct capture *capture = surveyor->capture;
	struct text_lines *lines = surveyor->lines;

	dialect_clear(&capture->dialect);
	while (capture->n_held > 0)
		free(capture->held[--capture->n_held]);
	memset(surveyor, 0, sizeof(*surveyor));
	surveyor->capture = capture;
	surveyor->lines = lines;
	surveyor->survey = (struct survey){ .form = form, .first_ns = UINT64_MAX };
	text_lines_rewind(lines, false);
}

int survey_take(struct capture *capture, struct text_file *file, struct text_lines *lines,
		const struct grammar *grammar, struct text_tasks *tasks, struct survey *ret,
		struct error *error)
{
	AUTO(memory) memory = NEW(struct surveyor, 1);
	struct surveyor *surveyor = memory;
	struct survey *survey = &surveyor->survey;
	int r;

	surveyor->capture = capture;
	surveyor->lines = lines;
	for (const struct line *line; (line = text_lines_next(lines));) {
		if ((surveyor->line_number = line->number) % EVENTS_PER_READ == 0)
			progress_show("Scanning", text_file_position(file), capture->file_size);
		if (line->form > survey->form && line->kind != LINE_LOSS) {
			start_again(surveyor, line->form);
			continue;
		}
		if (line->form == FORM_NONE || line->kind == LINE_LOSS || !survey_takes_line(survey, line)) {
			note_other(surveyor, line);
			continue;
		}
		if (!note_event(surveyor, line))
			return fail(error, -EBADMSG,
				    "%s:%" PRIu64
				    ": the time runs backwards; give one trace, in the order of its times",
				    capture->path, line->number);
		if (surveyor->n_events <= LINES_NAMED)
			note_held(surveyor, line);
		text_tasks_meet(tasks, line);
		for (const struct event_spec *spec = grammar_find(grammar, line); spec;
		     spec = grammar_next_use(grammar, spec))
			note_fields(surveyor, line, spec, tasks);
	}
	if (text_file_failure(file))
		return fail(error, -EIO, "cannot read %s: %s", capture->path,
			    strerror(text_file_failure(file)));
	if ((r = judge(surveyor, error)) < 0)
		return r;
	*ret = *survey;
	return 0;
}
