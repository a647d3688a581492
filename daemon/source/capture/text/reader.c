// SPDX-License-Identifier: GPL-2.0-or-later
/* The text of a trace as a capture: trace-cmd report's, the kernel's or perf script's. */
#include "common/base/hash.h"
#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/progress.h"
#include "daemon/source/capture/text/survey.h"
#include "daemon/source/capture/text/window.h"

/* Lines of one kind that could not be used. */
struct bad_lines {
	uint64_t count, first_line;
};

/* Two instances may have recorded an event of a CPU. It counts once, from the one that comes first. */
struct recorder {
	uint64_t instance;
	/* Its lines, and those of the others. */
	uint64_t own, others;
};

struct trace_text {
	struct capture base;
	struct text_file *file;
	struct grammar *grammar;
	struct text_lines *lines;
	struct symbols *symbols;
	struct text_tasks *tasks;
	struct text_window *window;
	struct survey survey;
	struct event_sink sink;

	uint64_t line_number, time_ns;
	unsigned int cpu;
	bool has_frames, has_changed;
	/* For each CPU and spec. */
	struct recorder *recorders;

	struct bad_lines unreadable, maskless, repeated, placeless, ellipses;
	uint64_t reported_lost;
	/* For each CPU, the sends whose mask the printer could not read. */
	uint64_t *maskless_of;
};

static void bad_lines_add(struct bad_lines *lines, uint64_t line_number)
{
	if (lines->count++ == 0)
		lines->first_line = line_number;
}

static void add_loss(struct trace_text *text, unsigned int cpu, uint64_t count, enum loss kind,
		     enum hit_class class)
{
	text_window_add(text->window, &(struct event){ .type = EVENT_LOSS,
						       .time_ns = text->time_ns,
						       .cpu = cpu,
						       .flags = count,
						       .token = kind,
						       .detail = class });
}

static void add_unreadable(struct trace_text *text, enum hit_class class)
{
	bad_lines_add(&text->unreadable, text->line_number);
	add_loss(text, text->cpu, 1, LOSS_UNREADABLE, class);
}

/* A last line that was cut short can still fit its pattern, with a part of a CPU's number. */
static bool may_be_cut(const struct trace_text *text, const struct event *event)
{
	return text->line_number == text->survey.last_line && event->type == EVENT_WORK_QUEUE &&
	       event->target > 0 && event->target < CPUS_MAX && event->target * 10 < text->base.n_cpus;
}

/* What the table of dialects says beyond the fields. Returns false to drop the event. */
static bool finish(const struct event_spec *spec, struct event *event, char name[static 64])
{
	if (!spec->names_vector && !spec->adjust)
		return true;
	(void)snprintf(name, 64, "%.*s", (int)event->name.size, event->name.data ?: "");
	event->name = (struct bytes){ name, strlen(name) + 1 };
	return (!spec->names_vector || event_set_named_vector(event, vector_from_text(name))) &&
	       (!spec->adjust || spec->adjust(event));
}

static void add_maskless(struct trace_text *text)
{
	/* No EVENT_LOSS: the calls that were queued before it are whole, and still get their cost. */
	bad_lines_add(&text->maskless, text->line_number);
	text->maskless_of[text->cpu]++;
	text_window_skip(text->window, text->cpu);
}

static bool add_event(struct trace_text *text, const struct line *line, const struct event_spec *spec,
		      struct event *event)
{
	struct cpuset mask;
	char name[64];

	if (!text_lines_read(text->lines, line, spec, text->symbols, event) || may_be_cut(text, event))
		return false;
	if (event->mask.data && mask_is_raw(event->mask, line->body)) {
		add_maskless(text);
		return true;
	}
	if (event->mask.data) {
		if (!mask_parse(event->mask, mask_notation(event->mask) ?: text->survey.notation, &mask) ||
		    cpuset_end(&mask) > text->base.n_cpus)
			return false;
		event->mask = (struct bytes){ (const char *)mask.words,
					      howmany(text->base.n_cpus, 64U) * sizeof(uint64_t) };
	} else if ((spec->type == EVENT_QUEUE || spec->type == EVENT_SEND) &&
		   event->target >= text->base.n_cpus) {
		return false;
	}
	event_set_add(&text->base.seen, spec);
	if (finish(spec, event, name))
		text_window_add(text->window, event);
	else
		text_window_skip(text->window, event->cpu);
	return true;
}

