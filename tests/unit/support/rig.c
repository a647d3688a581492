// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/rig.h"

#include "common/db/schema.h"
#include "daemon/storage/prune.h"

static void start(struct rig *rig, uint64_t usec)
{
	rig_at(rig, usec);
	rig->pipeline = pipeline_new(&(struct pipeline_setup){
		.host = rig->host,
		.capabilities = &rig->capabilities,
		.config = rig->config,
		.topology = &rig->topology,
		.prunes = rig->prunes,
		.alerts = rig->alerts,
		.start_ns = rig->scene->now_ns,
	});
	store_read_seen(rig->store, pipeline_seen_senders(rig->pipeline));
	rig->scene->sink = pipeline_sink(rig->pipeline);
}

struct rig *rig_new(uint64_t start_usec)
{
	struct rig *rig = NEW(struct rig, 1);
	struct error error;

	rig->scene = scene_new_bare();
	rig->host = scene_host(rig->scene);
	rig->capabilities = (struct capabilities){ .dialect = "csd", .send_meaning = SEND_MARKS_QUEUED };
	rig->topology.possible = rig->topology.online = cpus_of("0-3");
	rig->topology.watched = cpus_of("1-3");
	rig->topology.isolated = rig->topology.isolated_by[ISOLATED_BY_ISOLCPUS] = cpus_of("2-3");
	assert_int_equal(config_load(NULL, false, 4, &rig->config, &error), 0);
	/* A live store would wait for the disk at every commit. */
	assert_int_equal(store_open(RIG_DATABASE, STORE_REPLAY, &rig->store, &error), 0);
	assert_int_equal(db_open_reader(RIG_DATABASE, &rig->db, &error), 0);
	start(rig, start_usec);
	return rig;
}

void rig_free(struct rig *rig)
{
	sqlite3_close_v2(rig->db);
	store_discard(rig->store);
	pipeline_free(rig->pipeline);
	config_free(rig->config);
	scene_free(rig->scene);
	free(rig);
}

void rig_configure(struct rig *rig, const char *text)
{
	AUTO(config) old = rig->config;
	struct error error;

	put_file("ipid.conf", text);
	assert_int_equal(config_load("ipid.conf", true, 4, &rig->config, &error), 0);
	pipeline_set_config(rig->pipeline, rig->config);
}

void rig_at(struct rig *rig, uint64_t usec)
{
	assert_true(usec * NSEC_PER_USEC >= rig->scene->now_ns);
	rig->scene->now_ns = usec * NSEC_PER_USEC;
}

void rig_commit(struct rig *rig)
{
	rig->live_usec = pipeline_advance(rig->pipeline, rig->scene->now_ns) / NSEC_PER_USEC;

	AUTO(batch) batch = pipeline_take_batch(rig->pipeline);
	struct error error;

	assert_int_equal(store_commit(rig->store, batch, &error), 0);
}

void rig_restart(struct rig *rig, uint64_t usec)
{
	pipeline_finish(rig->pipeline, rig->scene->now_ns);
	rig_commit(rig);
	pipeline_free(rig->pipeline);
	start(rig, usec);
}

json_object *rig_ask(struct rig *rig, const char *method, const char *format, ...)
{
	AUTO(string) text = NULL;
	json_object *answer = NULL;
	struct error error;
	va_list arguments;

	va_start(arguments, format);
	assert_true(vasprintf(&text, format, arguments) > 0);
	va_end(arguments);

	AUTO(json) request = json_tokener_parse(text);

	assert_non_null(request);

	struct recording *recording = rig->reads_recorder ? pipeline_take_recording(rig->pipeline) : NULL;
	int r = query_run_paged(rig->db, method, request, rig->live_usec, recording, NULL, &answer, &error);

	pipeline_return_recording(rig->pipeline, recording);
	assert_string_equal(r < 0 ? error.text : "", "");
	return answer;
}

void rig_thin_before(struct rig *rig, size_t tier, uint64_t usec)
{
	AUTO(db) db = NULL;
	struct error error;
	uint64_t first;

	assert_int_equal(store_roll_up(rig->store, &error), 0);
	assert_int_equal(db_open_writer(RIG_DATABASE, &db, &error)
				 ?: db_exec(db, "PRAGMA synchronous = OFF", &error),
			 0);

	struct pruning pruning = { db, budget_of(0), INT_MAX, 0, &error, CLASS_SENT };

	while ((first = prune_first_bucket(&pruning, tier - 1, 0)) < usec - usec % tier_span_usec[tier])
		prune_thin(&pruning, tier, first);
	assert_int_equal(pruning.result, 0);
}
