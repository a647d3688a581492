// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/lines.h"

#include "daemon/source/capture/text/scan.h"

#define PIECES_MAX 8
#define JOINED_MAX_BYTES 2048
/* Of the longest lines, to see whether they are whole. */
#define TRIES_MAX 64

/* How the pieces of a line can belong together. */
enum joint {
	/* At the edge a line goes on in the middle of a word. */
	JOINT_AT_EDGE,
	/* A task's name can hold a newline. */
	JOINT_NEWLINE,
	JOINT_BLANK,
	N_JOINTS,
};

/* What one reading learns of the whole text. */
struct text_shape {
	/* Of the longest event's line. */
	size_t width;
	/* A line of that length is not whole, so the text was cut or wrapped there. */
	bool has_edge;
	bool is_wrapped, sends_have_offsets;
};

struct piece {
	/* NULL at the end of the file. */
	char *text;
	size_t length;
	struct line line;
};

struct text_lines {
	struct text_file *file;
	const struct grammar *grammar;
	struct text_shape shape;
	bool is_learning;
	size_t tries;
	uint64_t number;
	/* The file's next line that is not blank. */
	struct piece ahead;
	struct line line;
	/* Of the last piece of `line`. */
	size_t last_length;
	char joined[N_JOINTS][JOINED_MAX_BYTES], parsed[JOINED_MAX_BYTES];
};

struct text_lines *text_lines_new(struct text_file *file, const struct grammar *grammar)
{
	struct text_lines *lines = NEW(struct text_lines, 1);

	lines->file = file;
	lines->grammar = grammar;
	text_lines_rewind(lines, false);
	return lines;
}

void text_lines_free(struct text_lines *lines)
{
	free(lines);
}

static void look_ahead(struct text_lines *lines)
{
	struct piece *ahead = &lines->ahead;

	do {
		lines->number++;
		ahead->text = text_file_next(lines->file);
	} while (ahead->text && text_file_line_is_blank(lines->file));
	if (!ahead->text)
		return;
	ahead->length = text_file_length(lines->file);
	line_parse(ahead->text, &ahead->line);
	ahead->line.number = lines->number;
}

void text_lines_rewind(struct text_lines *lines, bool has_read_all)
{
	lines->is_learning = !has_read_all;
	lines->number = 0;
	text_file_rewind(lines->file);
	look_ahead(lines);
}

static bool is_at_edge(const struct text_lines *lines, size_t length)
{
	return (lines->shape.has_edge || lines->is_learning) && length >= lines->shape.width;
}

static const char *last_value(const char *fields)
{
	return strrchr(fields, '=') ? strrchr(fields, '=') + 1 : fields;
}

/* No other function starts as the queue's handler does. */
static bool ends_in_queue_handler(const char *fields)
{
	return after_prefix(last_value(fields), "generic_smp") &&
	       after_prefix(QUEUE_HANDLER, last_value(fields));
}

/* For a last field that reaches the end of its line, and does not show that it is whole. */
static bool may_be_cut(const struct text_lines *lines, const struct event *event, const char *fields)
{
	const char *last = last_value(fields);

	if (event->type == EVENT_SEND && !is_digit(*last) &&
	    (lines->shape.sends_have_offsets || after_prefix(QUEUE_HANDLER, last)))
		return true;
	return !lines->is_learning && !lines->shape.is_wrapped && is_at_edge(lines, lines->last_length);
}

bool text_lines_read(struct text_lines *lines, const struct line *line, const struct event_spec *spec,
		     struct symbols *symbols, struct event *event)
{
	enum reading reading = grammar_read(spec, line->body, symbols, event);

	if (lines->is_learning && reading == READ_WHOLE && spec->type == EVENT_SEND && !spec->names_vector)
		lines->shape.sends_have_offsets =
			lines->shape.sends_have_offsets || ends_with_offset(line->body);
	if (reading == READ_TO_THE_END && spec->type == EVENT_SEND && ends_in_queue_handler(line->body)) {
		event->vector = VECTOR_CALL;
		return true;
	}
	return reading == READ_WHOLE || (reading == READ_TO_THE_END && !may_be_cut(lines, event, line->body));
}

/* An event that ipid does not read is whole, as is a line of another tracer. */
static bool is_whole(struct text_lines *lines, const struct line *line)
{
	if (line->form == FORM_NONE || grammar_is_cut_name(line))
		return false;
	for (const struct event_spec *spec = grammar_find(lines->grammar, line); spec;
	     spec = grammar_next_use(lines->grammar, spec))
		if (!text_lines_read(lines, line, spec, NULL, &(struct event){ .type = spec->type }))
			return false;
	return true;
}

