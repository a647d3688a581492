// SPDX-License-Identifier: GPL-2.0-or-later
/* What the flight recorder held at one moment, and the reading of it. Any one thread may have it. */
#pragma once

#include "common/base/cpuset.h"
#include "common/recording/chunk.h"

struct recorded_chunk {
	const struct chunk *chunk;
	struct chunk_extent extent;
};

struct cpu_period {
	unsigned int cpu;
	uint64_t from_ns, to_ns;
};

struct recording {
	struct recorded_chunk *chunks;
	size_t n_chunks;
	/* For each CPU: it has every hit that ended at this time or later. */
	uint64_t *whole_since_ns;
	unsigned int n_cpus;
	/* The latest time that came twice, as the clock was set back. */
	uint64_t repeated_until_ns;
	/* The reader's answer: periods whose hits are to be stored. */
	struct cpu_period *wanted;
	size_t n_wanted;
};

/* False for no recording. */
static inline bool recording_is_whole(const struct recording *recording, unsigned int cpu, uint64_t from_ns)
{
	return recording && cpu < recording->n_cpus && recording->whole_since_ns[cpu] <= from_ns;
}

struct recording_range {
	/* The hits whose time is in [since_ns, until_ns), and which end at `reaching_ns` or later. */
	uint64_t since_ns, until_ns, reaching_ns;
	/* NULL for all. */
	const struct cpuset *cpus;
	bool only_sent, only_isolated, latest_first;
};

struct recorded_hit {
	/* Its texts are the pattern's, and not interned. Its id is above that of any stored hit. */
	struct single_hit hit;
	const struct hit_pattern *pattern;
};

struct recording_reader;
struct recording_reader *recording_reader_new(const struct recording *recording,
					      const struct recording_range *range);
void recording_reader_free(struct recording_reader *reader);
DEFINE_AUTO(recording_reader, recording_reader_free);

/* Gives all hits of the next nanosecond that has any, by rising id, until the next call. 0 at the end. */
size_t recording_read(struct recording_reader *reader, const struct recorded_hit **ret);