static bool is_from_other_instance(struct trace_text *text, const struct event_spec *spec,
				   const struct line *line)
{
	uint64_t instance =
		line->instance.size ? XXH3_64bits(line->instance.data, line->instance.size) | 2 : 1;
	struct recorder *recorder =
		&text->recorders[line->cpu * n_event_specs + (size_t)(spec - event_specs)];

	recorder->instance = recorder->instance ?: instance;
	++*(recorder->instance == instance ? &recorder->own : &recorder->others);
	return recorder->instance != instance;
}

static enum context_basis basis_of(const struct line *line)
{
	if (line->form < FORM_GRAPH)
		return CONTEXT_AND_CPU_NOT_KNOWN;
	return line->has_flags ? CONTEXT_FROM_FLAGS : CONTEXT_NOT_KNOWN;
}

static void take_columns(const struct line *line, struct event *event)
{
	event->time_ns = line_time_ns(line);
	event->cpu = line->cpu;
	event->tid = line->tid;
	event->context = line->context;
	event->context_basis = basis_of(line);
}

static struct event event_of(const struct line *line, enum event_type type)
{
	struct event event = { .type = type };

	take_columns(line, &event);
	return event;
}

/* Rename events know better than the column, which may be the name that the task ended with. */
static void follow_name(struct trace_text *text, const struct line *line)
{
	if (!text_tasks_rename(text->tasks, line) || text->survey.has_renames)
		return;

	struct event rename = event_of(line, EVENT_RENAME);

	rename.name = line->comm;
	text_window_add(text->window, &rename);
}

static void take_use(struct trace_text *text, const struct line *line, const struct event_spec *spec)
{
	struct event event = event_spec_blank(spec);

	take_columns(line, &event);
	if (add_event(text, line, spec, &event))
		return;
	if (spec->field[SLOT_MASK] && after_prefix(line->body, "[FAILED TO PARSE]"))
		add_maskless(text);
	else
		add_unreadable(text, event_spec_class(spec));
}

static void count_joined_events(struct trace_text *text, const struct line *line)
{
	struct line next;

	for (const char *fields = line->body; line_find_next(fields, &next); fields = next.body)
		if (grammar_find(text->grammar, &next))
			add_unreadable(text, CLASS_SENT);
}

static void take_event(struct trace_text *text, const struct line *line)
{
	const struct event_spec *spec = grammar_find(text->grammar, line);

	/* No other event has that field. */
	if (grammar_is_cut_name(line) || (!spec && strstr(line->body, " callsite="))) {
		add_unreadable(text, CLASS_SENT);
		return;
	}
	count_joined_events(text, line);
	follow_name(text, line);
	if (spec && !survey_can_use(&text->survey, spec)) {
		bad_lines_add(&text->placeless, text->line_number);
		return;
	}
	if (spec && is_from_other_instance(text, spec, line)) {
		bad_lines_add(&text->repeated, text->line_number);
		spec = NULL;
	}
	if (!spec)
		text_window_skip(text->window, line->cpu);
	for (; spec; spec = grammar_next_use(text->grammar, spec))
		take_use(text, line, spec);
}

