// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * --emit tuned: a profile. tuned joins sections of one name, so each fix can stand under its own comment.
 */
#include <ctype.h>

#include "client/doctor/emit_format.h"

/* In a glob: any one character that is not printable ASCII, or the = that would end a key. */
#define UNWRITABLE_CHARACTER "[!!-<>-~]"

enum plugin {
	PLUGIN_NONE,
	PLUGIN_SYSCTL,
	PLUGIN_SYSFS,
	/* Only it can write under /proc/irq. */
	PLUGIN_SCHEDULER,
};

static enum plugin plugin_for(json_object *fix)
{
	if (!fix || fix_type(fix) == FIX_UNIT)
		return PLUGIN_NONE;
	if (fix_type(fix) == FIX_IRQ || after_prefix(json_text(fix, "target"), "/proc/irq/"))
		return PLUGIN_SCHEDULER;
	return after_prefix(json_text(fix, "target"), "/proc/sys/") ? PLUGIN_SYSCTL : PLUGIN_SYSFS;
}

static bool can_make(json_object *fix)
{
	return plugin_for(fix) != PLUGIN_NONE;
}

/* A key of [sysfs] is a glob of Python's, in which tuned expands no variable. */
static void print_glob(FILE *out, const char *path)
{
	for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
		bool continues_character = (*c & 0xc0) == 0x80;

		if (strchr("*?[$", *c))
			(void)fprintf(out, "[%c]", *c);
		else if (isgraph(*c) && *c != '=')
			(void)fputc(*c, out);
		else if (!continues_character)
			(void)fputs(UNWRITABLE_CHARACTER, out);
	}
}

static void print_irq_moves(const struct emission *emission)
{
	struct cpuset quiet = emission->host->topology.online;

	cpuset_subtract(&quiet, &emission->host->housekeeping);

	AUTO(string) list = cpuset_format(&quiet);

	(void)fprintf(
		emission->out,
		"# This moves every IRQ that can move, and no task. It needs Python's perf module, which\n"
		"# Debian has in linux-perf.\n"
		"[scheduler]\nisolated_cores=%s\nps_blacklist=.*\nruntime=0\n",
		list);
}

static void write_fix(const struct emission *emission, json_object *fix, json_object *previous)
{
	const char *target = json_text(fix, "target");
	enum plugin plugin = plugin_for(fix);
	bool is_new = plugin != plugin_for(previous);
	FILE *out = emission->out;

	if (plugin == PLUGIN_SCHEDULER) {
		if (is_new)
			print_irq_moves(emission);
		return;
	}
	if (is_new)
		(void)fputs(plugin == PLUGIN_SYSCTL ? "[sysctl]\n" : "[sysfs]\n", out);
	if (plugin == PLUGIN_SYSFS)
		print_glob(out, target);
	else
		for (const char *c = after_prefix(target, "/proc/sys/"); *c; c++)
			(void)fputc(*c == '/' ? '.' : *c, out);
	(void)fprintf(out, "=%s\n", json_text(fix, "value"));
}

static void begin(FILE *out, UNUSED json_object *steps)
{
	(void)fputs("\n[main]\nsummary=Keep noise off the isolated CPUs\n", out);
}

static void print_boot_line(FILE *out, const char *line)
{
	(void)fprintf(out,
		      "# take those out of /etc/default/grub, as tuned only adds.\n"
		      "[bootloader]\ncmdline_ipid=+%s\n",
		      line);
}

const struct emit_format emit_tuned = {
	.name = "tuned",
	.first_line = "",
	.usage = "# Save it as /etc/tuned/ipid/tuned.conf (from tuned 2.23, "
		 "/etc/tuned/profiles/ipid/tuned.conf),\n"
		 "# and run: tuned-adm profile ipid\n"
		 "# To keep a profile that is active, name it before ipid. tuned lets /etc/sysctl.d have the "
		 "last word.\n",
	.begin = begin,
	.can_make = can_make,
	.write = write_fix,
	.boot_line = print_boot_line,
	.last_line = "",
};
