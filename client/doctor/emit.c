// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/emit.h"

#include <strings.h>

#include "client/doctor/boot_line.h"
#include "client/doctor/doctor.h"

#define COMMENT_WIDTH 100

static bool has_parameter(json_object *fix)
{
	return json_text(fix, "parameter");
}

static const struct emit_format emit_cmdline = { .name = "cmdline", .can_make = has_parameter };

int emit_format_find(const char *name, const struct emit_format **ret, struct error *error)
{
	static const struct emit_format *const formats[] = { &emit_sh, &emit_systemd, &emit_tuned,
							     &emit_cmdline };

	FOREACH (format, formats)
		if (strcasecmp((*format)->name, name) == 0) {
			*ret = *format;
			return 0;
		}
	return fail(error, -EINVAL, "there is no format '%.60s'; choose sh, systemd, tuned or cmdline", name);
}

/* `text` has no line break. No line ends with a backslash, after which a unit file could go on. */
static void print_comment(FILE *out, const char *text)
{
	size_t column = 0;
	char last = ' ';

	for (; *text; text += strspn(text, " ")) {
		size_t length = doctor_word_length(text);

		if (column && column + 1 + length > COMMENT_WIDTH && last != '\\') {
			(void)fputc('\n', out);
			column = 0;
		}
		column += (size_t)fprintf(out, "%s %.*s", column ? "" : "#", (int)length, text);
		text += length;
		last = text[-1];
	}
	(void)fputs(last == '\\' ? ".\n" : "\n", out);
}

static json_object *fixes_of(const struct emission *emission, json_object *row)
{
	return json_get(emission->fixes, json_text(row, "check"));
}

static bool is_wanted(const struct emission *emission, json_object *row)
{
	return emission->with_risky || !json_flag(row, "risky");
}

static bool is_step(const struct emit_format *format, json_object *fix)
{
	return fix_type(fix) != FIX_BOOT && fix_type(fix) != FIX_BY_HAND &&
	       (!format->can_make || format->can_make(fix));
}

static json_object *read_boot_line(const struct emission *emission)
{
	struct finding reading = { 0 };
	json_object *line = boot_line_read(emission->host, &reading);

	finding_clear(&reading);
	return line;
}

/* Whether the machine booted with the fix's parameter, and has the problem all the same. */
static bool is_undone_after_boot(const struct emission *emission, json_object *fix)
{
	AUTO(json) line = read_boot_line(emission);
	AUTO(string) name = xstrdup(json_text(fix, "parameter"));
	char *value = name;

	strsep(&value, "=");
	return streq(json_text(line, name), value);
}

/* Why the file does not mend a problem, or all of it; or NULL. */
static const char *why_left_out(const struct emit_format *format, const struct emission *emission,
				json_object *row)
{
	bool needs_boot = false;

	if (!json_length(fixes_of(emission, row)))
		return "it has to be mended by hand";
	if (!is_wanted(emission, row))
		return "the fix is risky, and --risky asks for it";
	JSON_FOREACH (fix, fixes_of(emission, row)) {
		if (fix_type(fix) == FIX_BY_HAND)
			return "some or all of it has to be mended by hand";
		if (fix_type(fix) != FIX_BOOT && !is_step(format, fix))
			return "this format cannot make all of the fix, and --emit systemd can";
		if (!format->write && fix_type(fix) != FIX_BOOT && is_undone_after_boot(emission, fix))
			return "the boot line has the fix already, but something undoes it later; try --emit "
			       "systemd";
		needs_boot |= fix_type(fix) == FIX_BOOT;
	}
	return needs_boot && format->write && !format->boot_line ? "it needs the boot line of --emit cmdline"
								 : NULL;
}

/* `is_needed` tells whether it has a fix that only a boot can make. */
static char *merge_boot_line(const struct emission *emission, json_object *problems, bool *is_needed)
{
	AUTO(json) line = read_boot_line(emission);

	JSON_FOREACH (row, problems)
		JSON_FOREACH (fix, is_wanted(emission, row) ? fixes_of(emission, row) : NULL) {
			if (has_parameter(fix))
				boot_line_merge(emission->host, line, json_text(fix, "parameter"));
			*is_needed |= fix_type(fix) == FIX_BOOT;
		}
	return boot_line_format(line);
}

static void introduce_problem(const struct emit_format *format, const struct emission *emission,
			      json_object *row)
{
	AUTO(string) saving = doctor_describe_saving(emission->answer, row);
	AUTO(string) found = xasprintf("%s: %s", json_text(row, "check"), json_text(row, "detail"));
	AUTO(string) fix =
		xasprintf("%s: %s", json_flag(row, "risky") ? "RISKY fix" : "Fix", json_text(row, "remedy"));
	const char *reason = why_left_out(format, emission, row);

	(void)fputc('\n', emission->out);
	print_comment(emission->out, found);
	print_comment(emission->out, fix);
	if (saving)
		(void)fprintf(emission->out, "# It would have saved %s.\n", saving);
	if (reason)
		(void)fprintf(emission->out, "# Left out: %s.\n", reason);
}

static json_object *list_steps(const struct emit_format *format, const struct emission *emission,
			       json_object *row, json_object *steps)
{
	JSON_FOREACH (fix, fixes_of(emission, row))
		if (is_wanted(emission, row) && is_step(format, fix))
			json_push(steps, json_object_get(fix));
	return steps;
}

static void print_file(const struct emit_format *format, const struct emission *emission,
		       json_object *problems)
{
	FILE *out = emission->out;
	AUTO(json) all_steps = json_new_array();
	json_object *previous = NULL;

	JSON_FOREACH (row, problems)
		list_steps(format, emission, row, all_steps);
	(void)fprintf(out, "%s# The fixes of ipictl doctor for %s, for what was wrong when it ran.\n%s",
		      format->first_line, cpus_phrase(&emission->host->cpus).text, format->usage);
	JSON_FOREACH (note, json_get(json_get(emission->answer, "coverage"), "notes"))
		print_comment(out, json_object_get_string(note));
	format->begin(out, all_steps);
	JSON_FOREACH (row, problems) {
		AUTO(json) steps = list_steps(format, emission, row, json_new_array());

		introduce_problem(format, emission, row);
		JSON_FOREACH (fix, steps) {
			format->write(emission, fix, previous);
			previous = fix;
		}
	}
}

void emit(const struct emit_format *format, const struct emission *emission)
{
	AUTO(json) problems = doctor_problems(emission->answer);
	bool needs_boot = false;
	AUTO(string) line = merge_boot_line(emission, problems, &needs_boot);

	JSON_FOREACH (note, json_get(json_get(emission->answer, "coverage"), "notes"))
		json_push(emission->notes, json_object_get(note));
	JSON_FOREACH (row, problems) {
		const char *reason = why_left_out(format, emission, row);

		if (reason)
			json_push_text(emission->notes, "Left out %s: %s.", json_text(row, "check"), reason);
	}
	if (!format->write) {
		(void)fprintf(emission->out, "%s\n", line);
		return;
	}
	print_file(format, emission, problems);
	if (needs_boot) {
		(void)fputs("\n# These boot parameters take the place of any with the same names:\n",
			    emission->out);
		if (format->boot_line)
			format->boot_line(emission->out, line);
		else
			(void)fprintf(emission->out, "# %s\n", line);
	}
	(void)fputs(format->last_line, emission->out);
}
