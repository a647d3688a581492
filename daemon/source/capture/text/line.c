// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An event's line is one of
 *
 *   [INSTANCE:] COMM-TID [(PID)] [CPU] [FLAGS] TIME: NAME: FIELDS     the kernel, trace-cmd report
 *   [INSTANCE:] COMM-TID CPUFLAGS TIME: NAME: FIELDS                  trace-cmd report -l
 *   COMM [PID/]TID [CPU] TIME: [PERIOD] SYSTEM:NAME: FIELDS           perf script
 *   COMM-TID CPUFLAGS TIMEus : NAME: FIELDS                           the kernel's latency-format
 *   [TIME |] CPU) ... | / * NAME: FIELDS * /                          function_graph
 *   [[TIME]] NAME: FIELDS                                             tp_printk, or no columns at all
 *
 * COMM can hold anything, but is too short to hold all that follows it. So the time is found first, and
 * the columns are read backwards from there.
 */
#include "daemon/source/capture/text/line.h"

#include "common/base/cpuset.h"
#include "common/base/times.h"
#include "daemon/source/capture/capture_form.h"
#include "daemon/source/capture/text/scan.h"

#define COMM_WIDTH 15
#define NARROW_COMM_WIDTH 8
#define FLAGS_MAX 8
#define DIGITS_MAX 18
#define QUOTE_INDENT_MAX 4

/* What is left of a line, read from its end. */
struct rest {
	const char *start, *end;
};

static inline void drop_blanks(struct rest *rest)
{
	const char *start = rest->start, *end = rest->end;

	while (end > start && is_blank(end[-1]))
		end--;
	rest->end = end;
}

static bool drop(struct rest *rest, char c)
{
	bool found = rest->end > rest->start && rest->end[-1] == c;

	rest->end -= found;
	return found;
}

/* Returns the number of digits. */
static inline size_t drop_number(struct rest *rest, uint64_t *ret)
{
	const char *end = rest->end, *at = end, *limit = end - MIN(end - rest->start, DIGITS_MAX);
	uint64_t value = 0;

	for (uint64_t unit = 1, digit; at > limit && (digit = (uint64_t)at[-1] - '0') <= 9; unit *= 10, at--)
		value += unit * digit;
	rest->end = at;
	*ret = value;
	return (size_t)(end - at);
}

/* latency-format counts from the first event, and marks a long pause before the next. */
static bool drop_latency(struct rest *rest, struct line *line)
{
	uint64_t usec;

	if (rest->end > rest->start && strchr(" +!#*@$", rest->end[-1]))
		rest->end--;
	if (!drop(rest, 's') || !drop(rest, 'u') || !drop_number(rest, &usec) ||
	    usec >= TIME_MAX_NS / NSEC_PER_USEC)
		return false;
	/* A time of 0 would mean none. */
	line->time_ns = MAX(usec * NSEC_PER_USEC, 1);
	return true;
}

static enum line_form drop_time(struct rest *rest, struct line *line)
{
	uint64_t seconds, fraction;
	size_t digits = drop_number(rest, &fraction);

	if (digits == 0)
		return drop_latency(rest, line) ? FORM_COLUMNS : FORM_NONE;
	if (!drop(rest, '.')) {
		line->time_ns = fraction;
		return rest->end > rest->start && is_blank(rest->end[-1]) ? FORM_COUNTED : FORM_NONE;
	}
	if (digits < 6 || digits > 9 || !drop_number(rest, &seconds) || seconds >= TIME_MAX_NS / NSEC_PER_SEC)
		return FORM_NONE;
	for (; digits < 9; digits++)
		fraction *= 10;
	line->time_ns = seconds * NSEC_PER_SEC + fraction;
	return FORM_COLUMNS;
}

/* The context's place among the flags differs between kernels, but no other flag uses its letters. */
static enum context context_in(const char *flag, const char *end)
{
	for (; flag < end; flag++)
		switch (*flag) {
		case 'z':
		case 'Z':
			return CONTEXT_NMI;
		case 'h':
		case 'H':
			return CONTEXT_HARDIRQ;
		case 's':
			return CONTEXT_SOFTIRQ;
		default:
			break;
		}
	return CONTEXT_TASK;
}

