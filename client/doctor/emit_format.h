// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What each format of --emit provides.
 *
 * Invariant: the target of a fix holds names that others chose, of devices and units. A format writes it only
 * through its own quoting, and only as printable ASCII. Values are doctor's own numbers and words.
 */
#pragma once

#include "client/doctor/host_state.h"

struct emission {
	const struct host_state *host;
	/* Both from doctor_answer(). */
	json_object *answer, *fixes;
	bool with_risky;
	FILE *out;
	/* An array, which gets a line for each thing that was not checked or is left out. */
	json_object *notes;
};

struct emit_format {
	const char *name;
	/* The first comment says what to do with the file. */
	const char *first_line, *usage;
	/* `steps` is an array of the fixes that will be written, in order. */
	void (*begin)(FILE *out, json_object *steps);
	/* Whether the format can make this fix. A fix at boot is for `boot_line` to make. */
	bool (*can_make)(json_object *fix);
	/* `previous` is the fix that was written last, or NULL. */
	void (*write)(const struct emission *emission, json_object *fix, json_object *previous);
	void (*boot_line)(FILE *out, const char *line);
	const char *last_line;
};

extern const struct emit_format emit_sh, emit_systemd, emit_tuned;
