// SPDX-License-Identifier: GPL-2.0-or-later
/* --emit sh: a POSIX shell script. */
#include <ctype.h>

#include "client/doctor/emit_format.h"
#include "common/base/text.h"

/* The script is read on a terminal too, so printf stands in for every byte that is not printable. */
static void print_word(FILE *out, const char *text)
{
	while (*text) {
		size_t length = 0;

		while (isprint((unsigned char)text[length]))
			length++;

		AUTO(string) part = must(strndup(text, length));
		AUTO(string) quoted = shell_quote(part);

		if (length)
			(void)fputs(quoted, out);
		else
			(void)fprintf(out, "\"$(printf '\\%03o')\"", (unsigned char)*text);
		text += MAX(length, 1);
	}
}

static void begin(FILE *out, UNUSED json_object *steps)
{
	(void)fputs("\nstatus=0\n\n"
		    "# put VALUE FILE...\n"
		    "put() {\n"
		    "\tvalue=$1\n"
		    "\tshift\n"
		    "\tfor file; do\n"
		    "\t\techo \"$value\" >\"$file\" || {\n"
		    "\t\t\tprintf 'could not write %s to %s\\n' \"$value\" \"$file\" >&2\n"
		    "\t\t\tstatus=1\n"
		    "\t\t}\n"
		    "\tdone\n"
		    "}\n",
		    out);
}

static void write_fix(const struct emission *emission, json_object *fix, UNUSED json_object *previous)
{
	const char *target = json_text(fix, "target"), *value = json_text(fix, "value");
	enum fix_type type = fix_type(fix);
	FILE *out = emission->out;

	if (type == FIX_UNIT) {
		(void)fputs("systemctl set-property --runtime -- ", out);
		print_word(out, target);
		(void)fprintf(out, " AllowedCPUs=%s || status=1\n", value);
		return;
	}
	(void)fprintf(out, "put %s %s", value, type == FIX_IRQ ? "/proc/irq/*/" : "");
	print_word(out, target);
	(void)fputs(type == FIX_IRQ ? "/../smp_affinity_list\n" : "\n", out);
}

const struct emit_format emit_sh = {
	.name = "sh",
	.first_line = "#!/bin/sh\n",
	.usage = "# Read it, then run it as root. It lasts until the next boot.\n"
		 "# A step that fails does not stop the others, and makes the exit status 1.\n",
	.begin = begin,
	.write = write_fix,
	.last_line = "\nexit \"$status\"\n",
};
