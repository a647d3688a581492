// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl status: what the daemon or a file can tell, and what it cannot. */
#include "client/backend/backend.h"
#include "client/render/render.h"
#include "common/machine/host_facts.h"

/* The bus leaves unknown values out; JSON and CSV have the same keys from every source. */
static void restore_nulls(json_object *status)
{
	static const char *const keys[] = { "version",           "source",         "dialect",
					    "watched_cpus",      "isolated_cpus",  "events",
					    "lost_events",       "database_bytes", "noise_cpus",
					    "lost_local_events", "backend",        "backend_note" };

	FOREACH (key, keys)
		if (!json_get(status, *key))
			json_set(status, *key, NULL);

	json_object *known = json_get(status, "host_facts"), *host = json_new_object();

	for (const struct host_fact *fact = host_facts; fact->key; fact++)
		json_set_text(host, fact->key, json_text(known, fact->key));
	json_set(host, "boot_usec", json_object_get(json_get(known, "boot_usec")));
	json_set(status, "host_facts", host);
}

static void add_cpus(json_object *facts, const char *label, const char *list)
{
	json_set_text(facts, label, streq(list, "") ? "none" : list);
}

static void add_size(json_object *facts, const char *label, uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double size = (double)bytes / 1024;
	size_t unit = 0;

	for (; size >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		size /= 1024;

	AUTO(string) text = xasprintf("%.*f %s", size < 10, size, units[unit]);

	json_set_text(facts, label, text);
}

static bool share_cause(const char *reason, const char *other)
{
	size_t length = feature_cause_length(reason);

	return other && feature_cause_length(other) == length && strncmp(reason, other, length) == 0;
}

/* Cost=no turns off eight features, and one line can say so. Each that it names is added to `listed`. */
static void add_others_off(char **text, json_object *features, const char *reason, json_object *listed)
{
	const char *separator = "; also off: ";

	json_object_object_foreach (features, name, feature)
		if (!json_get(listed, name) && share_cause(reason, json_text(feature, "reason"))) {
			append(text, "%s%s", separator, name);
			separator = ", ";
			json_set_bool(listed, name, true);
		}
}

static void add_features(json_object *facts, json_object *features)
{
	AUTO(json) listed = json_new_object();

	if (!json_object_is_type(features, json_type_object))
		return;
	json_object_object_foreach (features, name, feature) {
		if (json_get(listed, name))
			continue;

		const char *reason = json_text(feature, "reason");
		AUTO(string) label = xasprintf("Feature %s", name);
		AUTO(string) text = xstrdup(json_flag(feature, "available") ? "yes" : "no");

		json_set_bool(listed, name, true);
		if (reason) {
			append(&text, ": %s", reason);
			add_others_off(&text, features, reason, listed);
		}
		json_set_text(facts, label, text);
	}
}

/* Scripts count CSV columns, so those that came after the first release go after all of its own. */
static bool is_later_column(const char *key)
{
	for (enum feature feature = 0; feature < N_FEATURES; feature++) {
		AUTO(string) prefix = xasprintf("features.%s.", feature_info[feature].name);

		if (feature >= FEATURE_USER_STACKS && after_prefix(key, prefix))
			return true;
	}
	return after_prefix(key, "host_facts.") || streq(key, "noise_cpus") ||
	       streq(key, "lost_local_events");
}

static void add_backend(json_object *facts, json_object *status)
{
	AUTO(string) text = NULL;

	if (!json_text(status, "backend"))
		return;
	append(&text, "%s", json_text(status, "backend"));
	if (json_text(status, "backend_note"))
		append(&text, ". %s.", json_text(status, "backend_note"));
	json_set_text(facts, "Backend", text);
}

static json_object *facts_of(json_object *status)
{
	json_object *facts = json_new_object();

	json_set_text(facts, "Version", json_text(status, "version"));
	json_set_text(facts, "Source", json_text(status, "source"));
	add_backend(facts, status);
	json_set_text(facts, "Dialect", json_text(status, "dialect"));
	add_cpus(facts, "Watched CPUs", json_text(status, "watched_cpus"));
	add_cpus(facts, "Isolated CPUs", json_text(status, "isolated_cpus"));
	add_cpus(facts, "Noise CPUs", json_text(status, "noise_cpus"));
	json_set_text(facts, "Events", json_text(status, "events"));
	json_set_text(facts, "Lost events", json_text(status, "lost_events"));
	json_set_text(facts, "Lost local events", json_text(status, "lost_local_events"));
	add_size(facts, "Database", json_number(status, "database_bytes"));
	add_features(facts, json_get(status, "features"));
	return facts;
}

static int run(const struct cli_options *options, struct error *error)
{
	AUTO(backend) backend = NULL;
	AUTO(json) status = NULL;
	int r;

	if ((r = backend_open(options, &backend, error)) < 0 ||
	    (r = backend_ask(backend, "Status", NULL, &status, error)) < 0)
		return r;
	restore_nulls(status);

	AUTO(json) facts = facts_of(status);

	render_object(options, status, facts, is_later_column);
	return 0;
}

const struct verb verb_status = {
	.name = "status",
	.summary = "What ipid can see, and whether it has lost anything",
	.takes = TAKES_SOURCE | TAKES_FORMAT,
	.run = run,
	.examples = {
		{ "--json", "the daemon's state, for a script" },
		{ "--from trace.dat", "what a capture can and cannot tell" },
	},
};
