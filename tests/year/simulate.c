// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fills a database through the real store and retention, as a daemon would over many days, and checks
 * its size after every commit. The last line of its output is JSON with what was written and measured.
 */
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/names.h"
#include "common/base/times.h"
#include "daemon/rollup/sampler.h"
#include "daemon/store.h"

#define USAGE "usage: ipid-simulate CPUS DAYS SENDERS CAP_MIB FILE [END_USEC [TICK_HZ]]\n"
#define KEEP_USEC (366 * USEC_PER_DAY)
#define TICK_NS 2500
/* One tick in this many also runs a softirq. */
#define SOFTIRQ_EVERY 4
/* Long enough for single ticks to fill the default cap. */
#define MINUTES_FOR_USEC (2 * USEC_PER_DAY)

struct simulation {
	unsigned int n_cpus, n_senders, tick_hz;
	uint64_t start_usec, end_usec, max_bytes;
	const char *path;
	struct sender *senders;
	struct topology topology;
	uint64_t hits, stolen_ns, most_bytes;
};

static struct sender make_sender(struct names *names, unsigned int number)
{
	AUTO(string) function = xasprintf("handler_%u", number % 7);
	AUTO(string) comm = xasprintf("agent-%u", number);
	AUTO(string) unit = xasprintf("agent-%u.service", number);
	AUTO(string) cgroup = xasprintf("/system.slice/%s", unit);
	const char *texts[N_FIELDS] = {
		[FIELD_KIND] = "call",    [FIELD_FUNCTION] = function, [FIELD_CALLSITE] = "on_each_cpu",
		[FIELD_CONTEXT] = "task", [FIELD_COMM] = comm,         [FIELD_CGROUP] = cgroup,
		[FIELD_UNIT] = unit,      [FIELD_CAUSE] = "unknown",   [FIELD_VICTIM] = "trading-loop",
	};
	struct sender sender;

	for (size_t i = 0; i < N_FIELDS; i++)
		sender.field[i] = texts[i] ? names_pin(names, texts[i]) : NULL;
	return sender;
}

/* Each sender has its own minute of the hour, in which it hits every CPU a few times. */
static void add_sender(struct simulation *simulation, struct batch *batch, uint64_t from_usec,
		       uint64_t to_usec, unsigned int number)
{
	uint64_t hour_usec = from_usec - from_usec % USEC_PER_HOUR;
	uint64_t usec =
		hour_usec + USEC_PER_HOUR / USEC_PER_SEC * number / simulation->n_senders * USEC_PER_SEC;

	if (usec < from_usec || usec >= to_usec)
		return;
	for (unsigned int cpu = 0; cpu < simulation->n_cpus; cpu++) {
		uint64_t hits = 1 + (hour_usec / USEC_PER_HOUR + cpu + number) % 5,
			 each_ns = 1000 + 300 * hits;
		struct totals totals = { hits,    hits,          usec,          usec + hits, hits * each_ns,
					 each_ns, 1000 + number, 1000 + number, true,        hits };
		struct batch_bucket *bucket = batch_add_hits(
			batch,
			&(struct bucket_key){ usec, cpu, true, CLASS_SENT, simulation->senders[number] },
			&totals, NAME_OTHER);

		for (uint64_t i = 0; bucket && i < hits; i++) {
			histogram_add(&bucket->histograms.of[MEASURE_STOLEN], each_ns);
			histogram_add(&bucket->histograms.of[MEASURE_DELAY], 2 * each_ns);
			histogram_add(&bucket->histograms.of[MEASURE_GAP],
				      i ? NSEC_PER_USEC : 100 * NSEC_PER_SEC);
		}
		batch_add_interrupts(batch, CLASS_SENT, hour_usec, cpu, hits);
		simulation->hits += hits;
		simulation->stolen_ns += totals.stolen_ns;
	}
}

static const struct hit tick = {
	.kind = KIND_TICK,
	.sender.field = { [FIELD_KIND] = "tick",
			  [FIELD_FUNCTION] = "tick",
			  [FIELD_CAUSE] = "tick-not-nohz",
			  [FIELD_VICTIM] = "trading-loop" },
};
static const struct hit softirq = {
	.kind = KIND_SOFTIRQ,
	.sender.field = { [FIELD_KIND] = "softirq",
			  [FIELD_FUNCTION] = "SCHED",
			  [FIELD_COMM] = "[softirq]",
			  [FIELD_VIA] = "tick",
			  [FIELD_CAUSE] = "softirq-sched",
			  [FIELD_VICTIM] = "trading-loop" },
};

