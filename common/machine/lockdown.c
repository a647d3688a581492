// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/lockdown.h"

#include "common/machine/cmdline.h"

#define KERNEL_FILE_MAX 65536

static bool forbids_tracing(void)
{
	AUTO(string) modes = read_file("/sys/kernel/security/lockdown", KERNEL_FILE_MAX);

	if (modes)
		return strstr(modes, "[confidentiality]");

	/* A container has no securityfs. */
	AUTO(string) cmdline = read_file("/proc/cmdline", KERNEL_FILE_MAX);

	for (char *cursor = cmdline, *name, *value; cmdline && cmdline_next(&cursor, &name, &value);)
		if (streq(name, "lockdown") && streq(value, "confidentiality"))
			return true;
	return false;
}

void lockdown_explain(struct error *error)
{
	if (forbids_tracing())
		error_format(error,
			     "the kernel is in lockdown=confidentiality, which forbids tracing through "
			     "both BPF and tracefs; boot with lockdown=integrity");
}
