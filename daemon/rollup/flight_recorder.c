// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/flight_recorder.h"

#include <string.h>
#include <sys/queue.h>

#include "common/base/table.h"

/* What a pattern's entry in the table and the allocator's headers take. */
#define PATTERN_OVERHEAD_BYTES (sizeof(struct known_pattern) + 96)

enum {
	FLAG_IPI = 1 << N_MEASURES,
	FLAG_INTERRUPT = FLAG_IPI << 1,
	FLAG_ISOLATED = FLAG_IPI << 2,
	FLAG_IDS = FLAG_IPI << 3,
	FLAG_LATE_NEWS = FLAG_IPI << 4,
};

/* With interned names. The measures are the lowest bits of `flags`. */
struct pattern_key {
	struct sender sender;
	const char *stack, *user_stack;
	uint32_t cpu, flags;
};

struct known_pattern {
	struct pattern_key key;
	struct held_pattern *held;
};

/* It has its own copy of each name, so a recording outlasts a sweep of the names. */
struct held_pattern {
	struct hit_pattern pattern;
	/* NULL once its key's names may be gone. */
	struct known_pattern *known;
	/* The chunks that have it, and those of them that the recorder still holds. */
	size_t users, recorded_users;
	/* Its place in the latest of them. */
	uint64_t chunk_serial;
	size_t index;
	size_t bytes;
	char texts[];
};

struct held_chunk {
	struct chunk chunk;
	/* The recorder, and each recording. */
	size_t users;
	TAILQ_ENTRY(held_chunk) link;
};

struct cpu_track {
	/* Oldest first. */
	TAILQ_HEAD(chunks, held_chunk) chunks;
	size_t bytes;
	uint64_t whole_since_ns;
	bool isolated;
	struct known_pattern *latest[N_KINDS];
};

struct flight_recorder {
	size_t limit, bytes, n_chunks;
	uint64_t serial, repeated_until_ns;
	struct table *patterns;
	unsigned int n_cpus;
	struct cpu_track *cpus;
};

struct flight_recorder *flight_recorder_new(unsigned int n_cpus, uint64_t start_ns)
{
	struct flight_recorder *recorder = NEW(struct flight_recorder, 1);

	recorder->patterns = table_new(sizeof(struct pattern_key), sizeof(struct known_pattern), SIZE_MAX);
	recorder->n_cpus = n_cpus;
	recorder->cpus = NEW(struct cpu_track, n_cpus);
	for (struct cpu_track *track = recorder->cpus; track < recorder->cpus + n_cpus; track++) {
		TAILQ_INIT(&track->chunks);
		track->whole_since_ns = start_ns;
	}
	return recorder;
}

static struct held_pattern *pattern_in(const struct held_chunk *held, size_t index)
{
	return (struct held_pattern *)chunk_pattern(&held->chunk, index);
}

static void release_chunk(struct held_chunk *held)
{
	if (--held->users > 0)
		return;
	for (size_t i = 0; i < held->chunk.n_patterns; i++)
		if (--pattern_in(held, i)->users == 0)
			free(pattern_in(held, i));
	free(held);
}

static void drop_oldest(struct flight_recorder *recorder, struct cpu_track *track)
{
	struct held_chunk *held = TAILQ_FIRST(&track->chunks);
	size_t bytes = sizeof(*held);

	for (size_t i = 0; i < held->chunk.n_patterns; i++) {
		struct held_pattern *pattern = pattern_in(held, i);

		if (--pattern->recorded_users > 0)
			continue;
		bytes += pattern->bytes;
		if (pattern->known)
			table_remove(recorder->patterns, TAKE(pattern->known));
	}
	memset(track->latest, 0, sizeof(track->latest));
	track->whole_since_ns = MAX(track->whole_since_ns, held->chunk.extent.end_ns + 1);
	track->bytes -= bytes;
	recorder->bytes -= bytes;
	recorder->n_chunks--;
	TAILQ_REMOVE(&track->chunks, held, link);
	release_chunk(held);
}

static void drop_all(struct flight_recorder *recorder)
{
	for (struct cpu_track *track = recorder->cpus; track < recorder->cpus + recorder->n_cpus; track++)
		while (!TAILQ_EMPTY(&track->chunks))
			drop_oldest(recorder, track);
}

void flight_recorder_free(struct flight_recorder *recorder)
{
	drop_all(recorder);
	table_free(recorder->patterns);
	free(recorder->cpus);
	free(recorder);
}