/* Only the shape of the histograms matters here, so they do not count every hit. */
static void add_local(const struct simulation *simulation, struct batch *batch, uint64_t from_usec,
		      uint64_t to_usec, const struct hit *like)
{
	bool is_tick = like->kind == KIND_TICK;
	uint64_t hits =
		(to_usec - from_usec) / USEC_PER_SEC * (simulation->tick_hz / (is_tick ? 1 : SOFTIRQ_EVERY));
	struct totals totals = { hits,    0, from_usec, to_usec - 1, hits * TICK_NS,
				 TICK_NS, 0, 0,         true,        is_tick ? hits : 0 };

	for (unsigned int cpu = 0; cpu < simulation->n_cpus; cpu++) {
		struct batch_bucket *bucket = batch_add_hits(
			batch, &(struct bucket_key){ from_usec, cpu, true, CLASS_LOCAL, like->sender },
			&totals, NAME_OTHER);

		for (unsigned int bin = 0; bucket && bin < 4; bin++) {
			histogram_add(&bucket->histograms.of[MEASURE_STOLEN], TICK_NS >> bin);
			histogram_add(&bucket->histograms.of[MEASURE_GAP], NSEC_PER_MSEC << bin % 2);
		}
		batch_add_interrupts(batch, CLASS_LOCAL, from_usec, cpu, totals.interrupts);
	}
}

/* As many as the sampler keeps of a steady source at the start of each minute. */
static void add_singles(const struct simulation *simulation, struct batch *batch, uint64_t usec,
			const struct hit *like)
{
	struct single single = { *like, NEWS_HIT };

	single.hit.isolated = true;
	single.hit.measured = MEASURE_BIT(MEASURE_STOLEN) | MEASURE_BIT(MEASURE_ELAPSED);
	single.hit.ns[MEASURE_STOLEN] = single.hit.ns[MEASURE_ELAPSED] = TICK_NS;
	for (unsigned int i = 0; i < MIN(KEPT_PER_LOCAL_KIND / 2, simulation->n_cpus * KEPT_PER_SENDER);
	     i++) {
		single.hit.cpu = single.hit.sender_cpu = i % simulation->n_cpus;
		single.hit.time_ns = usec * NSEC_PER_USEC + i / simulation->n_cpus * NSEC_PER_MSEC;
		batch_add_single(batch, &single);
	}
}

/*
 * A year of commits each second would take days. Finer rows are gone by the end anyway, so with ticks the
 * commits only come as often as the tiers that are left: each minute near the end, then each second.
 */
static uint64_t commit_length(const struct simulation *simulation, uint64_t usec)
{
	uint64_t left_usec = simulation->end_usec - usec;

	if (!simulation->tick_hz || left_usec > MINUTES_FOR_USEC)
		return USEC_PER_HOUR;
	return left_usec > USEC_PER_HOUR ? USEC_PER_MINUTE : USEC_PER_SEC;
}

static void add_ticks(const struct simulation *simulation, struct batch *batch, uint64_t from_usec,
		      uint64_t to_usec)
{
	add_local(simulation, batch, from_usec, to_usec, &tick);
	add_local(simulation, batch, from_usec, to_usec, &softirq);
	if (to_usec - from_usec < USEC_PER_HOUR && from_usec % USEC_PER_MINUTE == 0) {
		add_singles(simulation, batch, from_usec, &tick);
		add_singles(simulation, batch, from_usec, &softirq);
	}
}

