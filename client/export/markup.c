// SPDX-License-Identifier: GPL-2.0-or-later
#include "client/export/markup.h"

#include "common/model/column.h"

#include <stdarg.h>

static void print_text(FILE *out, const char *text)
{
	for (; *text; text++)
		if (strchr("<>&\"'", *text))
			(void)fprintf(out, "&#%d;", *text);
		else
			(void)fputc(*text, out);
}

static void print_count(FILE *out, uint64_t count)
{
	if (count >= 1000)
		print_count(out, count / 1000);
	(void)fprintf(out, count >= 1000 ? ",%03u" : "%u", (unsigned int)(count % 1000));
}

void markup(struct exporter *exporter, const char *markup, ...)
{
	FILE *out = exporter->out;
	va_list arguments;

	va_start(arguments, markup);
	for (const char *c = markup; *c; c++)
		switch (*c == '%' && c[1] && strchr("sntf", c[1]) ? *++c : '\0') {
		case 's':
			print_text(out, va_arg(arguments, const char *) ?: "\u2013");
			break;
		case 'n':
			print_count(out, va_arg(arguments, uint64_t));
			break;
		case 't':
			print_text(out, format_duration(va_arg(arguments, uint64_t)).text);
			break;
		case 'f':
			(void)fprintf(out, "%.4g", va_arg(arguments, double));
			break;
		default:
			(void)fputc(*c, out);
		}
	va_end(arguments);
}

void markup_number_cell(struct exporter *exporter, json_object *row, const char *key)
{
	if (!json_get(row, key))
		markup(exporter, "<td class=num>%s", NULL);
	else
		markup(exporter,
		       column_find(key)->type == COLUMN_NS ? "<td class=num>%t" : "<td class=num>%n",
		       json_number(row, key));
}