static void take_line(struct trace_text *text, const struct line *line)
{
	uint64_t address;

	if (line->form != FORM_NONE && line->kind != LINE_LOSS) {
		if (!survey_takes_line(&text->survey, line)) {
			if (grammar_find(text->grammar, line))
				add_unreadable(text, CLASS_SENT);
			return;
		}
		text->time_ns = line_time_ns(line);
		text->cpu = line->cpu;
	}
	switch (line->kind) {
	case LINE_EVENT:
	case LINE_NAMELESS:
		take_event(text, line);
		break;
	case LINE_STACK: {
		struct event stack = event_of(line, EVENT_STACK);

		text_window_add(text->window, &stack);
		break;
	}
	case LINE_FRAME:
	case LINE_CHAIN_FRAME:
		if (symbols_scan(text->symbols, line->body, &address)) {
			text_window_add_frame(text->window, address, line->kind == LINE_CHAIN_FRAME);
			text->has_frames = true;
		}
		break;
	case LINE_LOSS: {
		uint64_t count = MIN(line->count, RECORDS_MAX - text->reported_lost);

		text->reported_lost += count;
		add_loss(text, line->cpu, count, LOSS_OVERRUN, CLASS_SENT);
		break;
	}
	case LINE_ELLIPSIS:
		if (line->number > text->survey.first_line && line->number < text->survey.last_line) {
			bad_lines_add(&text->ellipses, line->number);
			add_loss(text, text->cpu, 1, LOSS_UNREADABLE, CLASS_SENT);
		}
		break;
	case LINE_OTHER:
		if (looks_like_event(line->body))
			add_unreadable(text, CLASS_SENT);
		break;
	default:
		break;
	}
}

static uint64_t read_events(struct capture *base)
{
	struct trace_text *text = (struct trace_text *)base;

	for (size_t i = 0; i < EVENTS_PER_READ; i++) {
		const struct line *line = text_lines_next(text->lines);

		text->has_changed = line && line->cpu >= base->n_cpus &&
				    (line->kind == LINE_LOSS || survey_takes_line(&text->survey, line));
		if (!line || text->has_changed) {
			text_window_flush(text->window);
			return UINT64_MAX;
		}
		text->line_number = line->number;
		take_line(text, line);
	}
	progress_show("Reading", text_file_position(text->file), base->file_size);
	return text_window_time_ns(text->window);
}

static const char *find_symbol(void *context, uint64_t address)
{
	return symbols_find(((struct trace_text *)context)->symbols, address);
}

static bool describe_task(void *context, uint32_t tid, struct task_facts *facts)
{
	return text_tasks_describe(((struct trace_text *)context)->tasks, tid, facts);
}

static int open_file(struct capture *base, int fd, struct error *error)
{
	struct trace_text *text = (struct trace_text *)base;
	int r;

	text->file = text_file_new(fd, base->file_size);
	text->grammar = grammar_new();
	text->lines = text_lines_new(text->file, text->grammar);
	text->symbols = symbols_new();
	text->tasks = text_tasks_new();
	if ((r = survey_take(base, text->file, text->lines, text->grammar, text->tasks, &text->survey,
			     error)) < 0)
		return r;
	(void)dialect_choose_by_events(&base->dialect);
	base->traits = (struct capture_traits){ .lacks_times = !form_has_times(text->survey.form),
						.lacks_cpu_count = !text->survey.stated_cpus,
						.may_be_of_one_cpu = text->survey.is_from_report,
						.cuts_names = text->survey.cuts_names };
	base->has_counting_clock = text->survey.form == FORM_COUNTED;
	base->has_coarse_clock = text->survey.has_coarse_clock;
	base->kernel_has_single_sends = text->survey.masks_name_queue_handler;
	base->n_cpus = text->survey.n_cpus;
	base->first_ns = text->time_ns = text->survey.first_ns;
	base->last_ns = text->survey.last_ns;
	base->is_overwritten = text->survey.missing > 0;
	base->host =
		(struct host){ .find_symbol = find_symbol, .describe_task = describe_task, .context = text };
	text->maskless_of = NEW(uint64_t, base->n_cpus);
	text->recorders = NEW(struct recorder, base->n_cpus * n_event_specs);
	text_lines_rewind(text->lines, true);
	return 0;
}

static void close_file(struct capture *base)
{
	struct trace_text *text = (struct trace_text *)base;

	text_window_free(text->window);
	text_tasks_free(text->tasks);
	symbols_free(text->symbols);
	grammar_free(text->grammar);
	text_file_free(text->file);
	text_lines_free(text->lines);
	free(text->recorders);
	free(text->maskless_of);
}

