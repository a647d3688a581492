// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/event.h"

#include "daemon/source/capture/text/scan.h"

/* 15 bytes, which another encoding may have made longer. */
#define COMM_MAX_BYTES 63
#define PATTERNS_MAX 2

/*
 * A blank matches any run of blanks, and a line may go on after its pattern.
 *
 *   %T target   %P task   %D flags   %X flags, in hex   %k token   %K token, a pointer   %d any number
 *   %F function   %C callsite   %M mask   %w any word
 *   %N name   %O old name   %G name, a path   %_ any short text; each as short as the rest allows
 *
 * An event that has no row here and no field in dialect.c needs no pattern.
 */
/* clang-format off */
static const struct printed {
	const char *name;
	const char *patterns[PATTERNS_MAX];
} printed[] = {
	{ "csd_queue_cpu", { "cpu=%T callsite=%C func=%F csd=%K" } },
	{ "ipi_send_cpu", { "cpu=%T callsite=%C callback=%F" } },
	{ "ipi_send_cpumask", { "cpumask=%M callsite=%C callback=%F" } },
	{ "ipi_entry", { "(%N)" } },
	{ "ipi_exit", { "(%N)" } },
	/* The second is from libtraceevent's plug-in. */
	{ "sched_switch", { "prev_comm=%O prev_pid=%d prev_prio=%d prev_state=%w ==> next_comm=%N next_pid=%P next_prio=",
			    "%O:%d [%d] %w ==> %N:%P [" } },
	{ "csd_function_entry", { "func=%F, csd=%K" } },
	{ "csd_function_exit", { "func=%F, csd=%K" } },
	{ "irq_noise", { "%N:%d start %w duration %D ns" } },
	{ "task_newtask", { "pid=%P comm=%N clone_flags=%X oom" } },
	{ "task_rename", { "pid=%P oldcomm=%_ newcomm=%N oom_score_adj=", "oldcomm=%_ newcomm=%N oom_score_adj=" } },
	{ "cgroup_attach_task", { "dst_root=%k dst_id=%d dst_level=%d dst_path=%G pid=%P comm=" } },
	{ "cgroup_notify_populated", { "root=%k id=%d level=%d path=%G val=%D" } },
	{ "workqueue_queue_work", { "work struct=%K function=%F workqueue=%_ req_cpu=%d cpu=%T" } },
	{ "workqueue_execute_start", { "work struct %K: function %F" } },
	{ "workqueue_execute_end", { "work struct %K" } },
	{ "timer_start", { "timer=%K function=%F" } },
	{ "timer_expire_entry", { "timer=%K function=%F" } },
}, no_fields = { NULL, { "" } };
/* clang-format on */

/* By the row in event_specs[]. */
struct grammar {
	const struct printed *printed[EVENT_SPECS_MAX];
	/* Of its name; 0 for a row that is not read. */
	size_t length[EVENT_SPECS_MAX];
};

static const struct printed *printed_form(const struct event_spec *spec)
{
	FOREACH (form, printed)
		if (streq(form->name, spec->name))
			return form;
	FOREACH (field, spec->field)
		if (*field)
			return NULL;
	return &no_fields;
}

struct grammar *grammar_new(void)
{
	struct grammar *grammar = NEW(struct grammar, 1);

	for (size_t i = 0; i < n_event_specs; i++)
		if ((grammar->printed[i] = printed_form(&event_specs[i])))
			grammar->length[i] = strlen(event_specs[i].name);
	return grammar;
}

void grammar_free(struct grammar *grammar)
{
	free(grammar);
}

const struct event_spec *grammar_find(const struct grammar *grammar, const struct line *line)
{
	for (size_t i = 0; line->name.size && i < n_event_specs; i++)
		if (grammar->length[i] == line->name.size &&
		    memcmp(event_specs[i].name, line->name.data, line->name.size) == 0)
			return &event_specs[i];
	return NULL;
}

static const char *scan_signed(const char *at, uint64_t *ret)
{
	const char *end = scan_decimal(at + (*at == '-'), ret);

	if (*at == '-')
		*ret = -*ret;
	return end;
}

/* The kernel hashes pointers, which keeps equal ones equal. Early in boot it hides them. */
static const char *scan_pointer(const char *at, struct event *event)
{
	if (*at != '(')
		return scan_hex(at, &event->token);
	/* A hidden one must join nothing, so it is the event's time. */
	event->token = after_prefix(at, "(nil)") || after_prefix(at, "(null)") ? 0 : event->time_ns;
	return (at = strchr(at, ')')) ? at + 1 : NULL;
}

static const char *scan_field(char conversion, const char *at, struct symbols *symbols, struct event *event)
{
	uint64_t ignored;

	switch (conversion) {
	case 'T':
		return scan_signed(at, &event->target);
	case 'P':
		return scan_decimal(at, &event->task);
	case 'D':
		return scan_decimal(at, &event->flags);
	case 'X':
		return scan_hex(at, &event->flags);
	case 'k':
		return scan_decimal(at, &event->token);
	case 'K':
		return scan_pointer(at, event);
	case 'd':
		return scan_signed(at, &ignored);
	case 'F':
		return symbols_scan(symbols, at, &event->function);
	case 'C':
		return symbols_scan(symbols, at, &event->callsite);
	case 'M':
		event->mask = (struct bytes){ at, strspn(at, "0123456789abcdef,-") };
		return event->mask.size ? at + event->mask.size : NULL;
	default:
		return at + strcspn(at, " \t");
	}
}

/* It goes one level deeper for each text in the pattern. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool match(const char *pattern, const char *at, struct symbols *symbols, struct event *event)
{
	for (; *pattern; pattern++) {
		if (*pattern == ' ' && is_blank(*at)) {
			at = skip_blanks(at);
			continue;
		}
		if (*pattern != '%') {
			if (*pattern != *at++)
				return false;
			continue;
		}

		char conversion = *++pattern;

		if (conversion != 'N' && conversion != 'O' && conversion != 'G' && conversion != '_') {
			if (!(at = scan_field(conversion, at, symbols, event)))
				return false;
			continue;
		}

		size_t limit = conversion == 'G' ? TEXT_NAME_MAX : COMM_MAX_BYTES, size = 0;

		while (at[size] != pattern[1] || !match(pattern + 1, at + size, symbols, event))
			if (!at[size] || ++size > limit)
				return false;
		if (conversion != '_')
			*(conversion == 'O' ? &event->old_name : &event->name) = (struct bytes){ at, size };
		break;
	}
	return true;
}

bool grammar_read(const struct grammar *grammar, const struct event_spec *spec, const char *fields,
		  struct symbols *symbols, struct event *event)
{
	FOREACH (pattern, grammar->printed[spec - event_specs]->patterns)
		if (*pattern && match(*pattern, fields, symbols, event))
			return true;
	return false;
}

bool looks_like_event(const char *text)
{
	if (!strchr(text, '='))
		return false;
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++) {
		const char *name = spec->probe ? NULL : strstr(text, spec->name);

		if (name && name[strlen(spec->name)] == ':')
			return true;
	}
	return strstr(text, "callsite=");
}