static bool drop_cpu_and_flags(struct rest *rest, struct line *line, size_t *comm_width)
{
	uint64_t cpu;

	drop_blanks(rest);

	const char *end = rest->end;

	while (rest->end > rest->start && rest->end[-1] != ']' && !is_blank(rest->end[-1]))
		rest->end--;

	const char *flags = scan_decimal(rest->end, &cpu) ?: rest->end;
	bool is_narrow = flags > rest->end && flags < end;

	if (rest->end < end && (end - flags < 3 || end - flags > FLAGS_MAX))
		return false;
	line->has_flags = rest->end < end;
	line->context = context_in(flags, end);
	drop_blanks(rest);
	if (!is_narrow && !(drop(rest, ']') && drop_number(rest, &cpu) && drop(rest, '[')))
		return false;
	*comm_width = is_narrow ? NARROW_COMM_WIDTH : COMM_WIDTH;
	line->cpu = (unsigned int)cpu;
	return cpu < CPUS_MAX;
}

static bool drop_ids(struct rest *rest, struct line *line)
{
	uint64_t tid, pid = 0;

	drop_blanks(rest);
	if (drop(rest, ')')) {
		(void)drop_number(rest, &pid);
		while (drop(rest, '-') || drop(rest, ' '))
			continue;
		if (!drop(rest, '('))
			return false;
		drop_blanks(rest);
	}
	if (!drop_number(rest, &tid) || tid > INT32_MAX)
		return false;
	if (line->is_from_perf) {
		if (drop(rest, '-'))
			tid = TID_UNKNOWN;
		if (drop(rest, '/') && drop_number(rest, &pid) && drop(rest, '-'))
			pid = 0;
		drop_blanks(rest);
	} else if (!drop(rest, '-')) {
		return false;
	}
	line->tid = (uint32_t)tid;
	line->pid = (uint32_t)pid;
	return pid <= INT32_MAX;
}

/* A name can hold ": " too, so only what is too long for a name has an instance before it. */
static void take_comm(struct rest rest, size_t width, struct line *line)
{
	size_t length = (size_t)(rest.end - rest.start);
	const char *colon = length > width ? memmem(rest.start, length, ": ", 2) : NULL;

	line->instance = (struct bytes){ rest.start, colon ? (size_t)(colon - rest.start) : 0 };
	/* That is some log's prefix. */
	if (memchr(line->instance.data, ' ', line->instance.size))
		line->instance.size = 0;
	if (colon)
		rest.start = colon + 1;
	if (rest.end - rest.start > COMM_WIDTH + 1)
		rest.start = rest.end - (colon || width == COMM_WIDTH ? COMM_WIDTH + 1 : width);
	while (rest.start < rest.end && is_blank(*rest.start))
		rest.start++;
	line->comm = (struct bytes){ rest.start, (size_t)(rest.end - rest.start) };
	line->comm_may_be_cut = width == NARROW_COMM_WIDTH && line->comm.size == width;
	if ((line->comm.size == 5 && after_prefix(rest.start, "<...>")) ||
	    (line->is_from_perf && rest.start[0] == ':' && (is_digit(rest.start[1]) || rest.start[1] == '-')))
		line->comm.size = 0;
}

/* Some events have no name: a function of the function tracer, say. */
static enum line_kind take_name(const char *at, struct line *line)
{
	uint64_t period;
	const char *name = skip_blanks(at), *after;

	/* trace-cmd report --ts-diff */
	if (name[0] == '(' && (name[1] == '+' || name[1] == '-') && (after = strchr(name, ')')))
		name = skip_blanks(after + 1);
	if ((after = scan_decimal(name, &period)) && (is_blank(*after) || !*after))
		name = skip_blanks(after);
	line->body = name;
	if (*name == '<' && after_prefix(name, "<stack trace"))
		return LINE_STACK;
	if (*name == 'P' && (after = after_prefix(name, "PERF_RECORD_LOST"))) {
		line->is_from_perf = true;
		if (!scan_decimal(strpbrk(after, "0123456789"), &line->count))
			line->count = 0;
		return LINE_LOSS;
	}
	line->is_from_perf = false;
	/* perf puts the system's name first. */
	while (at = name + strcspn(name, ": \t"), *at == ':' && at[1] && !is_blank(at[1])) {
		line->is_from_perf = true;
		name = at + 1;
	}
	at += *at == ':';
	if (at == name || at[-1] != ':')
		return LINE_NAMELESS;
	line->name = (struct bytes){ name, (size_t)(at - 1 - name) };
	line->body = skip_blanks(at);
	return *line->body == '<' && after_prefix(line->body, "<stack trace") ? LINE_STACK : LINE_EVENT;
}

/* perf's line has no sign of its own if its name is cut. */
static void take_task(struct rest rest, size_t width, struct line *line)
{
	struct rest before = rest;

	if (!drop_ids(&rest, line)) {
		rest = before;
		line->is_from_perf = line->kind == LINE_NAMELESS || line->is_from_perf;
		if (!line->is_from_perf || !drop_ids(&rest, line)) {
			line->tid = TID_UNKNOWN;
			line->pid = 0;
			return;
		}
	}
	take_comm(rest, width, line);
}