/* The one that takes most, so that a storm on one CPU costs the others nothing. NULL if all is well. */
static struct cpu_track *choose_to_drop(const struct flight_recorder *recorder)
{
	struct cpu_track *largest = recorder->cpus, *largest_housekeeping = NULL;
	size_t housekeeping_bytes = 0;

	for (struct cpu_track *track = recorder->cpus; track < recorder->cpus + recorder->n_cpus; track++) {
		if (track->bytes > largest->bytes)
			largest = track;
		if (track->isolated)
			continue;
		housekeeping_bytes += track->bytes;
		if (!largest_housekeeping || track->bytes > largest_housekeeping->bytes)
			largest_housekeeping = track;
	}
	if (largest->bytes > recorder->limit / RECORDER_CPU_DIVISOR)
		return largest;
	if (recorder->bytes <= recorder->limit)
		return NULL;
	return housekeeping_bytes > recorder->limit / RECORDER_HOUSEKEEPING_DIVISOR ? largest_housekeeping
										    : largest;
}

static void make_room(struct flight_recorder *recorder)
{
	struct cpu_track *track;

	while ((track = choose_to_drop(recorder)))
		drop_oldest(recorder, track);
}

void flight_recorder_set_size(struct flight_recorder *recorder, size_t bytes)
{
	recorder->limit = bytes;
	make_room(recorder);
}

size_t flight_recorder_bytes(const struct flight_recorder *recorder)
{
	return recorder->bytes;
}

static const char *copy_text(char **room, const char *text)
{
	char *copy = *room;

	if (!text)
		return NULL;
	*room = stpcpy(copy, text) + 1;
	return copy;
}

static struct held_pattern *new_pattern(struct known_pattern *known, bool is_local)
{
	const struct pattern_key *key = &known->key;
	size_t bytes = sizeof(struct held_pattern) + (key->stack ? strlen(key->stack) + 1 : 0) +
		       (key->user_stack ? strlen(key->user_stack) + 1 : 0);

	FOREACH (text, key->sender.field)
		bytes += *text ? strlen(*text) + 1 : 0;

	struct held_pattern *held = must(calloc(1, bytes));
	char *room = held->texts;

	held->known = known;
	held->bytes = bytes + PATTERN_OVERHEAD_BYTES;
	held->pattern = (struct hit_pattern){
		.stack = copy_text(&room, key->stack),
		.measured = key->flags & (FLAG_IPI - 1),
		.ipi = key->flags & FLAG_IPI,
		.interrupt = key->flags & FLAG_INTERRUPT,
		.isolated = key->flags & FLAG_ISOLATED,
		.is_local = is_local,
		.has_ids = key->flags & FLAG_IDS,
		.is_late_news = key->flags & FLAG_LATE_NEWS,
	};
	held->pattern.user_stack = copy_text(&room, key->user_stack);
	for (size_t i = 0; i < N_FIELDS; i++)
		held->pattern.sender.field[i] = copy_text(&room, key->sender.field[i]);
	return held;
}

static void charge(struct flight_recorder *recorder, struct cpu_track *track, size_t bytes)
{
	track->bytes += bytes;
	recorder->bytes += bytes;
}

static struct held_pattern *find_pattern(struct flight_recorder *recorder, struct cpu_track *track,
					 const struct hit *hit, unsigned int news)
{
	uint32_t flags = hit->measured | (hit->ipi ? FLAG_IPI : 0) | (hit->interrupt ? FLAG_INTERRUPT : 0) |
			 (hit->isolated ? FLAG_ISOLATED : 0) | (news & NEWS_HIT ? 0 : FLAG_LATE_NEWS) |
			 (hit->pid || hit->tid || hit->sender_cpu != hit->cpu ? FLAG_IDS : 0);
	struct known_pattern **latest = &track->latest[hit->kind];

	if (*latest && (*latest)->key.flags == flags && (*latest)->key.stack == hit->stack &&
	    (*latest)->key.user_stack == hit->user_stack &&
	    sender_equal(&(*latest)->key.sender, &hit->sender))
		return (*latest)->held;
	*latest = table_put(recorder->patterns, &(struct pattern_key){ hit->sender, hit->stack,
								       hit->user_stack, hit->cpu, flags });
	if (!(*latest)->held) {
		(*latest)->held = new_pattern(*latest, hit_class(hit) == CLASS_LOCAL);
		charge(recorder, track, (*latest)->held->bytes);
	}
	return (*latest)->held;
}

