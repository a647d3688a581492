// SPDX-License-Identifier: GPL-2.0-or-later
/* ipictl status: what the daemon or a file can tell, and what it cannot. */
#include "client/backend/backend.h"
#include "client/render/render.h"

/* The bus leaves unknown values out; JSON and CSV have the same keys from every source. */
static void restore_nulls(json_object *status)
{
	static const char *const keys[] = { "version",       "source", "dialect",     "watched_cpus",
					    "isolated_cpus", "events", "lost_events", "database_bytes" };

	FOREACH (key, keys)
		if (!json_get(status, *key))
			json_set(status, *key, NULL);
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

static void add_features(json_object *facts, json_object *features)
{
	if (!json_object_is_type(features, json_type_object))
		return;
	json_object_object_foreach (features, name, feature) {
		const char *reason = json_text(feature, "reason");
		AUTO(string) label = xasprintf("Feature %s", name);
		AUTO(string) text = xstrdup(json_flag(feature, "available") ? "yes" : "no");

		if (reason)
			append(&text, ": %s", reason);
		json_set_text(facts, label, text);
	}
}

static json_object *facts_of(json_object *status)
{
	json_object *facts = json_new_object();

	json_set_text(facts, "Version", json_text(status, "version"));
	json_set_text(facts, "Source", json_text(status, "source"));
	json_set_text(facts, "Dialect", json_text(status, "dialect"));
	add_cpus(facts, "Watched CPUs", json_text(status, "watched_cpus"));
	add_cpus(facts, "Isolated CPUs", json_text(status, "isolated_cpus"));
	json_set_text(facts, "Events", json_text(status, "events"));
	json_set_text(facts, "Lost events", json_text(status, "lost_events"));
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

	render_object(options, status, facts);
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
