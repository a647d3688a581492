// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/tracefs/probes.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/source/decode/event_table.h"

/* The longest array that a probe can fetch. */
#define MASK_WORDS_MAX 64

static bool is_defined(const char *tracefs, const struct event_spec *spec)
{
	AUTO(string) path = xasprintf("%s/events/%s/%s", tracefs, spec->system, spec->name);

	return access(path, F_OK) == 0;
}

static int send_command(const char *tracefs, const char *command)
{
	AUTO(string) path = xasprintf("%s/kprobe_events", tracefs);
	/* Truncating this file would remove everyone's probes. */
	int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	int r = fd < 0 || write(fd, command, strlen(command)) < 0 ? negative_errno() : 0;

	if (fd >= 0)
		close(fd);
	return r;
}

int probes_define(const char *tracefs, unsigned int n_cpus, struct error *error)
{
	unsigned int mask_words = (n_cpus + 63) / 64;
	struct utsname system;

	if (uname(&system) < 0 || !streq(system.machine, "x86_64"))
		return fail(error, -EOPNOTSUPP, "kprobes can stand in on x86-64 only");
	if (mask_words > MASK_WORDS_MAX)
		return fail(error, -EOPNOTSUPP, "kprobes can stand in for at most %d CPUs",
			    64 * MASK_WORDS_MAX);
	EVENT_SPEC_FOREACH (spec) {
		if (!spec->probe || is_defined(tracefs, spec))
			continue;

		AUTO(string) command = xasprintf("p:%s/%s %s", spec->system, spec->name, spec->probe);

		if (spec->field[SLOT_MASK])
			append(&command, " %s=+0($arg1):x64[%u]", spec->field[SLOT_MASK], mask_words);

		int r = send_command(tracefs, command);

		if (r < 0 && !spec->optional)
			return fail(error, -EOPNOTSUPP, "a kprobe on %.*s was refused (%s)",
				    (int)strcspn(spec->probe, " "), spec->probe, strerror(-r));
	}
	return 0;
}

int probes_remove(const char *tracefs, struct error *error)
{
	int result = 0;

	EVENT_SPEC_FOREACH (spec) {
		if (!spec->probe || !is_defined(tracefs, spec))
			continue;

		AUTO(string) command = xasprintf("-:%s/%s", spec->system, spec->name);
		int r = send_command(tracefs, command);

		if (r < 0)
			result = fail(error, -EBUSY,
				      "cannot remove the kprobe %s/%s: %s; stop what traces it, then run: "
				      "ipid --cleanup",
				      spec->system, spec->name, strerror(-r));
	}
	return result;
}
