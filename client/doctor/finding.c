// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/doctor/finding.h"

#include <stdarg.h>

#define EXAMPLES_SHOWN 6
#define EXAMPLE_BYTES 160

__attribute__((format(printf, 2, 0))) static void add_sentence(char **text, const char *format,
							       va_list arguments)
{
	AUTO(string) sentence = xvasprintf(format, arguments);

	append(text, "%s%s", *text ? " " : "", sentence);
}

void found_problem(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	finding->verdict = FINDING_PROBLEM;
	va_start(arguments, format);
	add_sentence(&finding->detail, format, arguments);
	va_end(arguments);
}

void found_unknown(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	if (finding->verdict != FINDING_OK)
		return;
	finding->verdict = FINDING_UNKNOWN;
	va_start(arguments, format);
	add_sentence(&finding->detail, format, arguments);
	va_end(arguments);
}

void found_ok(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	if (finding->verdict != FINDING_OK)
		return;
	va_start(arguments, format);
	add_sentence(&finding->detail, format, arguments);
	va_end(arguments);
}

void advise(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_sentence(&finding->remedy, format, arguments);
	va_end(arguments);
}

void add_fix(struct finding *finding, enum fix_type type, const char *target, const char *value)
{
	JSON_FOREACH (fix, finding->fixes)
		if (fix_type(fix) == type && streq(json_text(fix, "target"), target))
			return;
	if (!finding->fixes)
		finding->fixes = json_new_array();

	json_object *fix = json_push(finding->fixes, json_new_object());

	json_set_number(fix, "type", type);
	json_set_text(fix, "target", target);
	json_set_text(fix, "value", value);
	if (type == FIX_BOOT)
		fix_also_by_boot(finding, "%s=%s", target, value);
}

void fix_also_by_boot(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	AUTO(string) parameter = xvasprintf(format, arguments);

	va_end(arguments);
	json_set_text(json_object_array_get_idx(finding->fixes, json_length(finding->fixes) - 1), "parameter",
		      parameter);
}

void finding_clear(struct finding *finding)
{
	free(finding->detail);
	free(finding->remedy);
	json_object_put(finding->fixes);
}

void examples_add(struct examples *examples, const char *format, ...)
{
	_Static_assert(EXAMPLES_SHOWN * (EXAMPLE_BYTES + sizeof("; ")) <= sizeof(examples->text), "room");
	char *end = examples->text + strlen(examples->text);
	va_list arguments;

	if (++examples->count > EXAMPLES_SHOWN)
		return;
	va_start(arguments, format);
	(void)vsnprintf(stpcpy(end, examples->count > 1 ? "; " : ""), EXAMPLE_BYTES, format, arguments);
	va_end(arguments);
}

static struct phrase phrase_of(const char *text)
{
	struct phrase phrase;

	if (snprintf(phrase.text, sizeof(phrase.text), "%s", text) >= (int)sizeof(phrase.text))
		memcpy(phrase.text + sizeof(phrase.text) - sizeof("..."), "...", sizeof("..."));
	return phrase;
}

struct phrase examples_phrase(const struct examples *examples)
{
	AUTO(string) text = xstrdup(examples->text);

	if (examples->count > EXAMPLES_SHOWN)
		append(&text, "; and %zu more", examples->count - EXAMPLES_SHOWN);
	return phrase_of(text);
}

struct phrase cpus_phrase(const struct cpuset *cpus)
{
	AUTO(string) text = cpuset_describe(cpus);

	return phrase_of(text);
}