static bool parse_columns(const char *text, struct line *line)
{
	for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
		struct rest rest = { text, colon };
		size_t width;

		if ((is_blank(colon[1]) || !colon[1]) && (line->form = drop_time(&rest, line)) &&
		    drop_cpu_and_flags(&rest, line, &width)) {
			line->kind = take_name(colon + 1, line);
			take_task(rest, width, line);
			/* Anything at all could be a task's name with such columns after it. */
			if (line->tid != TID_UNKNOWN || (width == COMM_WIDTH && line->form == FORM_COLUMNS))
				return true;
		}
	}
	*line = (struct line){ .body = text };
	return false;
}

/* The time that `text` starts with, and ends at one of `ends`. */
static bool take_leading_time(const char *text, const char *ends, struct line *line)
{
	struct rest rest = { text, text + strcspn(text, ends) };

	drop_blanks(&rest);
	return drop_time(&rest, line) == FORM_COLUMNS && skip_blanks(text) == rest.end;
}

static bool take_bare_name(const char *at, enum line_form form, struct line *line)
{
	size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_");

	/* Any prose has a word and a colon. */
	if (at[length] != ':' || !is_blank(at[length + 1]) || !memchr(at, '_', length))
		return false;
	line->kind = LINE_EVENT;
	line->form = form;
	line->tid = TID_UNKNOWN;
	line->name = (struct bytes){ at, length };
	line->body = skip_blanks(at + length + 1);
	return true;
}

static bool parse_graph(char *text, struct line *line)
{
	char *comment = strstr(text, "/* ");
	bool is_timed = comment && take_leading_time(text, "|", line);
	uint64_t cpu;
	const char *after =
		comment ? scan_decimal(skip_blanks(is_timed ? text + strcspn(text, "|") + 1 : text), &cpu)
			: NULL;

	if (!after || *after != ')' || cpu >= CPUS_MAX ||
	    !take_bare_name(comment + 3, is_timed ? FORM_TIMED_GRAPH : FORM_GRAPH, line))
		return false;
	line->cpu = (unsigned int)cpu;
	if ((comment = strstr(comment, " */")))
		*comment = '\0';
	return true;
}

/* dmesg can have the caller's id after the time, and a log file has its own date and "kernel:" first. */
static bool parse_log(const char *text, struct line *line)
{
	const char *logged = strstr(text, " kernel: "), *at = logged ? logged + strlen(" kernel: ") : text;
	bool is_timed = *at == '[' && take_leading_time(at + 1, "]", line);

	while (*at == '[' && strchr(at, ']'))
		at = skip_blanks(strchr(at, ']') + 1);
	return take_bare_name(at, is_timed ? FORM_LOG : FORM_BARE, line);
}

/* "=> symbol", or perf's "ffffffff81000000 symbol+0x1 ([kernel.kallsyms])". */
static enum line_kind parse_frame(const char *text, struct line *line)
{
	uint64_t address;
	const char *after = scan_hex(text, &address);

	if (text[0] == '=' && text[1] == '>') {
		line->body = skip_blanks(text + 2);
		return LINE_FRAME;
	}
	if (!after || !is_blank(*after) || (address >> 56 != 0xff && !strstr(after, "([kernel.kallsyms])")))
		return LINE_OTHER;
	line->body = skip_blanks(after);
	return LINE_CHAIN_FRAME;
}

/* "CPU:2 [LOST 118 EVENTS]" and "CPU:2 [118 EVENTS DROPPED]", each also without its number. */
static enum line_kind parse_loss(const char *text, struct line *line)
{
	const char *at = strstr(text, "CPU:");
	uint64_t cpu;

	if (!at || !(at = scan_decimal(at + 4, &cpu)) || *(at = skip_blanks(at)) != '[' ||
	    !(strstr(at, "LOST") || strstr(at, "EVENTS")))
		return LINE_OTHER;
	line->cpu = cpu < CPUS_MAX ? (unsigned int)cpu : 0;
	if (!scan_decimal(strpbrk(at, "0123456789"), &line->count))
		line->count = 0;
	return LINE_LOSS;
}