static uint64_t bytes_of(const char *path, const char *suffix)
{
	AUTO(string) name = xasprintf("%s%s", path, suffix);
	struct stat status;

	return stat(name, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static int commit_from(struct simulation *simulation, struct store *store, uint64_t usec, struct error *error)
{
	AUTO(batch) batch = batch_new();
	const struct topology *topology = &simulation->topology;
	uint64_t end_usec = usec + commit_length(simulation, usec);

	for (unsigned int number = 0; number < simulation->n_senders; number++)
		add_sender(simulation, batch, usec, end_usec, number);
	if (simulation->tick_hz)
		add_ticks(simulation, batch, usec, end_usec);
	batch_add_span(batch, &(struct span){ simulation->start_usec, end_usec, .watched = topology->watched,
					      .isolated = topology->isolated, .noise = topology->noise });
	if (usec == simulation->start_usec) {
		*(batch->topology = NEW(struct topology, 1)) = *topology;
		json_set_text(batch->facts, "source", "live");
	}
	batch->retention = (struct retention){ end_usec, KEEP_USEC, simulation->max_bytes };

	int r = store_commit(store, batch, error);

	simulation->most_bytes = MAX(simulation->most_bytes, bytes_of(simulation->path, "") +
								     bytes_of(simulation->path, "-wal") +
								     bytes_of(simulation->path, "-shm"));
	return r;
}

static uint64_t peak_rss_kib(void)
{
	struct rusage usage = { 0 };

	(void)getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_maxrss;
}

static int simulate(struct simulation *simulation, struct error *error)
{
	AUTO(json) report = json_new_object();
	AUTO(store) store = NULL;
	uint64_t length_usec = simulation->end_usec - simulation->start_usec;
	/* As a replay, which does not wait for the disk. */
	int r = store_open(simulation->path, STORE_REPLAY, &store, error);

	for (uint64_t usec = simulation->start_usec; r == 0 && usec < simulation->end_usec;
	     usec += commit_length(simulation, usec)) {
		r = commit_from(simulation, store, usec, error);
		if (usec - simulation->start_usec <= length_usec / 4)
			json_set_number(report, "early_rss_kib", peak_rss_kib());
	}
	if (r < 0 || (r = store_roll_up(store, error)) < 0)
		return r;
	store_free(TAKE(store));
	json_set_number(report, "rss_kib", peak_rss_kib());
	json_set_number(report, "since_usec", simulation->start_usec);
	json_set_number(report, "until_usec", simulation->end_usec);
	json_set_number(report, "hits", simulation->hits);
	json_set_number(report, "stolen_ns", simulation->stolen_ns);
	json_set_number(report, "most_bytes", simulation->most_bytes);
	puts(json_serialize(report));
	return 0;
}

/* 0 for anything but a number up to `most`. */
static uint64_t number_in(const char *text, uint64_t most)
{
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	return *end || number > most ? 0 : number;
}

int main(int argc, char **argv)
{
	if (argc < 6 || argc > 8)
		return (void)fputs(USAGE, stderr), 2;

	uint64_t days = number_in(argv[2], 3660),
		 end_usec = argc > 6 ? number_in(argv[6], INT64_MAX / 1000) : wall_clock_usec();
	struct simulation simulation = {
		.n_cpus = (unsigned int)number_in(argv[1], CPUS_MAX),
		.n_senders = (unsigned int)number_in(argv[3], 3600),
		.tick_hz = argc > 7 ? (unsigned int)number_in(argv[7], 10000) : 0,
		.max_bytes = number_in(argv[4], 1 << 20) << 20,
		.path = argv[5],
		.end_usec = end_usec - end_usec % USEC_PER_HOUR,
	};
	struct error error;

	if (!simulation.n_cpus || !days || !simulation.n_senders || !simulation.max_bytes ||
	    simulation.end_usec <= days * USEC_PER_DAY || (argc > 7 && simulation.tick_hz < SOFTIRQ_EVERY))
		return (void)fputs(USAGE, stderr), 2;

	AUTO(names) names = names_new(1);
	AUTO(memory) senders = simulation.senders = NEW(struct sender, simulation.n_senders);
	struct topology *topology = &simulation.topology;

	simulation.start_usec = simulation.end_usec - days * USEC_PER_DAY;
	for (unsigned int i = 0; i < simulation.n_senders; i++)
		simulation.senders[i] = make_sender(names, i);
	for (unsigned int cpu = 0; cpu < simulation.n_cpus; cpu++)
		cpuset_add(&topology->possible, cpu);
	topology->online = topology->watched = topology->isolated =
		topology->isolated_by[ISOLATED_BY_ISOLCPUS] = topology->possible;
	if (simulation.tick_hz)
		topology->noise = topology->possible;
	if (simulate(&simulation, &error) < 0)
		return (void)fprintf(stderr, "ipid-simulate: %s\n", error.text), 1;
	return 0;
}
