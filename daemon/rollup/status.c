// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/status.h"

static const char *backend_note(const struct capabilities *capabilities, const struct config *config)
{
	bool is_bpf = streq(capabilities->backend, BACKEND_BPF);

	if (!capabilities->backend || is_bpf == (config->source != SOURCE_TRACEFS))
		return NULL;
	return capabilities->why_not_bpf
		       ?: is_bpf ? "The change to tracefs waits for a stop and a start"
				 : "The change to BPF waits for a stop and a start";
}

json_object *status_describe(const struct capabilities *capabilities, const struct config *config,
			     const struct span *span, const struct event_counts *events)
{
	json_object *status = json_new_object();
	AUTO(string) watched = cpuset_format(&span->watched);
	AUTO(string) isolated = cpuset_format(&span->isolated);
	AUTO(string) noise = cpuset_format(&span->noise);

	json_set_text(status, "version", IPID_VERSION);
	json_set_text(status, "dialect", capabilities->dialect);
	json_set_text(status, "backend", capabilities->backend);
	json_set_text(status, "backend_note", backend_note(capabilities, config));
	json_set(status, "features", features_to_json(&span->features));
	json_set_text(status, "watched_cpus", watched);
	json_set_text(status, "isolated_cpus", isolated);
	json_set_text(status, "noise_cpus", noise);
	json_set_number(status, "events", events->read);
	json_set_number(status, "lost_events", events->lost[CLASS_SENT]);
	json_set_number(status, "lost_local_events", events->lost[CLASS_LOCAL]);
	return status;
}