/* "KEPT/WRITTEN", and later "#P:CPUS". */
static bool take_kernel_counts(const char *at, struct line *line)
{
	uint64_t kept, written, n_cpus;

	if (!at || !(at = scan_decimal(skip_blanks(at), &kept)) || *at != '/' ||
	    !(at = scan_decimal(at + 1, &written)))
		return false;
	line->count = MAX(kept, written);
	if ((at = strstr(at, "#P:")) && scan_decimal(at + strlen("#P:"), &n_cpus) && n_cpus <= CPUS_MAX)
		line->n_cpus = (unsigned int)n_cpus;
	return true;
}

static enum line_kind parse_header(const char *text, struct line *line)
{
	const char *at = after_prefix(text, "# latency:") ? strstr(text, ", #") : NULL;
	uint64_t n_cpus;

	at = at ? at + strlen(", #") : after_prefix(text, "# entries-in-buffer/entries-written:");
	if (take_kernel_counts(at, line) || after_prefix(text, "# tracer:"))
		return LINE_KERNEL_HEADER;
	if (!(at = scan_decimal(after_prefix(text, "cpus="), &n_cpus)) || *skip_blanks(at) ||
	    n_cpus > CPUS_MAX)
		return LINE_OTHER;
	line->n_cpus = (unsigned int)n_cpus;
	return LINE_REPORT_HEADER;
}

/* Such as "...", "[...]" and "<snip>"; and "--", which grep puts between its groups. */
static enum line_kind parse_gap(const char *text)
{
	static const char *const marks[] = { "..", "\u2026", "snip", "SNIP", "--" };
	const char *inside = text + strspn(text, "[<({ ");

	if (strstr(text, "##### CPU ") && strstr(text, " buffer started"))
		return LINE_OVERRUN;
	FOREACH (mark, marks) {
		const char *rest = after_prefix(inside, *mark);

		if (rest && !rest[strspn(rest, "]>)} \t.")])
			return LINE_ELLIPSIS;
	}
	return LINE_OTHER;
}

/* A task's name is padded, and so seldom starts this early. */
char *line_unquote(char *text)
{
	size_t indent = (size_t)(skip_blanks(text) - text);

	if (text[indent] != '>' || indent > QUOTE_INDENT_MAX)
		return text;
	for (text += indent; *text == '>';)
		text += text[1] == ' ' ? 2 : 1;
	return text;
}

/* Past "40:", "40-" or "FILE:40:" from grep -n, or the number and tab of cat -n; or NULL. */
static char *after_line_number(char *text)
{
	size_t word = is_blank(*text) ? 0 : strcspn(text, ": \t");
	char *number = word && text[word] == ':' && is_digit(text[word + 1]) && !is_digit(*text)
			       ? text + word + 1
			       : text;
	char *digits = number + strspn(number, " "), *end = digits + strspn(digits, "0123456789");
	bool is_grep = digits == number && (*end == ':' || (*end == '-' && number == text));

	return end > digits && (is_grep || *end == '\t') ? end + 1 : NULL;
}

static void parse_unquoted(char *text, struct line *line)
{
	*line = (struct line){ .body = text };
	if (!parse_columns(text, line) && !(line->kind = parse_frame(text, line)) &&
	    !parse_graph(text, line) && !parse_log(text, line))
		line->kind = parse_loss(text, line) ?: parse_header(text, line) ?: parse_gap(text);
}

static void parse_unnumbered(char *text, struct line *line)
{
	text = line_unquote(text);
	parse_unquoted(text + (skip_blanks(text) - text), line);
}

void line_parse(char *text, struct line *line)
{
	char *start = text + (skip_blanks(text) - text);

	/* Most lines start with a padded name, and so have neither a quote's mark nor a number. */
	if (start > text && *start != '>' && !is_digit(*start)) {
		parse_unquoted(start, line);
		return;
	}

	char *unnumbered = after_line_number(line_unquote(text));

	/* If it leaves no task, the number was a task's name. */
	if (unnumbered) {
		parse_unnumbered(unnumbered, line);
		if (line->kind != LINE_OTHER && (line->form < FORM_COUNTED || line->tid != TID_UNKNOWN))
			return;
	}
	parse_unnumbered(text, line);
}

bool line_find_next(const char *fields, struct line *ret)
{
	if (!strchr(fields, ':'))
		return false;
	*ret = (struct line){ 0 };
	return parse_columns(fields, ret);
}

bool line_has_columns(const char *text)
{
	for (const char *at = text; (at = strstr(at, " [")); at++) {
		const char *id = at;
		size_t digits = strspn(at + 2, "0123456789");

		while (id > text && is_blank(*id))
			id--;
		if (is_digit(*id) && digits >= 3 && digits <= 4 && at[2 + digits] == ']')
			return true;
	}
	return false;
}
