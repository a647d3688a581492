// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/survey.h"

#include "common/base/times.h"
#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/progress.h"

struct surveyor {
	struct survey survey;
	struct dialect *dialect;
	uint64_t line_number, n_events, n_written, first_unreadable;
	/* What the header, the masks and the symbols say of the notation. */
	enum notation by_header, by_masks, by_symbols;
	bool masks_disagree;
	/* The first line whose mask can be either, and the CPUs that such masks need in each notation. */
	uint64_t first_ambiguous;
	unsigned int n_cpus_if[N_NOTATIONS];
	uint64_t lines_of[CPUS_MAX];
};

bool ends_with_offset(const char *fields)
{
	return strchr(strrchr(fields, '=') ?: fields, '+');
}

static void raise_to_mask(unsigned int *n_cpus, struct bytes text, enum notation notation)
{
	struct cpuset set;

	if (mask_parse(text, notation, &set))
		*n_cpus = MAX(*n_cpus, cpuset_end(&set));
}

static void note_mask(struct surveyor *surveyor, const struct line *line, struct bytes text)
{
	enum notation notation = mask_notation(text);

	if (notation) {
		surveyor->masks_disagree |= surveyor->by_masks && surveyor->by_masks != notation;
		surveyor->by_masks = notation;
		raise_to_mask(&surveyor->survey.n_cpus, text, notation);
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
	if (!makes_hits && !line->comm_may_be_cut)
		return;

	struct event event = { .type = spec->type, .tid = line->tid };

	if (!grammar_read(spec, line->body, NULL, &event)) {
		if (makes_hits && !surveyor->first_unreadable)
			surveyor->first_unreadable = surveyor->line_number;
		return;
	}
	event_set_add(&surveyor->dialect->present, spec);
	text_tasks_complete(tasks, &event);
	if (spec->type == EVENT_SEND && !survey->sends_have_offsets)
		survey->sends_have_offsets = ends_with_offset(line->body);
	if (event.mask.data)
		note_mask(surveyor, line, event.mask);
	else if (event.target < CPUS_MAX)
		survey->n_cpus = MAX(survey->n_cpus, (unsigned int)event.target + 1);
}

/* Returns false if time runs backwards by more than buffers that are read at once can explain. */
static bool note_event(struct surveyor *surveyor, const struct line *line)
{
	struct survey *survey = &surveyor->survey;

	surveyor->n_events++;
	if (++surveyor->lines_of[line->cpu] > surveyor->lines_of[survey->busiest_cpu])
		survey->busiest_cpu = line->cpu;
	survey->first_ns = MIN(survey->first_ns, line->time_ns);
	survey->last_ns = MAX(survey->last_ns, line->time_ns);
	survey->last_line = surveyor->line_number;
	survey->is_from_perf |= line->is_from_perf;
	return line->time_ns + NSEC_PER_SEC >= survey->last_ns;
}

static void note_other(struct surveyor *surveyor, const struct line *line)
{
	if (line->kind == LINE_KERNEL_HEADER) {
		surveyor->by_header = NOTATION_HEX;
		surveyor->n_written = MIN(surveyor->n_written + MIN(line->count, RECORDS_MAX), RECORDS_MAX);
	} else if (line->kind == LINE_REPORT_HEADER) {
		surveyor->by_header = NOTATION_LIST;
	} else if (line->kind == LINE_OTHER && !surveyor->first_unreadable && looks_like_event(line->body)) {
		surveyor->first_unreadable = surveyor->line_number;
	}
}

static int judge(struct surveyor *surveyor, const char *path, struct error *error)
{
	struct survey *survey = &surveyor->survey;

	if (surveyor->first_unreadable && !dialect_choose_by_events(surveyor->dialect))
		return fail(error, -EBADMSG,
			    "%s:%" PRIu64
			    ": this looks like an IPI event, but none can be read; each needs one whole line,"
			    " with its task, CPU, time in seconds and fields",
			    path, surveyor->first_unreadable);
	if (surveyor->n_events == 0)
		return fail(error, -EMEDIUMTYPE,
			    "%s holds no IPI event: it is neither a trace.dat file nor the text of a trace; "
			    "record with: " RECORD_COMMAND,
			    path);
	if (!surveyor->masks_disagree)
		survey->notation = surveyor->by_masks ?: surveyor->by_header ?: surveyor->by_symbols;
	if (surveyor->first_ambiguous && !survey->notation)
		return fail(error, -EBADMSG,
			    "%s:%" PRIu64 ": cannot tell whether this cpumask is hex, as the kernel prints "
			    "it, or a CPU's number, as"
			    " trace-cmd does; keep the header, '# tracer: nop' or 'cpus=N', and one form in "
			    "a file",
			    path, surveyor->first_ambiguous);
	survey->missing = surveyor->n_written - MIN(surveyor->n_written, surveyor->n_events);
	survey->n_cpus = MAX(survey->n_cpus, surveyor->n_cpus_if[survey->notation]);
	return 0;
}

int survey_take(const char *path, struct text_file *file, uint64_t size, const struct grammar *grammar,
		struct text_tasks *tasks, struct dialect *dialect, struct survey *ret, struct error *error)
{
	AUTO(memory) memory = NEW(struct surveyor, 1);
	struct surveyor *surveyor = memory;
	struct survey *survey = &surveyor->survey;
	struct line line;
	int r;

	surveyor->dialect = dialect;
	survey->first_ns = UINT64_MAX;
	for (const char *text; (text = text_file_next(file));) {
		if (++surveyor->line_number % EVENTS_PER_READ == 0)
			progress_show("Scanning", text_file_position(file), size);
		line_parse(text, &line);
		survey->n_cpus = MAX(survey->n_cpus, MAX(line.n_cpus, line.cpu + 1));
		if (line.kind != LINE_EVENT && line.kind != LINE_STACK) {
			note_other(surveyor, &line);
			continue;
		}
		if (!note_event(surveyor, &line))
			return fail(error, -EBADMSG,
				    "%s:%" PRIu64
				    ": the time runs backwards; give one trace, in the order of its times",
				    path, surveyor->line_number);
		text_tasks_meet(tasks, &line);
		for (const struct event_spec *spec = grammar_find(grammar, &line); spec;
		     spec = grammar_next_use(grammar, spec))
			note_fields(surveyor, &line, spec, tasks);
	}
	if (text_file_failure(file))
		return fail(error, -EIO, "cannot read %s: %s", path, strerror(text_file_failure(file)));
	if ((r = judge(surveyor, path, error)) < 0)
		return r;
	*ret = *survey;
	return 0;
}