static struct chunk *find_room(struct flight_recorder *recorder, struct cpu_track *track, unsigned int cpu)
{
	struct held_chunk *held = TAILQ_LAST(&track->chunks, chunks);

	if (held && chunk_has_room(&held->chunk))
		return &held->chunk;
	held = NEW(struct held_chunk, 1);
	held->chunk.serial = ++recorder->serial;
	held->chunk.cpu = cpu;
	held->users = 1;
	TAILQ_INSERT_TAIL(&track->chunks, held, link);
	recorder->n_chunks++;
	charge(recorder, track, sizeof(*held));
	return &held->chunk;
}

void flight_recorder_add(struct flight_recorder *recorder, const struct hit *hit, uint64_t time_ns,
			 unsigned int news)
{
	struct hit_record record = { time_ns, hit->pid, hit->tid, hit->sender_cpu, { 0 } };
	struct cpu_track *track = &recorder->cpus[hit->cpu];
	size_t bytes_before = recorder->bytes;

#pragma GCC unroll 32
	for (enum measure measure = 0; measure < N_MEASURES; measure++)
		record.ns[measure] = hit_has(hit, measure) ? hit->ns[measure] : 0;
	if (!recorder->limit) {
		flight_recorder_note_missed(
			recorder, hit->cpu,
			time_ns + record.ns[MEASURE_DELAY] +
				MAX(record.ns[MEASURE_ELAPSED], record.ns[MEASURE_STOLEN]));
		return;
	}

	struct chunk *chunk = find_room(recorder, track, hit->cpu);
	struct held_pattern *pattern = find_pattern(recorder, track, hit, news);

	if (pattern->chunk_serial != chunk->serial) {
		pattern->chunk_serial = chunk->serial;
		pattern->index = chunk_add_pattern(chunk, &pattern->pattern);
		pattern->users++;
		pattern->recorded_users++;
	}
	chunk_add_record(chunk, pattern->index, &record);
	track->isolated = hit->isolated;
	if (recorder->bytes != bytes_before)
		make_room(recorder);
}

void flight_recorder_note_missed(struct flight_recorder *recorder, unsigned int cpu, uint64_t time_ns)
{
	recorder->cpus[cpu].whole_since_ns = MAX(recorder->cpus[cpu].whole_since_ns, time_ns + 1);
}

void flight_recorder_set_back(struct flight_recorder *recorder, uint64_t from_ns, uint64_t to_ns)
{
	drop_all(recorder);
	for (unsigned int cpu = 0; cpu < recorder->n_cpus; cpu++)
		recorder->cpus[cpu].whole_since_ns = to_ns;
	recorder->repeated_until_ns = MAX(recorder->repeated_until_ns, from_ns);
}

void flight_recorder_forget_names(struct flight_recorder *recorder)
{
	TABLE_FOREACH (struct known_pattern, known, recorder->patterns)
		known->held->known = NULL;
	table_clear(recorder->patterns);
	for (unsigned int cpu = 0; cpu < recorder->n_cpus; cpu++)
		memset(recorder->cpus[cpu].latest, 0, sizeof(recorder->cpus[cpu].latest));
}

struct recording *flight_recorder_take(struct flight_recorder *recorder, const struct cpuset *cpus)
{
	struct recording *recording = NEW(struct recording, 1);
	struct held_chunk *held;

	*recording = (struct recording){ .chunks = NEW(struct recorded_chunk, recorder->n_chunks),
					 .whole_since_ns = NEW(uint64_t, recorder->n_cpus),
					 .n_cpus = recorder->n_cpus,
					 .repeated_until_ns = recorder->repeated_until_ns };
	for (unsigned int cpu = 0; cpu < recorder->n_cpus; cpu++) {
		bool is_taken = !cpus || cpuset_has(cpus, cpu);

		recording->whole_since_ns[cpu] = is_taken ? recorder->cpus[cpu].whole_since_ns : UINT64_MAX;
		if (!is_taken)
			continue;
		TAILQ_FOREACH (held, &recorder->cpus[cpu].chunks, link) {
			held->users++;
			recording->chunks[recording->n_chunks++] =
				(struct recorded_chunk){ &held->chunk, held->chunk.extent };
		}
	}
	return recording;
}

void recording_release(struct recording *recording)
{
	if (!recording)
		return;
	for (size_t i = 0; i < recording->n_chunks; i++)
		release_chunk((struct held_chunk *)recording->chunks[i].chunk);
	free(recording->chunks);
	free(recording->whole_since_ns);
	free(recording->wanted);
	free(recording);
}
