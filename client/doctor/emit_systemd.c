// SPDX-License-Identifier: GPL-2.0-or-later
/* --emit systemd: a service that makes the fixes at each boot. */
#include <ctype.h>

#include "client/doctor/emit_format.h"

/* One argument of a command line, in which systemd finds no specifier, variable or escape. */
static void print_argument(FILE *out, const char *text)
{
	(void)fputs(" \"", out);
	for (; *text; text++)
		if (*text == '$' || *text == '%')
			(void)fprintf(out, "%c%c", *text, *text);
		else if (isprint((unsigned char)*text) && !strchr("\"\\", *text))
			(void)fputc(*text, out);
		else
			(void)fprintf(out, "\\x%02x", (unsigned char)*text);
	(void)fputc('"', out);
}

static void begin(FILE *out, json_object *steps)
{
	(void)fputs(
		"\n[Unit]\n"
		"Description=Keep noise off the isolated CPUs\n"
		"Documentation=man:ipictl(1)\n"
		"After=systemd-sysctl.service sys-kernel-debug.mount network-online.target network.target\n"
		"After=tuned.service\n"
		"\n[Service]\n"
		"Type=oneshot\n"
		"RemainAfterExit=yes\n",
		out);
	if (!json_length(steps))
		(void)fputs("ExecStart=/bin/true\n", out);
}

/* Names reach the shell as arguments, never as a part of its program. */
static void write_fix(const struct emission *emission, json_object *fix, UNUSED json_object *previous)
{
	static const char *const commands[] = {
		[FIX_FILE] = "/bin/sh -c 'echo \"$$2\" >\"$$1\"' sh",
		[FIX_IRQ] = "/bin/sh -c 'for irq in /proc/irq/*/\"$$1\"; do "
			    "echo \"$$2\" >\"$$irq/../smp_affinity_list\"; done' sh",
		[FIX_UNIT] = "systemctl set-property --runtime --",
	};
	enum fix_type type = fix_type(fix);

	(void)fprintf(emission->out, "ExecStart=-%s", commands[type]);
	print_argument(emission->out, json_text(fix, "target"));
	(void)fprintf(emission->out, " %s%s\n", type == FIX_UNIT ? "AllowedCPUs=" : "",
		      json_text(fix, "value"));
}

const struct emit_format emit_systemd = {
	.name = "systemd",
	.first_line = "",
	.usage = "# Save it as /etc/systemd/system/ipid-fixes.service, and run: systemctl enable --now "
		 "ipid-fixes\n"
		 "# A step that fails does not stop the others, and shows in: journalctl -u ipid-fixes\n",
	.begin = begin,
	.write = write_fix,
	.last_line = "\n[Install]\nWantedBy=multi-user.target\n",
};