/* A wrapped line's rest can look like a frame, or like an event with no columns. */
static bool can_go_on(const struct text_lines *lines, bool lacks_something, bool lacks_name)
{
	const struct line *next = &lines->ahead.line;

	if (!lines->ahead.text || next->form > FORM_BARE)
		return false;
	if (next->form == FORM_BARE)
		return lacks_name;
	return next->kind == LINE_OTHER ||
	       (lacks_something && (next->kind == LINE_FRAME || next->kind == LINE_CHAIN_FRAME));
}

static void add_piece(struct text_lines *lines, bool is_quoted)
{
	const char *piece = is_quoted ? line_unquote(lines->ahead.text) : lines->ahead.text;
	const char *const joints[N_JOINTS] = { is_at_edge(lines, lines->last_length) ? "" : " ", "\n", " " };

	for (enum joint joint = 0; joint < N_JOINTS; joint++) {
		size_t length = strlen(lines->joined[joint]);

		(void)snprintf(lines->joined[joint] + length, JOINED_MAX_BYTES - length, "%s%s",
			       joints[joint], piece);
	}
	lines->last_length = lines->ahead.length;
	look_ahead(lines);
}

/* Makes that the latest line. `spec` is that of its first piece, or NULL. */
static bool try_joint(struct text_lines *lines, enum joint joint, const struct event_spec *spec)
{
	uint64_t number = lines->line.number;

	line_parse(memcpy(lines->parsed, lines->joined[joint], strlen(lines->joined[joint]) + 1),
		   &lines->line);
	lines->line.number = number;
	/* A wrong joint can spoil the name, so that the line seems to be another tracer's. */
	return lines->line.kind != LINE_NAMELESS &&
	       (!spec || spec == grammar_find(lines->grammar, &lines->line)) && is_whole(lines, &lines->line);
}

/* In a text that is not wrapped, only a name's newline ends a line early. */
static bool try_joints(struct text_lines *lines, const struct event_spec *spec)
{
	if (!lines->shape.is_wrapped && spec && (spec->field[SLOT_NAME] || spec->field[SLOT_TASK]) &&
	    try_joint(lines, JOINT_NEWLINE, spec))
		return true;
	if (!try_joint(lines, JOINT_AT_EDGE, spec) && !try_joint(lines, JOINT_BLANK, spec))
		return false;
	lines->shape.is_wrapped |= lines->is_learning;
	return true;
}

static void join(struct text_lines *lines, const struct piece *head)
{
	const struct event_spec *spec = grammar_find(lines->grammar, &head->line);
	bool was_whole = is_whole(lines, &lines->line), is_done = was_whole, has_joined = false;
	bool lacks_name = !was_whole && lines->line.kind != LINE_EVENT;
	bool is_quoted = line_unquote(head->text) != head->text;
	bool knows_edge = !lines->is_learning && lines->shape.is_wrapped;

	for (size_t count = 1; count < PIECES_MAX && can_go_on(lines, !is_done, lacks_name && count == 1) &&
			       (!is_done || (knows_edge && is_at_edge(lines, lines->last_length)));
	     count++) {
		if (!has_joined)
			FOREACH (joined, lines->joined)
				(void)snprintf(*joined, JOINED_MAX_BYTES, "%s", head->text);
		has_joined = true;
		add_piece(lines, is_quoted);
		is_done = try_joints(lines, spec);
	}
	if (has_joined && !is_done)
		(void)try_joint(lines, JOINT_BLANK, spec);
}

static bool has_only_ascii(const char *text)
{
	while (*text && (unsigned char)*text < 0x80)
		text++;
	return !*text;
}

/* A terminal counts characters, so a line with others can be longer than its edge. */
static void learn_width(struct text_lines *lines, const struct piece *head)
{
	if (head->length > lines->shape.width && has_only_ascii(head->text)) {
		lines->shape.width = head->length;
		lines->shape.has_edge = false;
		lines->tries = 0;
	}
	if (!lines->shape.has_edge && (lines->tries++ < TRIES_MAX || can_go_on(lines, true, true)))
		lines->shape.has_edge = !is_whole(lines, &head->line);
}

const struct line *text_lines_next(struct text_lines *lines)
{
	struct piece head = lines->ahead;

	if (!head.text)
		return NULL;
	lines->line = head.line;
	lines->last_length = head.length;
	look_ahead(lines);
	if (head.line.form == FORM_NONE)
		return &lines->line;
	if (lines->is_learning && head.length >= lines->shape.width)
		learn_width(lines, &head);
	if (head.length < JOINED_MAX_BYTES / 2 && head.line.kind != LINE_STACK &&
	    can_go_on(lines, true, true))
		join(lines, &head);
	return &lines->line;
}