static void pass_on(void *context, const struct event *event)
{
	struct trace_text *text = context;

	if (event->type == EVENT_RENAME)
		text_tasks_follow(text->tasks, event);
	text->sink.handle(text->sink.context, event);
}

static void connect_sink(struct capture *base, struct event_sink sink)
{
	struct trace_text *text = (struct trace_text *)base;

	text->sink = sink;
	text->window =
		text_window_new(text->symbols, base->n_cpus, (struct event_sink){ pass_on, text, NULL });
}

static uint64_t count_missing(const struct capture *base, unsigned int cpu)
{
	const struct trace_text *text = (const struct trace_text *)base;
	uint64_t missing = cpu == text->survey.busiest_cpu ? text->survey.missing : 0;
	uint64_t unrepeated = 0;

	for (size_t i = cpu * n_event_specs; text->repeated.count && i < (cpu + 1) * n_event_specs; i++)
		unrepeated +=
			text->recorders[i].others - MIN(text->recorders[i].others, text->recorders[i].own);
	return missing - MIN(missing, text->reported_lost) + text->maskless_of[cpu] + unrepeated;
}

static void mention(json_object *notes, const struct bad_lines *lines, const char *what, const char *more)
{
	if (lines->count)
		json_push_text(notes, "%s: %" PRIu64 ", the first on line %" PRIu64 ".%s", what, lines->count,
			       lines->first_line, more);
}

static void add_notes(const struct trace_text *text, json_object *notes)
{
	mention(notes, &text->unreadable, "Events that cannot be read count as lost", "");
	mention(notes, &text->ellipses, "Places where lines were left out count as one lost event each", "");
	mention(notes, &text->maskless,
		"Sends to several CPUs have a raw mask or say FAILED TO PARSE, and count as lost",
		" Their calls are hits if csd:csd_queue_cpu was recorded, and IPIs only if their arrivals "
		"were too.");
	mention(notes, &text->repeated, "Events that an earlier instance has too are left out", "");
	mention(notes, &text->placeless, "Events that are of no use without their CPU are left out", "");
	if (text->base.traits.lacks_times && !text->base.has_counting_clock)
		json_push_text(notes, "The capture has no times, " NO_TIMES_MEANS);
	if (text->survey.form < FORM_COUNTED)
		json_push_text(notes, "This form does not name the senders; the kernel's file `trace` does, "
				      "with the tracer nop.");
	else if (text_window_lacked_context(text->window))
		json_push_text(notes,
			       "The capture has no context flags. A sender with no context may be a "
			       "bystander that an"
			       " interrupt landed on; %s.",
			       text->survey.is_from_perf ? "perf record -g tells"
							 : "the trace.dat or trace-cmd report -l tells");
	if (text_tasks_any_cut(text->tasks))
		json_push_text(notes, "This form cuts names to 8 bytes; trace-cmd report without -l, and the "
				      "kernel without latency-format, do not.");
	if (text->survey.is_from_perf && !text->reported_lost)
		json_push_text(notes, "perf script tells of lost events only with --show-lost-events.");
}

static int conclude(struct capture *base, json_object *notes, struct error *error)
{
	const struct trace_text *text = (struct trace_text *)base;

	if (text->has_changed || text_file_failure(text->file))
		return fail(error, -EIO, "cannot read %s: %s", base->path,
			    text->has_changed ? "it has changed meanwhile"
					      : strerror(text_file_failure(text->file)));
	EVENT_SPEC_FOREACH (spec)
		if (spec->type == EVENT_STACK && text->has_frames)
			event_set_add(&base->seen, spec);
	base->first_unreadable_line = text->unreadable.first_line;
	add_notes(text, notes);
	return 0;
}

const struct capture_form trace_text_form = {
	.size = sizeof(struct trace_text),
	.open = open_file,
	.close = close_file,
	.connect = connect_sink,
	.read = read_events,
	.count_missing = count_missing,
	.conclude = conclude,
};
